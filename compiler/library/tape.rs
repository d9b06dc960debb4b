// The little arithmetic that the runtime's tape does itself. It is here because a user's build script may compile it too.

#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16))]
pub(crate) fn tape_add(total: &mut Real, term: Real, divisor: Real) {
    *total += term / divisor;
}

/// Maps `mark` to 1. Any other `y` stays if `kept`, and otherwise becomes 0, so that a sum counts the marks.
#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16), reduce)]
pub(crate) fn tape_mark(y: Real, mark: Real, kept: bool) -> Real {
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
pub(crate) fn tape_share(y: Real, g: Real, total: Real, count: Real, product: bool) -> Real {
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
