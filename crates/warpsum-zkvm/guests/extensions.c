// For tests. Uses each extension in extensions.toml once, and reveals a word of each result.
#include "openvm.h"

#define RUN(opcode, funct3, funct7, out, a, b) \
    __asm__ volatile(".insn r " #opcode ", " #funct3 ", " #funct7 ", %0, %1, %2" ::"r"(out), "r"(a), "r"(b) : "memory")
// For instructions that take a register's number, not its value, as their last operand.
#define RUN_WITH(opcode, funct3, funct7, out, a, x) \
    __asm__ volatile(".insn r " #opcode ", " #funct3 ", " #funct7 ", %0, %1, " #x ::"r"(out), "r"(a) : "memory")

// BN254's prime, less `less`.
#define P(less) {0xd87cfd47 - less, 0x3c208c16, 0x6871ca8d, 0x97816a91, 0x8181585d, 0xb85045b6, 0xe131a029, 0x30644e72}
#define G2 { \
    {0xd992f6ed, 0x46debd5c, 0xf75edadd, 0x674322d4, 0x5e5c4479, 0x426a0066, 0x121f1e76, 0x1800deef}, \
    {0xaef312c2, 0x97e485b7, 0x35a9e712, 0xf1aa4933, 0x31fb5d25, 0x7260bfb7, 0x920d483a, 0x198e9393}, \
    {0x66fa7daa, 0x4ce6cc01, 0x0c43d37b, 0xe3d1e769, 0x8dcb408f, 0x4aab7180, 0xdb8c6deb, 0x12c85ea5}, \
    {0xd122975b, 0x55acdadc, 0x70b38ef3, 0xbc4b3133, 0x690c3395, 0xec9e99ad, 0x585ff075, 0x090689d0}}

typedef u32 Number[8];
typedef struct { const void *items; u32 len; } Slice;

static u32 state[50], block[16] = {0x80};
static Number out[2], prime[2] = {P(0), P(0)}, curve[2] = {P(0), {0}}, small[4] = {{1}, {2}, {3}, {4}};
static Number negative[2] = {P(2), P(3)}, wide[2] = {{3, 1}, {5, 1}};
static Number sha256_start = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                              0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
// The generators, and the first negated, so that the two pairings cancel.
static Number g1[4] = {{1}, {2}, {1}, P(2)}, g2[2][4] = {G2, G2};
static Slice left = {g1, 2}, right = {g2, 2};

int main(void) {
    __asm__ volatile(".insn r 0x0b, 4, 0, %0, x0, x0" ::"r"(state) : "memory");
    reveal(0, state[0]);

    RUN(0x0b, 4, 2, out, sha256_start, block);
    reveal(1, out[0][0]);

    RUN(0x0b, 5, 10, out, wide[0], wide[1]);
    reveal(2, out[0][1]);

    // Each kind of modular arithmetic is set up first: a product, one of Fp2, and a doubling.
    RUN_WITH(0x2b, 0, 5, out, prime, x1);
    RUN(0x2b, 0, 2, out, negative[0], negative[1]);
    reveal(3, out[0][0]);

    RUN_WITH(0x2b, 2, 4, out, prime, x1);
    RUN(0x2b, 2, 2, out, small[0], small[2]);
    reveal(4, out[1][0]);

    RUN_WITH(0x2b, 1, 2, out, curve, x0);
    RUN_WITH(0x2b, 1, 1, out, g1, x0);
    reveal(5, out[0][0]);

    __asm__ volatile(".insn r 0x2b, 3, 0, x0, %0, %1" ::"r"(&left), "r"(&right) : "memory");
    u32 hint = 0;
    for (int word = 0; word < 96; word++) hint |= input_word();
    reveal(6, hint != 0);
    return 0;
}
