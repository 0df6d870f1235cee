//! The same command line with OpenVM's GPU trace generators, which `warpsum prove` starts.

/// Records come and go by the gigabyte, and this allocator can back them with huge pages.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() {
    warpsum::main()
}
