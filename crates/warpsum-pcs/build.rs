//! Compiles `cuda/pcs`.

fn main() {
    warpsum_build::build_library("pcs");
}
