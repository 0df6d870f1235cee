//! A program that ends while kernels are being compiled.

use std::{env, error::Error, process::Command, thread, time::Duration};

use warpsum_device::compile_cubin;

const NAME: &str = "a_process_can_exit_at_any_moment_of_a_compilation";
const SOURCE: &str = r#"extern "C" __global__ void triple(int *x) { *x *= 3; }"#;

#[test]
#[ignore = "needs NVRTC; ci/heavy and the GPU bundle run it"]
fn a_process_can_exit_at_any_moment_of_a_compilation() -> Result<(), Box<dyn Error>> {
    // Each moment is a process that runs this test again.
    if let Ok(milliseconds) = env::var("EXIT_AFTER") {
        for _ in 0..4 {
            thread::spawn(|| while compile_cubin(SOURCE, 90).is_ok() {});
        }
        thread::sleep(Duration::from_millis(milliseconds.parse()?));
        return Ok(());
    }
    compile_cubin(SOURCE, 90)?;
    for milliseconds in (0..150).step_by(3) {
        let mut again = Command::new(env::current_exe()?);
        again.args(["--ignored", NAME]).env("EXIT_AFTER", milliseconds.to_string());
        let ended = again.output()?;
        assert!(ended.status.success(), "after {milliseconds} ms: {ended:?}");
    }
    Ok(())
}
