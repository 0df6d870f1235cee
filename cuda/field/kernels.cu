#include "field/fields.cuh"
#include "field/matrix.cuh"
#include "field/multilinear.cuh"
#include "field/ntt.cuh"

FIELD_KERNEL(GatherColumns)
FIELD_KERNEL(ReverseRows)
FIELD_KERNEL(FillTwiddles)
FIELD_KERNEL(NttPass)
FIELD_KERNEL(FillEqSuffixes)
FIELD_KERNEL(FillProducts)
FIELD_KERNEL(Fold)
