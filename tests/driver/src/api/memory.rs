//! Allocation, copies and memsets.

use super::Out;
use crate::device::{Device, Place, Work};
use crate::error::{Result, ensure, error};
use crate::machine::POISON;
use crate::{Counter, Setting};
use std::ffi::c_void;

const RELEASE_THRESHOLD: u32 = 4;

fn reserve(device: &mut Device, size: usize, context: u64) -> Result<u64> {
    ensure!(
        size as u64 <= Setting::Memory.get(),
        OUT_OF_MEMORY,
        "no room for {size} bytes"
    );
    Counter::Allocations.bump();
    Ok(device.heap.reserve(size, context))
}

fn allocate_in_order(device: &mut Device, size: usize, stream: u64) -> Result<u64> {
    ensure!(
        Setting::Pools.get() != 0,
        NOT_SUPPORTED,
        "the device has no memory pools"
    );
    let context = device.context_of(stream)?;
    if size == 0 {
        return Ok(0);
    }
    let reserved = reserve(device, size, context)?;
    device.submit(stream, Work::Allocate(reserved))?;
    Ok(reserved)
}

fn free(device: &mut Device, address: u64, stream: u64) -> Result {
    if address == 0 {
        return Ok(());
    }
    Counter::Frees.bump();
    device.submit(stream, Work::Free(address))
}

fn copy(device: &mut Device, stream: u64, size: usize, work: Work) -> Result {
    if !matches!(work, Work::Fill { .. }) {
        Counter::Copies.bump();
    }
    if size == 0 {
        Ok(())
    } else {
        device.submit(stream, work)
    }
}

fn fill(device: &mut Device, to: u64, pattern: &[u8], count: usize, stream: u64) -> Result {
    ensure!(
        to.is_multiple_of(pattern.len() as u64),
        INVALID_VALUE,
        "a misaligned memset"
    );
    copy(
        device,
        stream,
        count,
        Work::Fill {
            to,
            pattern: pattern.to_vec(),
            count,
        },
    )
}

fn pinned(device: &mut Device, host: *const u8, size: usize) -> Option<Place> {
    let place = Place::Pinned(host.addr());
    device.bytes_at(&place, size).is_ok().then_some(place)
}

/// # Safety
/// `from` points to `size` bytes.
unsafe fn upload(
    device: &mut Device,
    to: u64,
    from: *const u8,
    size: usize,
    stream: u64,
) -> Result {
    let work = match pinned(device, from, size) {
        Some(from) => Work::Copy {
            to: Place::Device(to),
            from,
            size,
        },
        None if size == 0 => return Ok(()),
        // SAFETY: the caller's promise. Pageable memory is staged before the call returns.
        None => Work::Upload(
            to,
            unsafe { std::slice::from_raw_parts(from, size) }.to_vec(),
        ),
    };
    copy(device, stream, size, work)
}

/// # Safety
/// `to` points to room for `size` bytes.
unsafe fn download(
    device: &mut Device,
    to: *mut u8,
    from: u64,
    size: usize,
    stream: u64,
) -> Result {
    Counter::Copies.bump();
    if size > 0 {
        let bytes = device.download(stream, from, size)?;
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), size) };
    }
    Ok(())
}

export! { device;
    fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) {
        free.set(Setting::Memory.get() as usize)?;
        total.set(Setting::Memory.get() as usize)
    }
    fn cuMemAlloc_v2(address: Out<u64>, size: usize) {
        device.refuse_on_capturing_thread("`cuMemAlloc`", false)?;
        ensure!(size > 0, INVALID_VALUE, "`cuMemAlloc` of no bytes");
        let reserved = reserve(device, size, device.current()?)?;
        device.heap.commit(reserved)?;
        address.set(reserved)
    }
    fn cuMemAllocAsync(address: Out<u64>, size: usize, stream: u64) {
        Counter::TransientAllocations.bump();
        address.set(allocate_in_order(device, size, stream)?)
    }
    fn cuMemPoolCreate(pool: Out<u64>, _properties: *const c_void) {
        ensure!(Setting::Pools.get() != 0, NOT_SUPPORTED, "the device has no memory pools");
        pool.set(device.pools.add(0))
    }
    fn cuMemPoolSetAttribute(pool: u64, which: u32, value: *const u64) {
        ensure!(which == RELEASE_THRESHOLD, NOT_SUPPORTED, "unknown pool attribute {which}");
        // SAFETY: that attribute is one integer.
        *device.pools.get(pool)? = unsafe { *value };
        Ok(())
    }
    fn cuMemAllocFromPoolAsync(address: Out<u64>, size: usize, pool: u64, stream: u64) {
        if *device.pools.get(pool)? < size as u64 {
            Counter::TransientAllocations.bump();
        }
        address.set(allocate_in_order(device, size, stream)?)
    }
    fn cuMemFree_v2(address: u64) {
        device.refuse_on_capturing_thread("`cuMemFree`", false)?;
        device.synchronise_context()?;
        free(device, address, 0)
    }
    fn cuMemFreeAsync(address: u64, stream: u64) {
        free(device, address, stream)
    }
    fn cuMemHostAlloc(host: Out<usize>, size: usize, _flags: u32) {
        device.refuse_on_capturing_thread("`cuMemHostAlloc`", false)?;
        let mut block = vec![u128::from(POISON) << 64 | u128::from(POISON); size / 16 + 1];
        let address = block.as_mut_ptr().expose_provenance();
        device.pinned.insert(address, block);
        host.set(address)
    }
    fn cuMemFreeHost(host: usize) {
        device.pinned.remove(&host).map(drop).ok_or_else(|| error!(INVALID_VALUE, "{host:#x} is not page-locked"))
    }
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, size: usize, stream: u64) {
        // SAFETY: the caller gives `size` bytes.
        unsafe { upload(device, to, from, size, stream) }
    }
    fn cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize) {
        // SAFETY: the caller gives `size` bytes.
        unsafe { upload(device, to, from, size, 0) }?;
        device.synchronise_stream(0)
    }
    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, size: usize, stream: u64) {
        match pinned(device, to, size) {
            Some(to) => copy(device, stream, size, Work::Copy { to, from: Place::Device(from), size }),
            // SAFETY: the caller gives room for `size` bytes.
            None => unsafe { download(device, to, from, size, stream) },
        }
    }
    fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize) {
        // SAFETY: the caller gives room for `size` bytes.
        unsafe { download(device, to, from, size, 0) }
    }
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: u64) {
        copy(device, stream, size, Work::Copy { to: Place::Device(to), from: Place::Device(from), size })
    }
    fn cuMemcpyDtoD_v2(to: u64, from: u64, size: usize) {
        copy(device, 0, size, Work::Copy { to: Place::Device(to), from: Place::Device(from), size })
    }
    fn cuMemsetD8_v2(to: u64, value: u8, count: usize) {
        fill(device, to, &[value], count, 0)
    }
    fn cuMemsetD8Async(to: u64, value: u8, count: usize, stream: u64) {
        fill(device, to, &[value], count, stream)
    }
    fn cuMemsetD16Async(to: u64, value: u16, count: usize, stream: u64) {
        fill(device, to, &value.to_le_bytes(), count, stream)
    }
    fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: u64) {
        fill(device, to, &value.to_le_bytes(), count, stream)
    }
}
