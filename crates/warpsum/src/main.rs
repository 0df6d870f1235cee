//! The `warpsum` command.

/// It asks for huge pages. Page faults would otherwise take half the time of a short command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    warpsum::main()
}
