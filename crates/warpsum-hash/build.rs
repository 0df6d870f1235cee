//! Compiles `cuda/hash`.

fn main() {
    warpsum_build::build_library("hash");
}
