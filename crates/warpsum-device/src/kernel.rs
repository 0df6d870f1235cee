use std::{collections::HashMap, ffi::c_void, sync::OnceLock};

use crate::{Error, Result, host::HostKernel};

/// The arguments of a kernel. Declare one with [`kernel!`](crate::kernel!).
///
/// # Safety
/// The type has the layout of the CUDA struct that its library exports under [`name`](Self::name),
/// and the code that fills it gives sizes that keep the kernel inside its spans. Every launch checks
/// the struct's size, and the host device checks each access.
pub unsafe trait Kernel {
    /// The library that exports this kernel.
    fn library() -> &'static Library;
    /// The name given to `WARPSUM_KERNEL`.
    fn name() -> String;
}

/// How much of a kernel to run. The kernel's own source says how many threads a block has.
#[derive(Clone, Copy, Debug)]
pub enum Grid {
    /// At least this many threads.
    Threads(usize),
    /// At least this many warps.
    Warps(usize),
    /// Exactly this many blocks.
    Blocks(usize),
}

impl Grid {
    pub(crate) fn blocks(self, threads_per_block: usize) -> usize {
        match self {
            Self::Threads(threads) => threads.div_ceil(threads_per_block),
            Self::Warps(warps) => warps.div_ceil(threads_per_block / 32),
            Self::Blocks(blocks) => blocks,
        }
    }
}

pub(crate) type LastHostKernel = unsafe extern "C" fn() -> *const c_void;

/// Compiled kernels: a folder of `cuda/` by [`library!`](crate::library!), or generated source by
/// [`Device::compile`](crate::Device::compile).
pub struct Library {
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub(crate) gpu_image: &'static [u8],
    /// `None` for a library that was compiled at run time for a GPU alone.
    pub(crate) last_host_kernel: Option<LastHostKernel>,
    by_name: OnceLock<HashMap<&'static str, &'static HostKernel>>,
}

impl Library {
    /// # Safety
    /// Both arguments were compiled from the same source against `cuda/device/kernel.cuh`.
    #[doc(hidden)]
    pub const unsafe fn new(
        gpu_image: &'static [u8],
        last_host_kernel: Option<LastHostKernel>,
    ) -> Self {
        Self { gpu_image, last_host_kernel, by_name: OnceLock::new() }
    }

    /// The host build of a kernel, which also describes its GPU build.
    pub(crate) fn find(&self, name: &str, argument_bytes: usize) -> Result<&'static HostKernel> {
        let by_name = self.by_name.get_or_init(|| {
            // SAFETY: by `new`, this is the end of a static list of `HostKernel`s.
            let last = self
                .last_host_kernel
                .and_then(|last| unsafe { last().cast::<HostKernel>().as_ref() });
            std::iter::successors(last, |kernel| kernel.previous).map(|k| (k.name(), k)).collect()
        });
        let error = |problem| Error::Kernel { name: name.to_owned(), problem };
        let kernel = by_name.get(name).ok_or_else(|| error("is not in this build".into()))?;
        match kernel.argument_bytes as usize {
            bytes if bytes == argument_bytes => Ok(kernel),
            bytes => {
                Err(error(format!("takes {bytes} bytes in CUDA and {argument_bytes} in Rust")))
            }
        }
    }
}

/// Embeds what this crate's build script compiled, as `crate::LIBRARY`. The argument is the
/// library's symbol: `warpsum_<folder>_kernels`.
#[macro_export]
macro_rules! library {
    ($symbol:ident) => {
        #[allow(unsafe_code)]
        static LIBRARY: $crate::Library = {
            unsafe extern "C" {
                fn $symbol() -> *const ::std::ffi::c_void;
            }
            let fatbin = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.fatbin"));
            // SAFETY: this crate's build script made both.
            unsafe { $crate::Library::new(fatbin, Some($symbol)) }
        };
    };
}

/// Declares the Rust twins of kernel structs in the calling crate's [`library!`](crate::library!).
///
/// As with an `unsafe extern` block, the declaration carries the promise (see [`Kernel`]) and the
/// launch is safe. A type parameter's `NAME` picks the instance: `Fold<'_, BabyBear>` launches
/// `Fold_BabyBear`.
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the library is the caller's")]
macro_rules! kernel {
    ($(
        $(#[$attribute:meta])*
        unsafe struct $name:ident<$life:lifetime $(, $field_type:ident: $bound:path)?> {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty,)*
        }
    )+) => {$(
        $(#[$attribute])*
        #[repr(C)]
        struct $name<$life $(, $field_type: $bound)?> {
            $($(#[$field_attribute])* $field: $type,)*
        }

        // SAFETY: promised by the `unsafe` in the declaration.
        #[allow(unsafe_code)]
        unsafe impl<$life $(, $field_type: $bound)?> $crate::Kernel
            for $name<$life $(, $field_type)?>
        {
            fn library() -> &'static $crate::Library {
                &crate::LIBRARY
            }

            fn name() -> String {
                [stringify!($name) $(, $field_type::NAME)?].join("_")
            }
        }
    )+};
}
