//! Kernels under C names.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};

use super::convention::{Options, UfuncLoop};
use super::guard::{Fault, c_string, guarded};
use super::{Described, Description};
use crate::abi::{DType, Kernel};
use crate::backend::Variant;
use crate::call::{ElementType, Seed};
use crate::error::Error;

/// Exports kernels as C functions, from a `cdylib` or a `staticlib`.
///
/// The first line names the library. Each other line gives a C name and a kernel, with the types
/// that its `map::<..>` would take: those of `types(..)`, then the one in which arrays are stored.
/// Without them, it is the first of each list in `types(..)`, and `f32` is not stored narrow.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// /// A gated activation.
/// #[fused_kernel(storage(f16))]
/// fn swiglu(gate: f32, up: f32) -> f32 {
///     gate * sigmoid(gate) * up
/// }
///
/// fused_kernel::export_c! {
///     library demo;
///     demo_swiglu = swiglu;
///     demo_swiglu_f16 = swiglu::<f16>;
/// }
///
/// assert!(c_header().contains("int demo_swiglu_f16(char *const *args,"));
/// ```
///
/// Each function takes the `args`, `dimensions` and `steps` of a NumPy inner loop, and returns a
/// status, which is 0 for success. No panic leaves it. The macro also defines `demo_last_error`
/// for C, and `pub fn c_header() -> String` for Rust: the header, which spells out every argument.
#[macro_export]
macro_rules! export_c {
    (
        library $library:ident;
        $($name:ident = $($kernel:ident)::+ $(::<$($types:ty),+>)?;)*
    ) => {
        /// The C header for this library's kernels.
        pub fn c_header() -> ::std::string::String {
            let exports = [$(
                (::core::stringify!($name), $crate::export_c!(@new $($kernel)::+ $(, $($types),+)?))
            ),*];
            $crate::__private::CExport::header(::core::stringify!($library), &exports)
        }

        const _: () = {
            #[unsafe(export_name = ::core::concat!(::core::stringify!($library), "_last_error"))]
            extern "C" fn __last_error() -> *const ::core::ffi::c_char {
                $crate::__private::CExport::last_error()
            }
        };

        $(const _: () = {
            /// # Safety
            /// The lists and the arrays are as the header says.
            #[unsafe(export_name = ::core::stringify!($name))]
            unsafe extern "C" fn __export(
                args: *const *mut u8,
                dimensions: *const isize,
                steps: *const isize,
            ) -> ::core::ffi::c_int {
                static __EXPORT: ::std::sync::LazyLock<$crate::__private::CExport> =
                    ::std::sync::LazyLock::new(|| $crate::export_c!(@new $($kernel)::+ $(, $($types),+)?));
                // SAFETY: the header asks of the caller what this needs.
                unsafe { __EXPORT.call(args, dimensions, steps) }
            }
        };)*
    };
    (@new $kernel:ty) => {
        $crate::__private::CExport::first::<$kernel>()
    };
    (@new $kernel:ty, $only:ty) => {
        $crate::__private::CExport::typed::<$kernel, $only>(&[<$only as $crate::Element>::TYPE])
    };
    (@new $kernel:ty, $($types:ty),+) => {
        $crate::__private::CExport::typed::<$kernel, ($($types),+)>(
            &[$(<$types as $crate::Element>::TYPE),+],
        )
    };
}

/// What a C function returns.
#[derive(Clone, Copy)]
pub(super) enum Status {
    Ok = 0,
    Failed = 1,
    Invalid = 2,
    NoMemory = 3,
    Panicked = 4,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// One line of [`export_c!`].
#[derive(Debug)]
pub struct CExport {
    pub(super) description: Description,
    pub(super) inner: UfuncLoop,
}

impl CExport {
    /// The kernel's first variant.
    pub fn first<K: Described>() -> Self {
        Self::new(K::description(), K::description().variants[0], None)
    }

    /// The variant for `Types`, which `types` lists.
    pub fn typed<K: Described + Variant<Types>, Types>(types: &[ElementType]) -> Self {
        let description = K::description();
        let mut stored = types[description.generics..].iter().map(|ty| ty.dtype);
        let storage = stored.rfind(|dtype| description.storage.contains(dtype));
        Self::new(description, K::kernel(), storage)
    }

    fn new(description: Description, kernel: &'static Kernel, storage: Option<DType>) -> Self {
        let options = Options {
            storage,
            ..Options::default()
        };
        Self {
            description,
            inner: UfuncLoop::new(kernel, options),
        }
    }

    /// The text of this thread's latest error. It lasts until the next.
    pub fn last_error() -> *const c_char {
        let text = LAST_ERROR.try_with(|text| text.borrow().as_ptr());
        text.unwrap_or(c"".as_ptr())
    }

    /// Runs the loop, and gives the status.
    ///
    /// # Safety
    /// The lists are null or as the header says, and so are the arrays that they describe.
    pub unsafe fn call(
        &self,
        args: *const *mut u8,
        dimensions: *const isize,
        steps: *const isize,
    ) -> c_int {
        let inner = &self.inner;
        let outcome = guarded(inner.kernel.name, || {
            if args.is_null() || dimensions.is_null() || steps.is_null() {
                let message = "`args`, `dimensions` and `steps` must not be null";
                return Err(inner.kernel.error(Error::Argument, message));
            }
            // SAFETY: no list is null, so each is as the header says, and so are the arrays.
            unsafe { inner.run(&inner.views(args, dimensions, steps)?, self.seed(args)?) }
        });
        let (status, text) = match outcome {
            Ok(()) => return Status::Ok as c_int,
            Err(Fault::Panic(text)) => (Status::Panicked, text),
            Err(Fault::Error(error)) => match error {
                Error::Failed { .. } => (Status::Failed, error.to_string()),
                Error::OutOfMemory { .. } => (Status::NoMemory, error.to_string()),
                _ => (Status::Invalid, error.to_string()),
            },
        };
        // A thread that is exiting has nowhere to keep the text.
        let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&text)));
        status as c_int
    }

    /// A random kernel has one more entry in `args`.
    ///
    /// # Safety
    /// `args` is as the header says.
    unsafe fn seed(&self, args: *const *mut u8) -> Result<Seed, Error> {
        if !self.inner.kernel.random {
            return Ok(Seed::default());
        }
        // SAFETY: the caller passes that entry.
        let seed = unsafe { *args.add(self.inner.slots.len()) };
        if seed.is_null() {
            let message = "the seed is a null pointer";
            return Err(self.inner.kernel.error(Error::Argument, message));
        }
        // SAFETY: it points to the key and the offset.
        let [key, offset] = unsafe { seed.cast::<[u64; 2]>().read_unaligned() };
        Ok(Seed::new(key, offset))
    }
}
