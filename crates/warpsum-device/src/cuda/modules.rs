//! A GPU's compiled modules, each loaded when one of its kernels is first launched.

use std::{
    collections::{HashMap, hash_map::Entry},
    ffi::CString,
    ptr,
};

use cust::sys::{CUfunction, CUmodule};
use parking_lot::Mutex;

use super::driver::{self, Status, call};
use crate::{Library, Result, host::HostKernel};

#[derive(Default)]
pub(super) struct Modules(Mutex<Loaded>);

#[derive(Default)]
struct Loaded {
    modules: HashMap<*const Library, CUmodule>,
    functions: HashMap<(*const Library, *const HostKernel), CUfunction>,
}

impl Modules {
    /// Whether the bound GPU and its driver can run this build's kernels.
    pub(super) fn try_loading() -> Result<(), Status> {
        // SAFETY: nothing has been launched from the module.
        load(crate::LIBRARY.gpu_image)
            .and_then(|module| unsafe { driver::cuModuleUnload(module) }.into_result())
    }

    /// The GPU's build of `kernel`. The GPU's context must be bound.
    pub(super) fn function(
        &self,
        library: &'static Library,
        kernel: &'static HostKernel,
    ) -> Result<CUfunction> {
        let Loaded { modules, functions } = &mut *self.0.lock();
        let missing = match functions.entry((library, kernel)) {
            Entry::Occupied(function) => return Ok(*function.get()),
            Entry::Vacant(missing) => missing,
        };
        let module = match modules.entry(library) {
            Entry::Occupied(module) => *module.get(),
            Entry::Vacant(missing) => *missing.insert(
                load(library.gpu_image).map_err(|status| status.error("cuModuleLoadData"))?,
            ),
        };
        let name = CString::new(kernel.name()).unwrap_or_default();
        let mut function = ptr::null_mut();
        // SAFETY: the module is loaded and the name ends in a zero.
        unsafe { call!(cuModuleGetFunction(&mut function, module, name.as_ptr()))? };
        Ok(*missing.insert(function))
    }

    /// # Safety
    /// No kernel of these modules is queued or running.
    pub(super) unsafe fn unload(&mut self) {
        let loaded = &mut *self.0.lock();
        loaded.functions.clear();
        for (_, module) in loaded.modules.drain() {
            // SAFETY: the caller's promise.
            _ = unsafe { call!(cuModuleUnload(module)) };
        }
    }
}

fn load(image: &[u8]) -> Result<CUmodule, Status> {
    // `include_bytes!` promises no alignment, and the driver reads the header as words.
    let mut aligned = vec![0u64; image.len() / 8 + 1];
    let mut module = ptr::null_mut();
    // SAFETY: `aligned` is longer than the image, which the driver copies before it returns.
    unsafe {
        ptr::copy_nonoverlapping(image.as_ptr(), aligned.as_mut_ptr().cast(), image.len());
        driver::cuModuleLoadData(&mut module, aligned.as_ptr().cast()).into_result()?;
    }
    Ok(module)
}
