//! The little arithmetic that the tape does itself, as kernels, so that it runs on every back end.

use super::records::float_fields;
use super::view::{ErasedView, ViewOn, launch, real_geometry};
use crate::abi::{DType, Kernel};
use crate::args::{ArrayMemory, part};
use crate::backend::{Backend, Variant};
use crate::call::{Arg, CallKind, ElementType, Memory, Reduction, Seed};
use crate::error::Error;
use crate::fused_kernel;
use crate::shape::Geometry;

fused_kernel_macros::tape_kernels!();

/// Both variants of kernel `K`.
pub fn tape_variants<K: Variant<(f32, f32)> + Variant<(f64, f64)>>() -> [&'static Kernel; 2] {
    [
        <K as Variant<(f32, f32)>>::kernel(),
        <K as Variant<(f64, f64)>>::kernel(),
    ]
}

/// The variants of each kernel that `tape_kernels!` has defined here. `tape_variants` must be in scope too.
#[doc(hidden)]
#[macro_export]
macro_rules! __fused_kernel_all_tape_variants {
    () => {
        [
            tape_variants::<tape_add>(),
            tape_variants::<tape_mark>(),
            tape_variants::<tape_share>(),
        ]
        .into_iter()
        .flatten()
    };
}

fn all() -> impl Iterator<Item = &'static Kernel> {
    __fused_kernel_all_tape_variants!()
}

/// Loads them all. A tape may never need them, so it is no error if they have no GPU code.
pub(super) fn preload<B: Backend>(backend: B) -> Result<(), Error> {
    all().try_for_each(|kernel| match backend.preload(kernel) {
        Err(Error::NoGpu(_)) => Ok(()),
        result => result,
    })
}

/// Makes the tape's kernels use the GPU code of their `copies` in another crate.
#[cfg(feature = "cuda")]
pub fn use_tape_kernels(copies: impl Iterator<Item = &'static Kernel>) {
    crate::cuda::borrow_code(all().zip(copies));
}

/// Compiles the tape's own three kernels with this crate's, and makes every tape use that GPU code from now on.
///
/// Without it they are compiled with `fused-kernel`, which cannot see your `Build`. So call it once, before
/// the first `backward`, if you ship `prebuilt` fatbins, or name architectures or flags in `build.rs`.
///
/// ```
/// fused_kernel::embed_tape_kernels!();
/// ```
#[cfg(feature = "cuda")]
#[macro_export]
macro_rules! embed_tape_kernels {
    () => {{
        use $crate::__private::{tape_variants, use_tape_kernels};
        use $crate::fused_kernel;

        $crate::__private::tape_kernels!();
        use_tape_kernels($crate::__fused_kernel_all_tape_variants!());
    }};
}

fn scalar<'a, M: Memory>(ty: ElementType, value: f64) -> Arg<'a, M> {
    match ty.dtype {
        DType::F64 => Arg::scalar(value),
        _ => Arg::scalar(value as f32),
    }
}

/// Runs the variant of kernel `K` that computes with arrays of `ty`, and gives its fresh results.
fn run<K: Variant<(f32, f32)> + Variant<(f64, f64)>, B: Backend>(
    backend: B,
    ty: ElementType,
    kind: CallKind<'_>,
    args: &mut [Arg<'_, B::Memory>],
) -> Result<Vec<ViewOn<B>>, Error> {
    let kernel = tape_variants::<K>()[usize::from(ty.dtype == DType::F64)];
    launch(backend, kernel, kind, Seed::default(), args).map_err(|error| match error {
        Error::NoGpu(why) => Error::NoGpu(format!(
            "{why}; it is the tape's own, and `fused_kernel::embed_tape_kernels!()` builds it as your kernels are built"
        )),
        other => other,
    })
}

/// Adds `term / divisor` to a part of `total`, which is [its own](ErasedView::is_own).
pub(super) fn add<B: Backend>(
    backend: B,
    (total, place): (&mut ViewOn<B>, &Geometry),
    term: &ViewOn<B>,
    divisor: usize,
) -> Result<(), Error> {
    total.record = total.record.or(term.record);
    let (ty, record) = (total.ty, total.record);
    let mut add = |ty, place: &Geometry, term: &ViewOn<B>| {
        // SAFETY: a part lies inside its array, and its elements are distinct.
        let total = unsafe { part(&total.whole_mut(), ty, place) };
        let mut args = [total, term.arg(), scalar(ty, divisor as f64)];
        run::<tape_add, B>(backend, ty, CallKind::Map, &mut args).map(drop)
    };
    let Some(record) = record else {
        return add(
            ElementType::real(ty.dtype),
            &real_geometry(ty, place),
            &term.real(),
        );
    };
    for ((ty, place), (_, field)) in
        float_fields(record, place).zip(float_fields(record, &term.geometry))
    {
        let mut field = term.with(field);
        field.ty = ty;
        add(ty, &place, &field)?;
    }
    Ok(())
}

/// `array / divisor`, as an array of its own of type `ty`.
pub(super) fn copy<B: Backend>(
    backend: B,
    array: &ViewOn<B>,
    ty: ElementType,
    divisor: usize,
) -> Result<ViewOn<B>, Error> {
    let mut copy = ErasedView::zeros(backend, ty, array.shape())?;
    let whole = Geometry::standard(array.shape());
    add(backend, (&mut copy, &whole), array, divisor).map(|()| copy)
}

/// An array of ones, which takes the memory of one element.
pub(super) fn ones<B: Backend>(
    backend: B,
    ty: ElementType,
    shape: &[usize],
) -> Result<ViewOn<B>, Error> {
    let mut one = ErasedView::zeros(backend, ty, &[])?;
    let (real, first) = (ElementType::real(ty.dtype), Geometry::standard(&[]));
    // SAFETY: that is the element's first scalar.
    let total = unsafe { part(&one.whole_mut(), real, &first) };
    let args = [total, scalar(real, 1.0), scalar(real, 1.0)];
    run::<tape_add, B>(backend, real, CallKind::Map, &mut { args })?;
    Ok(one.repeated(shape))
}

/// The array with an axis of length one at each of `axes`, which ascend.
pub(super) fn with_axes<M: ArrayMemory>(mut array: ErasedView<M>, axes: &[usize]) -> ErasedView<M> {
    for &axis in axes {
        array.geometry.shape.insert(axis, 1);
        array.geometry.strides.insert(axis, 0);
    }
    array
}

/// The cotangent of `y`, given that of its product, least or greatest value over `axes`, which `g` still has.
pub(super) fn shares<B: Backend>(
    backend: B,
    reduction: Reduction,
    axes: &[usize],
    y: &ViewOn<B>,
    g: &ViewOn<B>,
) -> Result<ViewOn<B>, Error> {
    let (ty, product) = (y.ty, reduction == Reduction::Prod);
    let marked = |reduction, mark: Option<&ViewOn<B>>, otherwise: f64, kept: bool| {
        let mark = mark.map_or_else(|| scalar(ty, otherwise), ErasedView::arg);
        let result = Arg::fresh(ElementType::real(ty.dtype.widened()));
        let mut args = [y.arg(), mark, Arg::scalar(kept), result];
        let kind = CallKind::Reduce(reduction, Some(axes));
        let mut results = run::<tape_mark, B>(backend, ty, kind, &mut args)?;
        Ok::<_, Error>(with_axes(results.remove(0), axes))
    };
    // A product leaves out its zeros. An extreme leaves out nothing, since a mark of 1 maps 1 to itself.
    let total = marked(reduction, None, if product { 0.0 } else { 1.0 }, true)?;
    let count = marked(Reduction::Sum, (!product).then_some(&total), 0.0, false)?;
    let [y, g, total, count] = [y, g, &total, &count].map(ErasedView::arg);
    let mut args = [y, g, total, count, Arg::scalar(product), Arg::fresh(ty)];
    Ok(run::<tape_share, B>(backend, ty, CallKind::Map, &mut args)?.remove(0))
}
