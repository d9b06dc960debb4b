//! The exported functions. Each trusts its pointers as far as CUDA's reference lets a driver.

use crate::device::Device;
use crate::error::{Result, ensure};
use std::sync::{LazyLock, Mutex};

static DEVICE: LazyLock<Mutex<Device>> = LazyLock::new(Mutex::default);

fn call(body: impl FnOnce(&mut Device) -> Result) -> u32 {
    let result = body(&mut DEVICE.lock().expect("a panic in the driver aborts"));
    result.map_or_else(
        |error| {
            if matches!(
                error.code,
                crate::error::INVALID_PTX | crate::error::NOT_SUPPORTED
            ) {
                eprintln!("test driver: {}", error.message);
            }
            crate::controls::set_message(&error.message);
            error.code
        },
        |()| 0,
    )
}

/// Where the caller wants a result. Only the caller can make one.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn set(self, value: T) -> Result {
        ensure!(
            !self.0.is_null(),
            INVALID_VALUE,
            "the pointer for a result is null"
        );
        // SAFETY: the caller passed a pointer that can be written.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// Exports functions that run with the device locked, each under one or more names.
macro_rules! export {
    ($device:ident; $(fn $($name:ident)|+ ($($parameters:tt)*) $body:block)*) => {
        $(export!(@each $device [$($name)+] ($($parameters)*) $body);)*
    };
    (@each $device:ident [$($name:ident)+] $parameters:tt $body:block) => {
        $(export!(@one $device $name $parameters $body);)+
    };
    (@one $device:ident $name:ident $parameters:tt $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $parameters -> u32 {
            super::call(|$device| {
                let _ = &$device;
                $body
            })
        }
    };
}

mod contexts;
mod memory;
mod modules;
mod streams;
