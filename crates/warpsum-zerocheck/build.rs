//! Compiles `cuda/zerocheck`.

fn main() {
    warpsum_build::build_library("zerocheck");
}
