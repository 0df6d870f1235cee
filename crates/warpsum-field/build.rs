//! Compiles `cuda/field`.

fn main() {
    warpsum_build::build_library("field");
}
