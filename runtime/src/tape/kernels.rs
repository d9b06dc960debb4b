//! The little arithmetic that the tape does itself, as kernels, so that it runs on every back end.

use super::view::{ErasedView, launch, part, real_geometry, real_type};
use crate::abi::{DType, Kernel};
use crate::args::ArrayMemory;
use crate::backend::{Backend, Variant};
use crate::call::{Arg, CallKind, ElementType, Memory, Reduction, Seed};
use crate::error::Error;
use crate::fused_kernel;
use crate::shape::Geometry;

#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16))]
fn tape_add(total: &mut Real, term: Real, divisor: Real) {
    *total += term / divisor;
}

/// One where `y` is `mark`. Elsewhere `y` itself if it is `kept`, or else zero.
#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16), reduce)]
fn tape_mark(y: Real, mark: Real, kept: bool) -> Real {
    if y == mark || (y.is_nan() && mark.is_nan()) {
        1.0
    } else if kept {
        y
    } else {
        0.0
    }
}

/// What `y` gets of the cotangent `g` of an extreme, which `count` values attain; or of a product
/// with `count` factors of zero, where `total` is the product of the others.
#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16))]
fn tape_share(y: Real, g: Real, total: Real, count: Real, product: bool) -> Real {
    if product {
        let (factor, own) = if y == 0.0 { (1.0, 1.0) } else { (y, 0.0) };
        if count == own {
            g * (total / factor)
        } else {
            0.0
        }
    } else if y == total || y.is_nan() {
        g / count
    } else {
        0.0
    }
}

/// The type that arrays of `ty` are computed in.
fn wide(ty: ElementType) -> ElementType {
    let dtype = if ty.dtype == DType::F64 {
        DType::F64
    } else {
        DType::F32
    };
    ElementType {
        dtype,
        complex: false,
    }
}

fn scalar<'a, M: Memory>(ty: ElementType, value: f64) -> Arg<'a, M> {
    match ty.dtype {
        DType::F64 => Arg::scalar(value),
        _ => Arg::scalar(value as f32),
    }
}

fn variant<K: Variant<(f32, f32)> + Variant<(f64, f64)>>(ty: ElementType) -> &'static Kernel {
    match ty.dtype {
        DType::F64 => <K as Variant<(f64, f64)>>::kernel(),
        _ => <K as Variant<(f32, f32)>>::kernel(),
    }
}

const NO_SEED: Seed = Seed::new(0, 0);

/// Adds `term / divisor` to a part of `total`, which is [its own](ErasedView::is_own).
pub(super) fn add<B: Backend>(
    backend: B,
    (total, place): (&mut ErasedView<B::Memory>, &Geometry),
    term: &ErasedView<B::Memory>,
    divisor: usize,
) -> Result<(), Error> {
    let (ty, place, term) = (
        real_type(total.ty),
        real_geometry(total.ty, place),
        term.real(),
    );
    // SAFETY: a part lies inside its array, and its elements are distinct.
    let total = unsafe { part(&total.whole_mut(), ty, &place) };
    let mut args = [total, term.arg(), scalar(ty, divisor as f64)];
    launch(
        backend,
        variant::<tape_add>(ty),
        CallKind::Map,
        NO_SEED,
        &mut args,
    )
    .map(drop)
}

/// `array / divisor`, as an array of its own of type `ty`.
pub(super) fn copy<B: Backend>(
    backend: B,
    array: &ErasedView<B::Memory>,
    ty: ElementType,
    divisor: usize,
) -> Result<ErasedView<B::Memory>, Error> {
    let mut copy = ErasedView::zeros(backend, ty, array.shape())?;
    add(
        backend,
        (&mut copy, &Geometry::standard(array.shape())),
        array,
        divisor,
    )?;
    Ok(copy)
}

/// An array of ones, which takes the memory of one element.
pub(super) fn ones<B: Backend>(
    backend: B,
    ty: ElementType,
    shape: &[usize],
) -> Result<ErasedView<B::Memory>, Error> {
    let mut one = ErasedView::zeros(backend, ty, &[])?;
    let (real, first) = (real_type(ty), Geometry::standard(&[]));
    {
        // SAFETY: that is the element's first scalar.
        let total = unsafe { part(&one.whole_mut(), real, &first) };
        let mut args = [total, scalar(real, 1.0), scalar(real, 1.0)];
        launch(
            backend,
            variant::<tape_add>(real),
            CallKind::Map,
            NO_SEED,
            &mut args,
        )?;
    }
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
    y: &ErasedView<B::Memory>,
    g: &ErasedView<B::Memory>,
) -> Result<ErasedView<B::Memory>, Error> {
    let (ty, product) = (y.ty, reduction == Reduction::Prod);
    let marked = |reduction, mark: Option<&ErasedView<B::Memory>>, otherwise: f64, kept: bool| {
        let mark = mark.map_or_else(|| scalar(ty, otherwise), ErasedView::arg);
        let mut args = [y.arg(), mark, Arg::scalar(kept), Arg::fresh(wide(ty))];
        let op = CallKind::Reduce(reduction, Some(axes));
        let mut results = launch(backend, variant::<tape_mark>(ty), op, NO_SEED, &mut args)?;
        Ok::<_, Error>(with_axes(results.remove(0), axes))
    };
    // To mark the ones changes nothing.
    let total = marked(reduction, None, if product { 0.0 } else { 1.0 }, true)?;
    let count = marked(Reduction::Sum, (!product).then_some(&total), 0.0, false)?;
    let mut args = [
        y.arg(),
        g.arg(),
        total.arg(),
        count.arg(),
        Arg::scalar(product),
        Arg::fresh(ty),
    ];
    Ok(launch(
        backend,
        variant::<tape_share>(ty),
        CallKind::Map,
        NO_SEED,
        &mut args,
    )?
    .remove(0))
}
