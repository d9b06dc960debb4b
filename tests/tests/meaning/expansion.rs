//! The expansion compiles in a crate that forbids lints, or that knows this one by another path.

#[forbid(
    dead_code,
    deprecated,
    elided_lifetimes_in_paths,
    missing_copy_implementations,
    missing_debug_implementations,
    missing_docs,
    non_camel_case_types,
    non_local_definitions,
    non_snake_case,
    non_upper_case_globals,
    private_interfaces,
    single_use_lifetimes,
    trivial_casts,
    trivial_numeric_casts,
    unnameable_types,
    unreachable_code,
    unreachable_pub,
    unsafe_code,
    unsafe_op_in_unsafe_fn,
    unused,
    unused_import_braces,
    unused_lifetimes,
    unused_qualifications,
    unused_results,
    clippy::arithmetic_side_effects,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::pedantic,
    clippy::nursery,
    clippy::undocumented_unsafe_blocks,
    clippy::unreachable,
    clippy::unwrap_used
)]
mod strict {
    use fused_kernel::{fused_fn, fused_kernel};

    const GAIN: f32 = 2.0;

    #[fused_fn(opaque, cuda = "x")]
    const fn same(x: f32) -> f32 {
        x
    }

    #[fused_kernel]
    fn scaled(x: f32) -> f32 {
        GAIN * same(x)
    }

    #[fused_kernel(types(Real = [f32, f64]), grad)]
    fn size(x: &[Real]) -> Real {
        x.iter().map(|v| v.abs()).sum()
    }

    #[test]
    fn forbidden_lints_stay_forbidden() {
        fused_kernel_tests::gives(&[6.0], |on, layout| {
            scaled::on(on).map(&layout.array(&[3.0]))
        });
        let total = fused_kernel_tests::same_everywhere(|on| size::on(on).map(&[3.0, -4.0]));
        fused_kernel_tests::assert_same(&total, &Ok(fused_kernel::ndarray::arr0(7.0)));
    }
}

mod facade {
    pub use fused_kernel as kernels;
}

/// `tests/slow/wasm32` builds a crate that has no `fused_kernel` at all.
#[test]
fn the_crate_may_have_another_path() {
    /// The expansion's own constants must not hide this one.
    const KERNEL_0: f32 = 3.0;

    #[facade::kernels::fused_fn(crate = facade::kernels)]
    fn tripled(x: f32) -> f32 {
        KERNEL_0 * x
    }

    #[facade::kernels::fused_kernel(crate = facade::kernels)]
    fn rectified(x: f32) -> f32 {
        facade::kernels::math::relu(tripled(x)) * KERNEL_0
    }

    fused_kernel_tests::gives(&[0.0, 18.0], |on, layout| {
        rectified::on(on).map(&layout.array(&[-1.0, 2.0]))
    });
}
