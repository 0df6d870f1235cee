//! Compiles `cuda/cnf`.

fn main() {
    warpsum_build::build_library("cnf");
}
