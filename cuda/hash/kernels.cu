#include "hash/grind.cuh"
#include "hash/merkle.cuh"

HASH_KERNEL(HashRows)
HASH_KERNEL(CompressPairs)
FIELD_KERNEL(CompressLevels)
FIELD_KERNEL(GatherOpenings)
HASH_KERNEL(Grind)
