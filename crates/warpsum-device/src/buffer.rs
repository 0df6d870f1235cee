use std::{
    fmt,
    marker::PhantomData,
    ops::{Bound, RangeBounds},
    sync::Arc,
};

use crate::{Plain, Result, Stream, backend::Address, home::Home};

/// Items in a device's memory. Dropping it returns the memory to the pool in stream order, so work
/// that is already queued may still use it.
pub struct Buffer<T> {
    allocation: Allocation,
    len: usize,
    items: PhantomData<T>,
}

/// Untyped, so that a buffer of spans need not be dropped before what they borrow.
struct Allocation {
    home: Arc<Home>,
    /// Another library's handle on the memory, if it is not from the pool.
    lender: Option<Box<dyn Send + Sync>>,
}

impl<T: Plain> Buffer<T> {
    pub(crate) fn new(stream: &Stream, len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        let address =
            stream.device().account().reserve(bytes, || stream.queue().allocate(bytes.max(1)))?;
        Ok(Self::at(stream, address, len, None))
    }

    /// The device has already counted these bytes as in use.
    pub(crate) fn at(
        stream: &Stream,
        address: Address,
        len: usize,
        lender: Option<Box<dyn Send + Sync>>,
    ) -> Self {
        let allocation =
            Allocation { home: Home::open(stream, address, len * size_of::<T>()), lender };
        Self { allocation, len, items: PhantomData }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The stream that made this buffer.
    pub fn stream(&self) -> &Stream {
        &self.home().stream
    }

    /// All items, for a kernel to read.
    pub fn span(&self) -> Span<'_, T> {
        Span { address: self.home().address, len: self.len as u64, borrow: PhantomData }
    }

    /// All items, for a kernel to write.
    pub fn span_mut(&mut self) -> SpanMut<'_, T> {
        SpanMut(self.span(), PhantomData)
    }

    /// Waits for the buffer's stream, then reads every item.
    pub fn to_vec(&self) -> Result<Vec<T>>
    where
        T: 'static,
    {
        self.stream().download(self.span())
    }

    pub(crate) fn home(&self) -> &Home {
        &self.allocation.home
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Home { address, bytes, ref stream, .. } = *self.home;
        self.home.close();
        if self.lender.is_some() {
            // The lender knows nothing of this stream's order.
            _ = stream.synchronize();
        } else {
            // SAFETY: the allocation is this queue's own, and every span of it has ended.
            unsafe { stream.queue().free(address, bytes.max(1)) };
        }
        stream.device().account().release(bytes);
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} items on {}", self.len, self.allocation.home.stream.device())
    }
}

/// Part of a buffer, to be read: CUDA's `Span<const T>`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span<'a, T> {
    address: Address,
    len: u64,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T: Plain> Span<'a, T> {
    /// A span of nothing, for an argument that a launch does not use.
    pub const EMPTY: Self = Self { address: 0, len: 0, borrow: PhantomData };

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The items in `range`.
    ///
    /// # Panics
    /// If the range is not inside the span, as indexing a slice does.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end + 1,
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        assert!(start <= end && end <= self.len(), "{start}..{end} of {} items", self.len);
        let address = self.address + (start * size_of::<T>()) as u64;
        Self { address, len: (end - start) as u64, borrow: PhantomData }
    }

    /// The same bytes as smaller items: extension elements as their coefficients, say.
    pub fn flatten<U: Plain + 'static>(self) -> Span<'a, U> {
        const { assert!(size_of::<T>().is_multiple_of(size_of::<U>())) };
        const { assert!(align_of::<T>() >= align_of::<U>()) };
        let len = (self.bytes() / size_of::<U>()) as u64;
        Span { address: self.address, len, borrow: PhantomData }
    }

    /// The first item's address on its device, for another library to read in this stream's order.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn home(&self) -> Option<Arc<Home>> {
        Home::of(self.address, self.bytes())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }
}

/// Part of a buffer, to be written: CUDA's `Span<T>`.
#[derive(Debug)]
#[repr(transparent)]
pub struct SpanMut<'a, T>(Span<'a, T>, PhantomData<&'a mut [T]>);

impl<'a, T: Plain> SpanMut<'a, T> {
    /// A span of nothing, for an argument that a launch does not use.
    pub const EMPTY: Self = Self(Span::EMPTY, PhantomData);

    /// The number of items.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same items, for a shorter time.
    pub fn reborrow(&mut self) -> SpanMut<'_, T> {
        SpanMut(self.0, PhantomData)
    }

    /// As [`Span::slice`].
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        Self(self.0.slice(range), PhantomData)
    }

    /// The items before `middle`, and the rest.
    pub fn split_at(self, middle: usize) -> (Self, Self) {
        (Self(self.0.slice(..middle), PhantomData), self.slice(middle..))
    }

    /// As [`Span::flatten`].
    pub fn flatten<U: Plain + 'static>(self) -> SpanMut<'a, U> {
        SpanMut(self.0.flatten(), PhantomData)
    }

    pub(crate) fn home(&self) -> Option<Arc<Home>> {
        self.0.home()
    }

    /// Gives up the right to write.
    pub fn into_shared(self) -> Span<'a, T> {
        self.0
    }
}
