use std::{
    any::Any,
    ffi::c_void,
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use crate::{
    Buffer, Device, DeviceChoice, Error, Grid, Kernel, Library, Plain, Result, Span, SpanMut,
    backend::{Marker, Queue},
    ensure_shape,
};

/// How many streams [`Stream::side_by_side`] spreads its work over.
const LANES: usize = 4;

/// An ordered queue of work on one device. Clones are the same queue.
///
/// Only [`download`](Self::download) and [`synchronize`](Self::synchronize) wait for the device.
/// A stream uses its own buffers freely, and another stream's after [`share`](Self::share).
#[derive(Clone)]
pub struct Stream(Arc<Inner>);

struct Inner {
    queue: Box<dyn Queue>,
    device: Device,
    sides: [OnceLock<Result<Stream>>; LANES - 1],
}

impl Stream {
    pub(crate) fn new(device: Device, queue: Box<dyn Queue>) -> Self {
        Self(Arc::new(Inner { queue, device, sides: Default::default() }))
    }

    /// The process's one default stream, on the device that `WARPSUM_DEVICE` names.
    pub fn global() -> Result<Self> {
        static GLOBAL: OnceLock<Result<Stream>> = OnceLock::new();
        GLOBAL.get_or_init(|| Device::open(DeviceChoice::from_env()?)?.stream()).clone()
    }

    /// A stream that queues its work on another library's `CUstream` or `cudaStream_t`, in order
    /// with that library's own. Dropping the last clone waits for it and then drops `lender`.
    ///
    /// # Safety
    /// `handle` is a stream of the primary context of `device`, as the CUDA runtime's are, for as
    /// long as `lender` lives. It is not the per-thread default stream.
    pub unsafe fn borrowed(
        device: &Device,
        handle: *mut c_void,
        lender: impl Send + Sync + 'static,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let queue = unsafe { device.backend().borrow_queue(handle, Box::new(lender))? };
        Ok(Self::new(device.clone(), queue))
    }

    /// The device that this stream runs on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// A buffer of `len` items with arbitrary contents, for a kernel to fill.
    pub fn alloc<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, len)
    }

    /// A buffer of `len` items whose bytes are all zero.
    pub fn zeros<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.alloc(len)?;
        let span = buffer.span();
        // SAFETY: the span is the whole of a live buffer.
        unsafe { self.queue().fill(span.address(), 0, span.bytes())? };
        Ok(buffer)
    }

    /// A buffer that holds `values`.
    pub fn upload<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.alloc(values.len())?;
        let span = buffer.span();
        // SAFETY: the buffer is live and as long as `values`.
        unsafe { self.queue().upload(span.address(), values.as_ptr().cast(), span.bytes())? };
        Ok(buffer)
    }

    /// A buffer over memory that another library allocated. It counts against the budget, and
    /// dropping it waits for this stream and then drops `lender`.
    ///
    /// # Safety
    /// `address` is aligned to 16 bytes and holds `len` items on this stream's device for as long
    /// as `lender` lives. All writes to them have finished or are queued on this stream, and no
    /// other code writes them again.
    pub unsafe fn borrow<T: Plain>(
        &self,
        address: u64,
        len: usize,
        lender: impl Send + Sync + 'static,
    ) -> Result<Buffer<T>> {
        self.device().account().reserve(len * size_of::<T>(), || Ok(Some(())))?;
        Ok(Buffer::at(self, address, len, Some(Box::new(lender))))
    }

    /// Waits for all earlier work, then reads `span`.
    pub fn download<T: Plain + 'static>(&self, span: Span<'_, T>) -> Result<Vec<T>> {
        let (span, mut values) = (self.reads(span)?, Vec::<T>::with_capacity(span.len()));
        // SAFETY: the span borrows a live buffer, the vector has room, and any bytes are a `Plain`.
        unsafe {
            self.queue().download(values.as_mut_ptr().cast(), span.address(), span.bytes())?;
            values.set_len(span.len());
        }
        Ok(values)
    }

    /// Copies between two spans of one length.
    pub fn copy<T: Plain>(&self, to: SpanMut<'_, T>, from: Span<'_, T>) -> Result<()> {
        let (to, from) = (self.writes(to)?.into_shared(), self.reads(from)?);
        ensure_shape!(to.len() == from.len(), "cannot copy {} items to {}", from.len(), to.len());
        // SAFETY: both spans borrow live buffers, one of them exclusively.
        unsafe { self.queue().copy(to.address(), from.address(), from.bytes()) }
    }

    /// Runs a kernel.
    pub fn launch<K: Kernel>(&self, kernel: &K, grid: Grid) -> Result<()> {
        self.launch_from(K::library(), kernel, grid)
    }

    /// Runs another library's build of a kernel, which has the same name, arguments and threads.
    pub fn launch_from<K: Kernel>(
        &self,
        library: &'static Library,
        kernel: &K,
        grid: Grid,
    ) -> Result<()> {
        self.launch_named(library, kernel, &K::name(), grid)
    }

    /// Runs one instance of a kernel that CUDA compiles for several values of a parameter.
    pub fn launch_variant<K: Kernel>(&self, kernel: &K, variant: usize, grid: Grid) -> Result<()> {
        self.launch_named(K::library(), kernel, &format!("{}_{variant}", K::name()), grid)
    }

    fn launch_named<K: Kernel>(
        &self,
        library: &'static Library,
        kernel: &K,
        name: &str,
        grid: Grid,
    ) -> Result<()> {
        let described_by = if library.last_host_kernel.is_some() { library } else { K::library() };
        let entry = described_by.find(name, size_of::<K>())?;
        let blocks = grid.blocks(entry.threads as usize);
        ensure_shape!(blocks <= i32::MAX as usize, "{blocks} blocks are too many for {name}");
        if blocks == 0 {
            return Ok(());
        }
        let arguments = std::ptr::from_ref(kernel).cast();
        // SAFETY: `K: Kernel` vouches that this is the struct that the entry takes.
        unsafe { self.queue().launch(library, entry, arguments, blocks as u32) }
    }

    /// Calls `queue` with each number below `count` and a stream, so that kernels which cannot fill
    /// the device overlap. They follow this stream's earlier work and precede its later work, but
    /// have no order among themselves. `queue` must not drop a buffer that they use.
    pub fn side_by_side(
        &self,
        count: usize,
        mut queue: impl FnMut(usize, &Stream) -> Result<()>,
    ) -> Result<()> {
        let mut lanes = vec![self.clone()];
        for side in self.0.sides.iter().take(count.saturating_sub(1)) {
            lanes.push(side.get_or_init(|| self.device().stream()).clone()?);
        }
        if lanes.len() > 1 {
            let start = self.record()?;
            lanes[1..].iter().try_for_each(|side| side.wait(&start))?;
        }
        let queued = (0..count).try_for_each(|index| queue(index, &lanes[index % LANES]));
        lanes[1..].iter().try_for_each(|side| self.wait(&side.record()?)).and(queued)
    }

    /// Lets this stream read a buffer that another stream made: later work here waits for the work
    /// queued there, and the buffer's memory is not reused until this stream is done with it.
    pub fn share<T: Plain>(&self, buffer: &Buffer<T>) -> Result<()> {
        buffer.home().add_reader(self)
    }

    /// [`share`](Self::share) for the buffer that a span is part of. A function that launches a
    /// kernel on its caller's span calls this first.
    pub fn reads<'a, T: Plain>(&self, span: Span<'a, T>) -> Result<Span<'a, T>> {
        span.home().map_or(Ok(()), |home| home.add_reader(self)).map(|()| span)
    }

    /// As [`reads`](Self::reads), for a span to write. Only this stream's own buffers pass.
    pub fn writes<'a, T: Plain>(&self, span: SpanMut<'a, T>) -> Result<SpanMut<'a, T>> {
        span.home().map_or(Ok(()), |home| home.check_writer(self)).map(|()| span)
    }

    /// The `CUstream` behind this stream, for another library to queue work on. `None` on the host.
    pub fn cuda_handle(&self) -> Option<*mut c_void> {
        self.queue().cuda_handle()
    }

    /// Marks the end of the work queued so far.
    pub fn record(&self) -> Result<Event> {
        self.queue().record().map(Event)
    }

    /// Holds later work on this stream back until `event` is reached.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.queue().wait(&*event.0)
    }

    /// Waits for all work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        self.queue().synchronize()
    }

    pub(crate) fn has_lane(&self, lane: &Self) -> bool {
        self == lane
            || self.0.sides.iter().any(|side| matches!(side.get(), Some(Ok(side)) if side == lane))
    }

    pub(crate) fn queue(&self) -> &dyn Queue {
        &*self.0.queue
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stream on {}", self.device())
    }
}

/// A point in a stream.
pub struct Event(Box<dyn Marker>);

impl Event {
    /// Waits until the stream reaches this point.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    /// Waits for both events, and returns the device's time between them.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        start.synchronize()?;
        self.synchronize()?;
        let mixed = || Err(Error::Shape("the two events belong to different devices".into()));
        self.0.since(&*start.0 as &dyn Any).unwrap_or_else(mixed)
    }
}
