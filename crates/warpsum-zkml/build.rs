//! Compiles `cuda/zkml`.

fn main() {
    warpsum_build::build_library("zkml");
}
