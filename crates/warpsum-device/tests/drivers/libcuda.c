// A driver with one GPU, whose call named in FAILING_CALL returns FAILING_STATUS.
#include <stdlib.h>
#include <string.h>

static int number(const char *name) { return atoi(getenv(name)); }
#define STATUS (strcmp(getenv("FAILING_CALL"), __func__) ? 0 : number("FAILING_STATUS"))

int cuInit() { return STATUS; }
int cuDriverGetVersion(int *version) { return *version = number("DRIVER_VERSION"), 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device) { return *device = 0, 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "stand-in"), 0; }
int cuDeviceTotalMem_v2(size_t *bytes) { return *bytes = 1 << 30, 0; }
int cuDevicePrimaryCtxRetain() { return STATUS; }
int cuDevicePrimaryCtxRelease_v2() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuModuleLoadData() { return STATUS; }

int cuDeviceGetAttribute(int *value, int attribute) {
    enum { MAJOR = 75, MINOR = 76 };
    *value = attribute == MAJOR ? number("ARCHITECTURE") / 10 : attribute == MINOR ? number("ARCHITECTURE") % 10 : 1;
    return 0;
}
