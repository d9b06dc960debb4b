//! Initialisation, devices and contexts.

use super::Out;
use crate::Setting;
use crate::error::{self, Result, ensure, error};
use std::ffi::{c_char, c_void};

/// The value of a `CUdevice_attribute`.
fn attribute(which: u32) -> Result<u64> {
    Ok(match which {
        1..=3 => 1024,           // threads in a block, and along x and y
        4 => 64,                 // along z
        5 => i32::MAX as u64,    // blocks along x
        6 | 7 => 65535,          // along y and z
        8 => 48 << 10,           // shared memory of a block
        9 | 12 | 82 => 64 << 10, // constant memory; registers
        10 => 32,                // warp size
        16 => Setting::Multiprocessors.get(),
        38 => 4 << 20, // L2 cache
        39 => 2048,    // threads on a multiprocessor
        41 => 1,       // unified addressing
        75 => Setting::Capability.get() / 10,
        76 => Setting::Capability.get() % 10,
        81 | 97 => 64 << 10, // shared memory of a multiprocessor, and by opting in
        106 => 16,           // blocks on a multiprocessor
        115 => Setting::Pools.get(),
        _ => return Err(error!(NOT_SUPPORTED, "unknown device attribute {which}")),
    })
}

export! { device;
    fn cuInit(_flags: u32) {
        ensure!(Setting::Devices.get() > 0, NO_DEVICE, "there is no device");
        device.is_initialised = true;
        Ok(())
    }
    fn cuDriverGetVersion(version: Out<i32>) {
        version.set(Setting::Version.get() as i32)
    }
    fn cuGetErrorName | cuGetErrorString(code: u32, text: Out<*const c_char>) {
        text.set(error::name(code).unwrap_or(c"CUDA_ERROR_UNKNOWN").as_ptr())
    }
    fn cuDeviceGetCount(count: Out<i32>) {
        ensure!(device.is_initialised, NOT_INITIALIZED, "`cuInit` has not succeeded");
        count.set(Setting::Devices.get() as i32)
    }
    fn cuDeviceGet(handle: Out<i32>, ordinal: i32) {
        device.check_ordinal(ordinal)?;
        handle.set(ordinal)
    }
    fn cuDeviceGetAttribute(value: Out<i32>, which: u32, ordinal: i32) {
        device.check_ordinal(ordinal)?;
        value.set(attribute(which)? as i32)
    }
    fn cuDeviceGetName(name: Out<[u8; 16]>, capacity: i32, ordinal: i32) {
        device.check_ordinal(ordinal)?;
        ensure!(capacity >= 16, INVALID_VALUE, "no room for the name");
        name.set(*b"PTX interpreter\0")
    }
    fn cuDeviceTotalMem_v2(bytes: Out<usize>, ordinal: i32) {
        device.check_ordinal(ordinal)?;
        bytes.set(Setting::Memory.get() as usize)
    }
    fn cuDevicePrimaryCtxRetain(context: Out<u64>, ordinal: i32) {
        context.set(device.retain(ordinal, true)?)
    }
    fn cuDevicePrimaryCtxRelease_v2(ordinal: i32) {
        device.release(device.primary(ordinal)?)
    }
    fn cuCtxCreate_v3(context: Out<u64>, _affinities: *const c_void, _count: i32, _flags: u32, ordinal: i32) {
        create(device, context, ordinal)
    }
    fn cuCtxCreate_v4(context: Out<u64>, _parameters: *const c_void, _flags: u32, ordinal: i32) {
        create(device, context, ordinal)
    }
    fn cuCtxDestroy_v2(context: u64) {
        device.release(context)?;
        if device.bound() == context { device.bind(0) } else { Ok(()) }
    }
    fn cuCtxGetCurrent(context: Out<u64>) {
        context.set(device.bound())
    }
    fn cuCtxSetCurrent(context: u64) {
        device.bind(context)
    }
    fn cuCtxGetDevice(ordinal: Out<i32>) {
        ordinal.set(device.contexts.get(device.current()?)?.ordinal)
    }
    fn cuCtxGetId(context: u64, id: Out<u64>) {
        let context = if context == 0 { device.current()? } else { context };
        id.set(device.contexts.get(context)?.default_stream)
    }
    fn cuCtxSynchronize() {
        device.synchronise_context()
    }
}

fn create(device: &mut crate::device::Device, context: Out<u64>, ordinal: i32) -> Result {
    let handle = device.retain(ordinal, false)?;
    device.bind(handle)?;
    context.set(handle)
}
