#include "zerocheck/gkr.cuh"
#include "zerocheck/leaves.cuh"
#include "zerocheck/multilinear.cuh"
#include "zerocheck/padded.cuh"
#include "zerocheck/univariate.cuh"

FIELD_KERNEL(FillLeaves)
FIELD_KERNEL(ArrangeFractions)
FIELD_KERNEL_VARIANT(SumPairs, 1)
FIELD_KERNEL_VARIANT(SumPairs, 2)
FIELD_KERNEL(BeginLayer)
FIELD_KERNEL_VARIANT(LayerRound, 0)
FIELD_KERNEL_VARIANT(LayerRound, 1)
FIELD_KERNEL_VARIANT(LayerRound, 2)
FIELD_KERNEL_VARIANT(LayerRound, 3)
FIELD_KERNEL_VARIANT(LayerRound, 4)
FIELD_KERNEL_VARIANT(LayerRound, 5)
FIELD_KERNEL_VARIANT(LayerRound, 7)
FIELD_KERNEL(FinishLayer)

SKIP_KERNEL(ExtendRuns)
FIELD_KERNEL(SumUnivariate)
FIELD_KERNEL(BindRuns)
FIELD_KERNEL(SumMultilinear)

FIELD_KERNEL(SumQuads)
FIELD_KERNEL_VARIANT(FoldPadded, 0)
FIELD_KERNEL_VARIANT(FoldPadded, 1)
