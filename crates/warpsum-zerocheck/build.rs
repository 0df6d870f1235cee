//! Compiles `cuda/zerocheck`, and bundles the headers that generated kernels need.

fn main() {
    warpsum_build::build_library("zerocheck");
    warpsum_build::bundle_header("zerocheck/generated.cuh");
}
