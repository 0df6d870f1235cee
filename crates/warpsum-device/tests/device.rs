//! Runs on the device that `WARPSUM_DEVICE` names.

use std::{sync::Arc, thread};

use warpsum_device::{
    Device, DeviceChoice, Error, HAS_CUDA, MemoryUsage, Result, Spare, Stream, testing::skipped,
};

fn open() -> Result<Device> {
    Device::open(DeviceChoice::from_env()?)
}

#[test]
fn barriers_shuffles_and_atomics_give_the_right_result() -> Result<()> {
    open()?.stream()?.self_test()
}

#[test]
fn transfers_keep_every_byte_at_sizes_around_the_staging_buffers() -> Result<()> {
    let stream = open()?.stream()?;
    for len in [0, 1, (16 << 10) + 1, (4 << 20) - 1, (13 << 20) + 7] {
        let values: Vec<u32> = (0..len).map(|i: u32| i.wrapping_mul(0x9e37_79b9)).collect();
        assert!(stream.upload(&values)?.to_vec()? == values, "{len} words");
    }
    Ok(())
}

#[test]
fn a_copy_changes_only_its_slice() -> Result<()> {
    let stream = open()?.stream()?;
    let (from, mut to) = (stream.upload(&[1u32, 2, 3, 4])?, stream.zeros(5)?);
    stream.copy(to.span_mut().slice(1..3), from.span().slice(2..))?;
    assert_eq!(to.to_vec()?, [0, 3, 4, 0, 0]);
    assert!(matches!(stream.copy(to.span_mut(), from.span()), Err(Error::Shape(_))));
    Ok(())
}

#[test]
fn work_side_by_side_follows_the_earlier_work_and_precedes_the_later() -> Result<()> {
    const PIECE: usize = 1 << 20;
    let stream = open()?.stream()?;
    for count in [0, 1, 3, 9] {
        let values = Vec::from_iter(1..=(count * PIECE) as u32);
        let (from, mut to) = (stream.upload(&values)?, stream.zeros(values.len())?);
        stream.side_by_side(count, |index, lane| {
            let piece = index * PIECE..(index + 1) * PIECE;
            lane.copy(to.span_mut().slice(piece.clone()), from.span().slice(piece))
        })?;
        assert!(to.to_vec()? == values, "{count} pieces");
    }
    Ok(())
}

#[test]
fn the_pool_counts_its_peak_and_keeps_to_its_budget() -> Result<()> {
    let device = open()?;
    let stream = device.stream()?;
    device.set_budget(1000);
    let first = stream.alloc::<u8>(600)?;
    let refused = stream.alloc::<u32>(101).unwrap_err();
    assert_eq!(refused, Error::OutOfMemory { requested: 404, in_use: 600, limit: 1000 });
    let _second = stream.alloc::<u32>(100)?;
    drop(first);
    assert_eq!(device.memory_usage(), MemoryUsage { in_use: 400, peak: 1000 });
    device.reset_peak();
    device.trim()?;
    assert_eq!(device.memory_usage(), MemoryUsage { in_use: 400, peak: 400 });
    Ok(())
}

#[test]
fn spare_values_are_dropped_oldest_first_and_only_as_needed() -> Result<()> {
    let device = open()?;
    let stream = device.stream()?;
    device.set_budget(1000);
    let spare = |bytes| stream.alloc::<u8>(bytes).map(|held| Spare::new(&device, Some(held)));
    let [oldest, newer, newest] = [spare(300)?, spare(300)?, spare(300)?];
    let _needed = stream.alloc::<u8>(500)?;
    assert_eq!(
        [oldest, newer, newest].map(|spare| spare.into_inner().is_some()),
        [false, false, true]
    );
    Ok(())
}

#[test]
fn a_rehearsal_finds_the_least_budget_and_allocates_nothing() -> Result<()> {
    let device = open()?;
    let held = device.stream()?.upload(&[7u8; 100])?;
    let work = |stream: &Stream| {
        let _spare = Spare::new(stream.device(), Some(stream.alloc::<u8>(3 << 40)?));
        let both = [stream.alloc::<u8>(2 << 40)?, stream.alloc(2 << 40)?];
        assert_eq!(stream.download(held.span())?, [0; 100]);
        assert!(held.stream().download(both[0].span().slice(..1)).is_err());
        Ok(())
    };
    assert_eq!(device.least_budget(work, |error| Some(error))?, (4 << 40) + 100);
    assert_eq!(device.memory_usage().peak, 100);
    Ok(())
}

#[test]
#[ignore = "reads the memory of the whole GPU; the GPU bundle runs it alone"]
fn alone_memory_goes_back_to_the_driver_on_request_and_on_drop() -> Result<()> {
    const GIB: usize = 1 << 30;
    let (watcher, device) = (open()?, open()?);
    let Some(at_first) = watcher.free_memory()? else {
        skipped("there is no GPU");
        return Ok(());
    };
    let taken =
        || watcher.free_memory().map(|free| at_first.saturating_sub(free.unwrap_or(0)) / GIB);
    let churn = |device: &Device| {
        let stream = device.stream()?;
        drop(stream.zeros::<u8>(2 * GIB + (64 << 20))?);
        stream.synchronize()
    };
    churn(&device)?;
    assert_eq!(taken()?, 2);
    device.trim()?;
    assert_eq!(taken()?, 0);
    // This is within the budget, so it is the driver that refuses.
    let refused = device.stream()?.alloc::<u8>(device.budget());
    assert!(matches!(refused, Err(Error::OutOfMemory { .. })));
    assert_eq!(taken()?, 0);
    churn(&device)?;
    drop(device);
    assert_eq!(taken()?, 0);
    Ok(())
}

#[test]
fn the_device_is_usable_after_running_out_of_memory() -> Result<()> {
    let device = open()?;
    let stream = device.stream()?;
    for bytes in [1 << 60, usize::MAX] {
        assert!(matches!(stream.alloc::<u8>(bytes), Err(Error::OutOfMemory { .. })));
    }
    assert_eq!(device.memory_usage(), MemoryUsage { in_use: 0, peak: 0 });
    stream.self_test()
}

#[test]
fn streams_on_other_threads_read_a_shared_buffer() -> Result<()> {
    let device = open()?;
    let values: Vec<u32> = (0..1 << 22).collect();
    let buffer = device.stream()?.upload(&values)?;
    let read = || {
        let stream = device.stream()?;
        stream.share(&buffer)?;
        stream.download(buffer.span())
    };
    for copy in thread::scope(|scope| [scope.spawn(read), scope.spawn(read)].map(|t| t.join())) {
        assert!(copy.unwrap()? == values);
    }
    Ok(())
}

#[test]
fn a_buffer_of_another_device_is_refused() -> Result<()> {
    let stream = open()?.stream()?;
    if stream.device().info().gpu.is_none() {
        skipped("there is no GPU");
        return Ok(());
    }
    let foreign = Device::open(DeviceChoice::Host)?.stream()?.zeros::<u32>(1)?;
    let mut own = stream.zeros(1)?;
    let (write, read) = (
        foreign.stream().copy(own.span_mut(), foreign.span()),
        foreign.stream().download(own.span()),
    );
    for result in
        [stream.share(&foreign), stream.copy(own.span_mut(), foreign.span()), write, read.map(drop)]
    {
        assert!(matches!(result, Err(Error::ForeignBuffer { .. })));
    }
    Ok(())
}

#[test]
fn a_span_is_read_on_any_stream_and_written_only_on_its_own() -> Result<()> {
    let device = open()?;
    let (mut buffer, other) = (device.stream()?.upload(&[1u32, 2, 3])?, device.stream()?);
    assert_eq!(other.download(buffer.span().slice(1..))?, [2, 3]);
    assert_eq!(other.copy(buffer.span_mut(), other.zeros(3)?.span()), Err(Error::ForeignWrite));
    Ok(())
}

#[test]
#[expect(unsafe_code, reason = "this plays the other library")]
fn borrowed_memory_and_streams_keep_their_lender_until_they_end() -> Result<()> {
    let (theirs, device) = (open()?.stream()?, open()?);
    let values: Vec<u32> = (0..1 << 22).collect();
    let lent = Arc::new(theirs.upload(&values)?);
    let stream = match theirs.cuda_handle() {
        // SAFETY: the lender is the stream behind the handle.
        Some(handle) => unsafe { Stream::borrowed(&device, handle, theirs.clone())? },
        None => {
            // SAFETY: the host device refuses before it looks at the handle.
            assert!(unsafe { Stream::borrowed(&device, std::ptr::null_mut(), ()) }.is_err());
            device.stream()?
        }
    };
    // SAFETY: the lender is the buffer, whose upload is done or queued on this stream.
    let borrowed =
        unsafe { stream.borrow::<u32>(lent.span().address(), lent.len(), lent.clone())? };
    assert!(borrowed.to_vec()? == values);
    assert_eq!((Arc::strong_count(&lent), device.memory_usage().in_use), (2, 16 << 20));
    drop((borrowed, stream));
    assert_eq!((Arc::strong_count(&lent), device.memory_usage().in_use), (1, 0));
    theirs.self_test()
}

#[test]
fn events_time_the_work_between_them() -> Result<()> {
    let stream = open()?.stream()?;
    let start = stream.record()?;
    stream.self_test()?;
    let middle = stream.record()?;
    stream.self_test()?;
    assert!(stream.record()?.since(&start)? > middle.since(&start)?);
    Ok(())
}

#[test]
fn a_missing_gpu_is_an_error_and_never_the_host() {
    match Device::open(DeviceChoice::Cuda(999)).unwrap_err() {
        Error::NoDriver(_) | Error::NoSuchGpu { .. } if HAS_CUDA => {}
        error => assert_eq!((error, HAS_CUDA), (Error::CudaNotBuilt, false)),
    }
}

#[test]
fn device_names_round_trip() {
    for name in ["auto", "host", "cuda:3"] {
        assert_eq!(name.parse::<DeviceChoice>().unwrap().to_string(), name);
    }
    assert_eq!("cuda".parse(), Ok(DeviceChoice::Cuda(0)));
    assert_eq!("cuda:x".parse::<DeviceChoice>(), Err(Error::UnknownDevice("cuda:x".into())));
}
