//! Spells values: as scalars, as vectors and as masks.

use super::{Emitter, tuple};
use crate::analysis::uniformity::Variation;
use crate::ir::{InstKind, Scalar, Value};

/// The suffix of the masks whose lanes have this many bits.
pub(super) fn mask_type(bits: u32) -> &'static str {
    if bits == 64 { "m64" } else { "m32" }
}

/// A mask, converted from one type of mask to another.
pub(super) fn convert(mask: &str, from: &str, to: &str) -> String {
    if from == to {
        mask.to_owned()
    } else {
        format!("cast_{from}_{to}({mask})")
    }
}

pub(super) fn literal(bits: u64, ty: Scalar) -> String {
    match ty {
        Scalar::Bool => (bits == 1).to_string(),
        Scalar::F32 | Scalar::F64 if !ty.float(bits).is_finite() => {
            format!("{ty}::from_bits({bits:#x})")
        }
        Scalar::F32 => format!("{:?}f32", f32::from_bits(bits as u32)),
        Scalar::F64 => format!("{:?}f64", f64::from_bits(bits)),
        _ => format!("{}{ty}", ty.integer(bits)),
    }
}

/// A vector with a literal in every lane.
pub(super) fn splat(bits: u64, ty: Scalar) -> String {
    format!("splat_{ty}({})", literal(bits, ty))
}

impl Emitter<'_> {
    pub(super) fn ty(self, value: Value) -> Scalar {
        self.version.function.ty(value)
    }

    pub(super) fn varies(self, value: Value) -> bool {
        self.version.uniformity.varies(value)
    }

    /// The value's bits, if it is a literal.
    pub(super) fn bits(self, value: Value) -> Option<u64> {
        match self.version.definitions[value.index()]?.kind {
            InstKind::Literal(bits) => Some(bits),
            _ => None,
        }
    }

    /// The value's variable, or its literal. For a linear value, that is the first lane.
    pub(super) fn name(self, value: Value) -> String {
        if let Some(bits) = self.bits(value) {
            return literal(bits, self.ty(value));
        }
        let name = self.version.function.values[value.index()].name.as_deref();
        let name = name.filter(|name| name.is_ascii()).unwrap_or("v");
        format!("{name}_{}", value.0)
    }

    pub(super) fn names(self, values: &[Value]) -> String {
        tuple(values, |value| self.name(*value))
    }

    /// The suffix of the masks of control flow.
    pub(super) fn control(self) -> &'static str {
        mask_type(self.version.masks.control)
    }

    /// The suffix of the vector operations on this value.
    pub(super) fn suffix(self, value: Value) -> &'static str {
        match self.ty(value) {
            Scalar::Bool => mask_type(self.version.masks.of_values[value.index()]),
            ty => ty.name(),
        }
    }

    /// The value as a vector with this suffix, which only for a mask can differ from its own.
    pub(super) fn vector_as(self, value: Value, suffix: &str) -> String {
        let name = self.name(value);
        match self.version.uniformity.variation(value) {
            Variation::Uniform => format!("splat_{suffix}({name})"),
            Variation::Linear(1) => format!("iota_u64({name})"),
            Variation::Linear(step) => {
                format!(
                    "add_u64(splat_u64({name}), mul_u64(iota_u64(0), splat_u64({step}i64 as u64)))"
                )
            }
            Variation::Varying => convert(&name, self.suffix(value), suffix),
        }
    }

    pub(super) fn vector(self, value: Value) -> String {
        self.vector_as(value, self.suffix(value))
    }

    /// A uniform or linear `u64` as a vector of `i32`.
    pub(super) fn linear_as_i32(self, value: Value) -> String {
        let first = format!("{} as i32", self.name(value));
        match self.version.uniformity.variation(value) {
            Variation::Linear(1) => format!("iota_i32({first})"),
            Variation::Linear(step) => {
                format!("add_i32(splat_i32({first}), mul_i32(iota_i32(0), splat_i32({step})))")
            }
            _ => format!("splat_i32({first})"),
        }
    }

    /// The value as a vector that memory can hold: a `bool` becomes 0 or 1.
    pub(super) fn as_numbers(self, value: Value) -> String {
        match self.ty(value) {
            Scalar::Bool => format!(
                "select_u32({}, splat_u32(1), splat_u32(0))",
                self.vector_as(value, "m32")
            ),
            _ => self.vector(value),
        }
    }

    /// The value in the form that the variable `target` has: a vector or a scalar.
    pub(super) fn like(self, value: Value, target: Value) -> String {
        if self.varies(target) {
            self.vector_as(value, self.suffix(target))
        } else {
            self.name(value)
        }
    }

    /// Chooses between two vectors like `target` by a mask of control flow.
    pub(super) fn blend(self, mask: &str, target: Value, then: &str, otherwise: &str) -> String {
        let (suffix, ty) = (self.suffix(target), self.ty(target));
        let wanted = if ty == Scalar::Bool {
            suffix
        } else {
            mask_type(ty.bits())
        };
        let mask = convert(mask, self.control(), wanted);
        format!("select_{suffix}({mask}, {then}, {otherwise})")
    }

    /// A vector of `u32` as the `bool`s that it stands for.
    pub(super) fn nonzero(self, vector: &str) -> String {
        convert(
            &format!("ne_u32({vector}, splat_u32(0))"),
            "m32",
            self.control(),
        )
    }
}
