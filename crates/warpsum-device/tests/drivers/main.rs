//! GPUs that cannot be used, played by a stand-in for the driver. Its statuses are those of cuda.h.

use std::{env, error::Error, fs, process::Command};

use warpsum_device::{Device, DeviceChoice, HAS_CUDA, testing::skipped};

const NAME: &str = "a_gpu_that_cannot_be_used_says_what_to_do_and_is_not_replaced_by_the_host";

#[test]
fn a_gpu_that_cannot_be_used_says_what_to_do_and_is_not_replaced_by_the_host()
-> Result<(), Box<dyn Error>> {
    if !HAS_CUDA {
        skipped("this build has no GPU support; `ci/heavy driverless` runs it");
        return Ok(());
    }
    // The driver is loaded once, so each case is a process that runs this test again.
    if let Ok(advice) = env::var("ADVICE") {
        let message = Device::open(DeviceChoice::Auto).unwrap_err().to_string();
        assert!(message.contains(&advice), "{message}");
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("libcuda.c"), include_str!("libcuda.c"))?;
    let build = ["-shared", "-fPIC", "libcuda.c", "-o", "libcuda.so.1"];
    assert!(Command::new("cc").args(build).current_dir(&folder).status()?.success());

    let cases = [
        ("cuInit", 803, 13000, 90, "reboot"),
        ("", 0, 10020, 80, "only CUDA 10.2"),
        ("cuModuleLoadData", 222, 12020, 90, "update the driver"),
        ("cuModuleLoadData", 200, 12020, 90, "only CUDA 12.2"),
        ("cuModuleLoadData", 209, 13000, 86, "WARPSUM_CUDA_ARCH=86"),
        ("cuModuleLoadData", 209, 13000, 75, "needs sm_80"),
        ("cuDevicePrimaryCtxRetain", 46, 13000, 90, "choose another GPU"),
        ("cuDevicePrimaryCtxRetain", 2, 13000, 90, "nvidia-smi"),
    ];
    for (call, status, version, architecture, advice) in cases {
        let numbers = [
            ("FAILING_STATUS", status),
            ("DRIVER_VERSION", version),
            ("ARCHITECTURE", architecture),
        ];
        let run = Command::new(env::current_exe()?)
            .arg(NAME)
            .envs(numbers.map(|(name, number)| (name, number.to_string())))
            .envs([("FAILING_CALL", call), ("ADVICE", advice)])
            .env("LD_LIBRARY_PATH", folder.path())
            .output()?;
        let said = String::from_utf8_lossy(&run.stdout);
        assert!(run.status.success() && said.contains("1 passed"), "{said}");
    }
    Ok(())
}
