#include "field/fields.cuh"
#include "pcs/inner_product.cuh"
#include "pcs/queries.cuh"
#include "pcs/stacked.cuh"
#include "pcs/tail.cuh"

SKIP_KERNEL(FillMessages)
FIELD_KERNEL(CombineColumns)
FIELD_KERNEL(EvaluateColumns)
FIELD_KERNEL(WeighColumns)
FIELD_KERNEL(BindGroup)
FIELD_KERNEL(TailRound)

FIELD_KERNEL_VARIANT(InnerProductRound, 0)
FIELD_KERNEL_VARIANT(InnerProductRound, 1)
FIELD_KERNEL_VARIANT(InnerProductRound, 2)
FIELD_KERNEL_VARIANT(InnerProductRound, 3)

FIELD_KERNEL(FillQueryPowers)
FIELD_KERNEL(AddQueries)
