//! The `warpsum` command.

fn main() {
    warpsum::main()
}
