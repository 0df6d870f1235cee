#include "field/fields.cuh"
#include "field/fused_ntt.cuh"
#include "field/matrix.cuh"
#include "field/multilinear.cuh"

FIELD_KERNEL(GatherColumns)
FIELD_KERNEL(ReverseRows)
FIELD_KERNEL(FillTwiddles)
FIELD_KERNEL_VARIANT(NttPass, 0)
FIELD_KERNEL_VARIANT(NttPass, 1)
FIELD_KERNEL_VARIANT(NttPass, 2)
FIELD_KERNEL_VARIANT(NttPass, 3)
FIELD_KERNEL_VARIANT(NttPass, 4)
FIELD_KERNEL_VARIANT(NttPass, 5)
FIELD_KERNEL_VARIANT(NttPass, 6)
FIELD_KERNEL_VARIANT(FusedNtt, 0)
FIELD_KERNEL_VARIANT(FusedNtt, 1)
FIELD_KERNEL(FillEqSuffixes)
FIELD_KERNEL(FillProducts)
FIELD_KERNEL(Fold)
