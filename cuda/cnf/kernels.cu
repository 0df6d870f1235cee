#include "cnf/clauses.cuh"
#include "cnf/forest.cuh"
#include "cnf/numbering.cuh"
#include "cnf/peeling.cuh"

WARPSUM_KERNEL(CountParents, CountParents)
WARPSUM_KERNEL(Peel, Peel)
WARPSUM_KERNEL(FindParents, FindParents)
WARPSUM_KERNEL(Climb, Climb)
WARPSUM_KERNEL(FindUnpeeled, FindUnpeeled)
WARPSUM_KERNEL(MarkInputs, MarkInputs)
WARPSUM_KERNEL(Tally, Tally)
WARPSUM_KERNEL(Number, Number)
WARPSUM_KERNEL(WriteClauses_0, WriteClauses<false>)
WARPSUM_KERNEL(WriteClauses_1, WriteClauses<true>)
