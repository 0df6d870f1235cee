//! Records the target, which `cc` needs to be told when it runs outside a build script.

fn main() {
    let target = std::env::var("TARGET").unwrap_or_default();
    println!("cargo::rustc-env=WARPSUM_BUILD_TARGET={target}");
    println!("cargo::rerun-if-changed=build.rs");
}
