//! Compiling one body for several instruction sets.

/// Enables a level's instructions in each function: `target! { avx2 fn a() {} fn b() {} }`.
#[doc(hidden)]
#[macro_export]
macro_rules! __fused_kernel_target {
    (baseline $($function:item)*) => { $($function)* };
    (avx2 $($function:item)*) => {$(
        #[target_feature(enable = "fxsr,avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,lzcnt,movbe,popcnt,xsave")]
        $function
    )*};
    (avx512 $($function:item)*) => {$(
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,movbe,popcnt")]
        $function
    )*};
}

/// An array of `unsafe fn`, indexed by `Level`, each of which runs the body in an `unsafe` block
/// with one module's names in scope. The widths are those for AVX-512, AVX2 and the baseline.
///
/// `per_level!([x4, x2, x2] |frame| { .. })` takes a `&Frame`, and
/// `per_level!([x4, x2, x2] fn(a: A, b: B) -> R { .. })` has any other signature.
/// After the body, `avx2 { .. }` gives that level one of its own.
#[doc(hidden)]
#[macro_export]
macro_rules! __fused_kernel_per_level {
    ($widths:tt |$frame:ident| $($bodies:tt)*) => {
        $crate::__fused_kernel_per_level!($widths fn($frame: &$crate::__private::Frame<'_>) -> () $($bodies)*)
    };
    ($widths:tt fn $parameters:tt $body:tt) => {
        $crate::__fused_kernel_per_level!($widths fn $parameters -> () $body)
    };
    ($widths:tt fn $parameters:tt -> $result:ty { $($body:tt)* }) => {
        $crate::__fused_kernel_per_level!($widths fn $parameters -> $result { $($body)* } avx2 { $($body)* })
    };
    ([$avx512:ident, $avx2:ident, $baseline:ident] fn($($name:ident: $type:ty),* $(,)?) -> $result:ty { $($body:tt)* } avx2 $own:tt) => {{
        $crate::__fused_kernel_per_level!(@function baseline $baseline ($($name: $type),*) $result { $($body)* });
        #[cfg(target_arch = "x86_64")]
        $crate::__fused_kernel_per_level!(@function avx2 $avx2 ($($name: $type),*) $result $own);
        #[cfg(target_arch = "x86_64")]
        $crate::__fused_kernel_per_level!(@function avx512 $avx512 ($($name: $type),*) $result { $($body)* });
        #[cfg(target_arch = "x86_64")]
        let levels: [unsafe fn($($type),*) -> $result; 3] = [baseline, avx2, avx512];
        #[cfg(not(target_arch = "x86_64"))]
        let levels: [unsafe fn($($type),*) -> $result; 3] = [baseline; 3];
        levels
    }};
    (@function $level:ident $width:ident ($($parameters:tt)*) $result:ty { $($body:tt)* }) => {
        $crate::__fused_kernel_target! { $level
            unsafe fn $level($($parameters)*) -> $result {
                use $crate::__private::simd::$level::$width::*;
                // A body may use nothing of that import, and a user's crate may forbid an `allow`.
                let _ = LANES;
                // SAFETY: the caller has checked the level, and upholds what the body needs.
                unsafe { $($body)* }
            }
        }
    };
}

/// As `target!`, and marks each function `#[inline]`.
macro_rules! inlined {
    ($level:ident $($function:item)*) => {
        crate::__fused_kernel_target! { $level $(#[inline] $function)* }
    };
}

/// Reinterprets vectors, arrays of numbers or pairs of them. Unlike a function, it leaves nothing to inline.
macro_rules! bitcast {
    ($value:expr, $from:ty => $to:ty) => {{
        let value = $value;
        #[allow(
            clippy::missing_transmute_annotations,
            clippy::useless_transmute,
            reason = "the types differ on some levels only, and some are inferred"
        )]
        // SAFETY: both types are plain numbers without padding, and `transmute` checks their sizes.
        let cast = unsafe { std::mem::transmute::<$from, $to>(value) };
        cast
    }};
}
