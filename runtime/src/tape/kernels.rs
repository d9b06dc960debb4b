//! The little arithmetic that the tape does itself, as kernels, so that it runs on every back end.

use super::window::{Window, launch, part, real_geometry, real_kind};
use crate::abi::{DType, Kernel};
use crate::backend::{ArrayMemory, Backend, Memory, Variant};
use crate::call::{Arg, Op};
use crate::element::Kind;
use crate::error::Error;
use crate::fused_kernel;
use crate::random::Seed;
use crate::reduction::Reduction;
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

/// The type that arrays of `kind` are computed in.
fn wide(kind: Kind) -> Kind {
    let dtype = if kind.dtype == DType::F64 {
        DType::F64
    } else {
        DType::F32
    };
    Kind {
        dtype,
        complex: false,
    }
}

fn scalar<'a, M: Memory>(kind: Kind, value: f64) -> Arg<'a, M> {
    match kind.dtype {
        DType::F64 => Arg::scalar(value),
        _ => Arg::scalar(value as f32),
    }
}

fn variant<K: Variant<(f32, f32)> + Variant<(f64, f64)>>(kind: Kind) -> &'static Kernel {
    match kind.dtype {
        DType::F64 => <K as Variant<(f64, f64)>>::kernel(),
        _ => <K as Variant<(f32, f32)>>::kernel(),
    }
}

const NO_SEED: Seed = Seed::new(0, 0);

/// Adds `term / divisor` to a part of `total`, which is [its own](Window::is_own).
pub(super) fn add<B: Backend>(
    backend: B,
    (total, place): (&mut Window<B::Memory>, &Geometry),
    term: &Window<B::Memory>,
    divisor: usize,
) -> Result<(), Error> {
    let (kind, place, term) = (
        real_kind(total.kind),
        real_geometry(total.kind, place),
        term.real(),
    );
    // SAFETY: a part lies inside its array, and its elements are distinct.
    let total = unsafe { part(&total.whole_mut(), kind, &place) };
    let mut args = [total, term.arg(), scalar(kind, divisor as f64)];
    launch(
        backend,
        variant::<tape_add>(kind),
        Op::Map,
        NO_SEED,
        &mut args,
    )
    .map(drop)
}

/// `array / divisor`, as an array of its own of type `kind`.
pub(super) fn copy<B: Backend>(
    backend: B,
    array: &Window<B::Memory>,
    kind: Kind,
    divisor: usize,
) -> Result<Window<B::Memory>, Error> {
    let mut copy = Window::zeros(backend, kind, array.shape())?;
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
    kind: Kind,
    shape: &[usize],
) -> Result<Window<B::Memory>, Error> {
    let mut one = Window::zeros(backend, kind, &[])?;
    let (real, first) = (real_kind(kind), Geometry::standard(&[]));
    {
        // SAFETY: that is the element's first scalar.
        let total = unsafe { part(&one.whole_mut(), real, &first) };
        let mut args = [total, scalar(real, 1.0), scalar(real, 1.0)];
        launch(
            backend,
            variant::<tape_add>(real),
            Op::Map,
            NO_SEED,
            &mut args,
        )?;
    }
    Ok(one.repeated(shape))
}

/// The array with an axis of length one at each of `axes`, which ascend.
pub(super) fn with_axes<M: ArrayMemory>(mut array: Window<M>, axes: &[usize]) -> Window<M> {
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
    y: &Window<B::Memory>,
    g: &Window<B::Memory>,
) -> Result<Window<B::Memory>, Error> {
    let (kind, product) = (y.kind, reduction == Reduction::Prod);
    let marked = |reduction, mark: Option<&Window<B::Memory>>, otherwise: f64, kept: bool| {
        let mark = mark.map_or_else(|| scalar(kind, otherwise), Window::arg);
        let mut args = [y.arg(), mark, Arg::scalar(kept), Arg::fresh(wide(kind))];
        let op = Op::Reduce(reduction, Some(axes));
        let mut results = launch(backend, variant::<tape_mark>(kind), op, NO_SEED, &mut args)?;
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
        Arg::fresh(kind),
    ];
    Ok(launch(
        backend,
        variant::<tape_share>(kind),
        Op::Map,
        NO_SEED,
        &mut args,
    )?
    .remove(0))
}
