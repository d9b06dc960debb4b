//! The same values at other strides.

use fused_kernel::ndarray::{Array, ArrayRef, Axis, Dimension, ShapeBuilder, Slice};

/// Copies of an array: dense, in column-major order, and reversed with gaps along every axis.
pub(crate) fn layouts<T: Clone + Default, D: Dimension>(
    array: &ArrayRef<T, D>,
) -> [Array<T, D>; 3] {
    let mut doubled = array.raw_dim();
    doubled.slice_mut().iter_mut().for_each(|len| *len *= 2);
    let mut gapped = Array::default(doubled);
    for axis in 0..array.ndim() {
        gapped.slice_axis_inplace(Axis(axis), Slice::new(0, None, -2));
    }
    let shape = array.raw_dim();
    [
        Array::default(shape.clone()),
        Array::default(shape.f()),
        gapped,
    ]
    .map(|mut copy| {
        copy.assign(array);
        copy
    })
}

/// Integers below `bound` that depend only on `seed` and their position.
pub(crate) fn below<D: Dimension>(
    bound: u32,
    shape: impl ShapeBuilder<Dim = D>,
    seed: u64,
) -> Array<u32, D> {
    let values = fused_kernel_tests::noise::<f64, D>(shape, seed);
    values.mapv(|value| ((value + 2.0) / 4.0 * f64::from(bound)) as u32)
}
