//! Prints what a `cuda` build on this machine would compile, and for which GPUs.

use warpsum_build::{Architecture, Error, LIBRARIES, architectures};

fn main() -> Result<(), Error> {
    let targets =
        Vec::from_iter(architectures()?.iter().map(|Architecture(sm)| format!("sm_{sm}")));
    println!("{} for {}", LIBRARIES.join(", "), targets.join(", "));
    Ok(())
}
