#include "hash/grind.cuh"
#include "hash/merkle.cuh"

HASH_KERNEL(HashRows)
HASH_KERNEL(CompressPairs)
FIELD_KERNEL(CompressLevels)
FIELD_KERNEL(GatherOpenings)
FIELD_KERNEL(GatherDigests)
HASH_KERNEL(Grind)
