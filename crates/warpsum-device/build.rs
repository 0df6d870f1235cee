//! Compiles `cuda/device`.

fn main() {
    warpsum_build::build_library("device");
}
