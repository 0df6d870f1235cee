#include "device/kernel.cuh"

/// Reverses each block's values and adds them all up: shared memory, both barriers and atomics.
struct SelfTest {
    static constexpr u32 THREADS = 128;
    Span<const u32> values;
    Span<u32> reversed;
    Span<u64> total;

    DEVICE void run() const {
        SHARED u32 tile[THREADS];
        u64 i = thread_in_grid<THREADS>();
        tile[thread_in_block()] = values[i];
        sync_block();
        reversed.set(i, tile[THREADS - 1 - thread_in_block()]);
        u64 sum = warp_sum(shuffle(values[i], lane() ^ 1));
        if (lane() == 0) atomic_add(total.at(0), sum);
    }
};

WARPSUM_KERNEL(SelfTest, SelfTest)
