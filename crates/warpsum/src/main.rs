//! The `warpsum` command.

fn main() -> std::process::ExitCode {
    warpsum::main()
}
