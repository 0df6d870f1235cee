#include "cnf/clauses.cuh"
#include "cnf/numbering.cuh"
#include "cnf/peeling.cuh"

WARPSUM_KERNEL(CountParents, CountParents)
WARPSUM_KERNEL(Peel, Peel)
WARPSUM_KERNEL(FindUnpeeled, FindUnpeeled)
WARPSUM_KERNEL(MarkInputs, MarkInputs)
WARPSUM_KERNEL(Tally, Tally)
WARPSUM_KERNEL(Number, Number)
WARPSUM_KERNEL(WriteClauses, WriteClauses)
