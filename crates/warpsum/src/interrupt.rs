//! Ctrl-C.

use std::{
    io::{self, Write},
    sync::OnceLock,
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use warpsum_device::exit_at_once;

/// What a shell reports of a process that SIGINT ended.
pub const STATUS: u8 = 130;

/// The process that runs this one's command, and answers for it.
pub static DELEGATE: OnceLock<Pid> = OnceLock::new();

/// From now on Ctrl-C removes unfinished files, gives `advice` and exits. A process that was
/// started with the signal ignored goes on ignoring it.
pub fn answer_with(advice: &'static str) {
    _ = ctrlc::try_set_handler(move || match DELEGATE.get() {
        // NVRTC takes the signal for itself during a process's first compilation, and can lose it.
        Some(&delegate) => {
            while kill_process(delegate, Signal::INT).is_ok() {
                thread::sleep(Duration::from_millis(100));
            }
        }
        None => {
            warpsum_files::abandon_staged();
            // Ctrl-C may have ended the reader too, and then `eprintln!` would panic.
            _ = writeln!(io::stderr(), "\ninterrupted; {advice}");
            exit_at_once(STATUS)
        }
    });
}
