//! Kernels under C names.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};

use super::convention::{Extras, Options, UfuncLoop};
use super::guard::{Fault, c_string, guarded};
use super::{Described, Description};
use crate::abi::{DType, Kernel};
use crate::backend::Variant;
use crate::call::{ElementType, Ranges, Seed};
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
            if let ::core::option::Option::Some(why) = <$($kernel)::+ as $crate::__private::Described>::C_REFUSAL {
                ::core::panic!("{}", why);
            }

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
            unsafe {
                let views = inner.views(args, dimensions, steps)?;
                inner.run(&views, &self.extras(args, dimensions)?)
            }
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

    /// After the arrays, `args` has an entry for the first coordinates of an index, and then one for a seed.
    ///
    /// # Safety
    /// The lists are as the header says, and no dimension is negative.
    unsafe fn extras(
        &self,
        args: *const *mut u8,
        dimensions: *const isize,
    ) -> Result<Extras, Error> {
        let inner = &self.inner;
        let has_index = !inner.index_axes.is_empty();
        // SAFETY: the caller passes that entry.
        let first = has_index.then(|| unsafe { *args.add(inner.slots.len()) }.cast::<usize>());
        let (mut ranges, mut positions) = (Vec::new(), 1_usize);
        for (axis, dim) in inner.index_axes.iter().enumerate() {
            // SAFETY: `dimensions` has that entry, and a list of first coordinates has one for each axis.
            let (start, len) = unsafe {
                let start = first
                    .filter(|first| !first.is_null())
                    .map_or(0, |first| first.add(axis).read_unaligned());
                (start, *dimensions.add(1 + dim) as usize)
            };
            let Some(end) = start.checked_add(len) else {
                let message =
                    format_args!("the index starts at {start} along axis {axis}, and so overflows");
                return Err(inner.kernel.error(Error::Argument, message));
            };
            ranges.push(start..end);
            positions = positions.saturating_mul(len);
        }
        Ok(Extras {
            // SAFETY: the caller's promise.
            seed: unsafe { self.seed(args.add(inner.slots.len() + usize::from(has_index))) }?,
            index: Ranges::new(ranges),
            positions,
        })
    }

    /// The seed of a random kernel.
    ///
    /// # Safety
    /// `entry` is the place in `args` that the header gives it.
    unsafe fn seed(&self, entry: *const *mut u8) -> Result<Seed, Error> {
        if !self.inner.kernel.random {
            return Ok(Seed::default());
        }
        // SAFETY: the caller passes that entry.
        let seed = unsafe { *entry };
        if seed.is_null() {
            let message = "the seed is a null pointer";
            return Err(self.inner.kernel.error(Error::Argument, message));
        }
        // SAFETY: it points to the key and the offset.
        let [key, offset] = unsafe { seed.cast::<[u64; 2]>().read_unaligned() };
        Ok(Seed::new(key, offset))
    }
}
