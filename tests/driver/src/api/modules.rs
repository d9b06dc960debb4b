//! Modules, kernels and launches.

use super::Out;
use crate::device::{Kernel, LoadedModule, Work};
use crate::error::{Error, Result, ensure, error};
use crate::machine::{Launch, counts_file};
use crate::ptx::Module;
use crate::{Counter, Setting, fatbin};
use std::ffi::{CStr, c_char, c_void};

const MAX_DYNAMIC_SHARED: u32 = 8;

/// Code from one major version of the toolkit needs a driver of that version or later.
fn check_version(ptx: &str) -> Result {
    let major = ptx
        .split_once(".version")
        .and_then(|(_, rest)| rest.trim_start().split('.').next()?.parse::<u64>().ok());
    // PTX 9 came with CUDA 13.
    let toolkit = major.ok_or_else(|| error!(INVALID_PTX, "the PTX has no version"))? + 4;
    ensure!(
        Setting::Version.get() / 1000 >= toolkit,
        UNSUPPORTED_PTX_VERSION,
        "the driver is older than CUDA {toolkit}"
    );
    Ok(())
}

fn check_shape(kernel: &Kernel, grid: [u64; 3], block: [u64; 3], shared: usize) -> Result {
    let fits = |extents: [u64; 3], limits: [u64; 3]| {
        extents
            .iter()
            .zip(limits)
            .all(|(n, limit)| (1..=limit).contains(n))
    };
    ensure!(
        fits(grid, [i32::MAX as u64, 65535, 65535]),
        INVALID_VALUE,
        "a grid of {grid:?} blocks"
    );
    let block_fits = fits(block, [1024, 1024, 64])
        && block.iter().product::<u64>() <= kernel.program.max_threads;
    ensure!(block_fits, INVALID_VALUE, "a block of {block:?} threads");
    ensure!(
        shared <= kernel.max_dynamic_shared,
        INVALID_VALUE,
        "{shared} bytes of dynamic shared memory"
    );
    Ok(())
}

export! { device;
    fn cuModuleLoadData(handle: Out<u64>, image: *const u8) {
        let context = device.current()?;
        if let code @ 1.. = Setting::LoadError.get() as u32 {
            return Err(Error { code, message: "loading was set to fail".to_owned() });
        }
        // SAFETY: the caller gives a whole image.
        let ptx = unsafe { fatbin::ptx(image) }?;
        check_version(&ptx)?;
        let module = Module::load(&ptx, &mut device.heap, context)?;
        Counter::ModuleLoads.bump();
        handle.set(device.modules.add(LoadedModule { context, module, kernels: Default::default() }))
    }
    fn cuModuleUnload(module: u64) {
        device.kernels.items.retain(|_, kernel| kernel.module != module);
        device.modules.remove(module).map(drop)
    }
    fn cuModuleGetFunction(handle: Out<u64>, module: u64, name: *const c_char) {
        // SAFETY: the caller gives a terminated name.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
        let loaded = device.modules.get(module)?;
        if let Some(&kernel) = loaded.kernels.get(&name) {
            return handle.set(kernel);
        }
        let program = loaded.module.kernel(&name)?;
        let max_dynamic_shared = (48 << 10) - program.shared.size;
        let kernel = device.kernels.add(Kernel { module, program: program.into(), max_dynamic_shared });
        loaded.kernels.insert(name, kernel);
        handle.set(kernel)
    }
    fn cuModuleGetGlobal_v2(address: Out<u64>, size: Out<usize>, module: u64, name: *const c_char) {
        // SAFETY: the caller gives a terminated name.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let found = device.modules.get(module)?.module.globals.get(&*name);
        let found = found.ok_or_else(|| error!(NOT_FOUND, "the module has no variable `{name}`"))?;
        // Either pointer may be null.
        _ = (address.set(found.0), size.set(found.1));
        Ok(())
    }
    fn cuFuncGetAttribute(value: Out<i32>, which: u32, kernel: u64) {
        let kernel = device.kernels.get(kernel)?;
        value.set(match which {
            0 => kernel.program.max_threads as i32,
            1 => kernel.program.shared.size as i32,
            MAX_DYNAMIC_SHARED => kernel.max_dynamic_shared as i32,
            _ => return Err(error!(NOT_SUPPORTED, "unknown function attribute {which}")),
        })
    }
    fn cuFuncSetAttribute(kernel: u64, which: u32, value: i32) {
        ensure!(which == MAX_DYNAMIC_SHARED, NOT_SUPPORTED, "unknown function attribute {which}");
        let kernel = device.kernels.get(kernel)?;
        let fits = value >= 0 && value as usize + kernel.program.shared.size <= 64 << 10;
        ensure!(fits, INVALID_VALUE, "{value} bytes of dynamic shared memory");
        kernel.max_dynamic_shared = value as usize;
        Ok(())
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<i32>, kernel: u64, threads: i32, _shared: usize) {
        device.kernels.get(kernel)?;
        ensure!(threads > 0, INVALID_VALUE, "a block of {threads} threads");
        blocks.set((2048 / threads).min(16))
    }
    fn cuLaunchKernel(
        kernel: u64,
        grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32,
        shared: u32,
        stream: u64,
        arguments: *const *const u8,
        extra: *const c_void
    ) {
        ensure!(extra.is_null(), NOT_SUPPORTED, "arguments in `extra`");
        let context = device.context_of(stream)?;
        let kernel = device.kernels.get(kernel)?;
        let is_own = device.modules.get(kernel.module)?.context == context;
        ensure!(is_own, INVALID_HANDLE, "the kernel and the stream belong to different contexts");
        let grid = [grid_x, grid_y, grid_z].map(u64::from);
        let block = [block_x, block_y, block_z].map(u64::from);
        let dynamic_shared = shared as usize;
        check_shape(kernel, grid, block, dynamic_shared)?;

        let program = kernel.program.clone();
        let mut parameters = vec![0; program.parameters.size];
        for (i, range) in program.parameters.variables.iter().enumerate() {
            // SAFETY: the caller gives a pointer to each parameter's value.
            unsafe { parameters[range.clone()].as_mut_ptr().copy_from(*arguments.add(i), range.len()) };
        }
        Counter::Launches.bump();
        let reverse = Setting::Reverse.get() != 0;
        let last_blocks = Setting::LastBlocks.get();
        let finds_races = Setting::Races.get() != 0;
        let counts = counts_file();
        let launch = Launch { program, grid, block, dynamic_shared, parameters, reverse, finds_races, last_blocks, counts };
        device.submit(stream, Work::Launch(launch))
    }
}
