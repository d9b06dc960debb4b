//! Prints where the lanes of an access lie.

use super::{Emitter, each};
use crate::analysis::consecutive::{Chains, Link};
use crate::analysis::uniformity::Variation;
use crate::cpu::schedule::plan::Layout;
use crate::ir::{Access, Addressing, InstKind, Op, Operand, Reducer, Role, Scalar, Value};

/// The type by which memory of this type is accessed.
pub(super) fn in_memory(ty: Scalar) -> Scalar {
    match ty {
        Scalar::Bool | Scalar::F16 | Scalar::Bf16 => ty.unsigned(),
        Scalar::Isize | Scalar::Usize => ty.register(),
        other => other,
    }
}

/// One component of an operand, and the type in which it is taken to be stored.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) access: Access,
    pub(super) stored: Scalar,
}

/// Where the lanes of an access lie, from its pointer. Strides and offsets count scalars.
pub(super) enum Lanes {
    /// All at the pointer.
    Single,
    Dense,
    /// This far apart, which may turn out to be 1 or 0.
    Strided(String),
    /// At the offsets in this vector of `u64`.
    Scattered(String),
    /// At the offsets in this vector of `i32`.
    Near(String),
}

impl<'e> Emitter<'e> {
    pub(super) fn operand(self, operand: usize) -> &'e Operand {
        &self.schedule.program.signature.operands[operand]
    }

    /// The type that the operand is stored in, unless it [`Self::may_be_half`] and is so.
    pub(super) fn stored(self, access: Access) -> Scalar {
        let info = self.operand(access.operand);
        match (info.scalar_of(access.component), info.role) {
            (Scalar::F16 | Scalar::Bf16, Role::Shared(Some(_))) if info.record.is_none() => {
                Scalar::F32
            }
            (scalar, _) => in_memory(scalar),
        }
    }

    pub(super) fn target(self, access: Access) -> Target {
        let stored = self.stored(access);
        Target { access, stored }
    }

    /// Whether the body works on `f32`s, and the frame says if the operand holds `f16` or `bf16` instead.
    pub(super) fn may_be_half(self, operand: usize) -> bool {
        let info = self.operand(operand);
        match info.role {
            _ if info.record.is_some() => false,
            Role::Shared(Some(Reducer::Add)) => false,
            Role::Shared(Some(_)) if info.scalar.is_half() => true,
            _ => info.in_place && info.narrow,
        }
    }

    /// Whether the body adds `f32`s, and the frame says if the operand holds `f64`s instead. The runtime's
    /// `Operand::may_add_in_f64` has the same rule.
    pub(super) fn may_be_double(self, operand: usize) -> bool {
        let info = self.operand(operand);
        info.role == Role::Shared(Some(Reducer::Add))
            && info.addressing == Addressing::PerRow
            && info.record.is_none()
            && info.scalar == Scalar::F32
    }

    /// Whether the frame may give a copy in `f32` whose places must be touched before they are added to.
    pub(super) fn may_be_lazy(self, operand: usize) -> bool {
        let info = self.operand(operand);
        info.role == Role::Shared(Some(Reducer::Add))
            && info.record.is_none()
            && (info.narrow || info.scalar.is_half())
    }

    /// Whether all the elements or rows of the frame are known to share the operand.
    fn is_still(self, operand: usize) -> bool {
        matches!(
            self.operand(operand).addressing,
            Addressing::Whole | Addressing::Local
        ) || self
            .interior
            .is_some_and(|plan| plan.broadcast.contains(&operand))
    }

    /// The position of the current element or row in the operand's view. With lanes along a row, scratch
    /// rows exist only for the group that starts at `first`.
    pub(super) fn position(self, operand: usize) -> &'static str {
        match self.operand(operand).role {
            _ if self.is_still(operand) => "0",
            Role::Scratch if self.version.uniformity.is_along() => "at - first",
            _ => "at",
        }
    }

    /// The target's view, whose strides count its scalars.
    fn view(self, Target { access, stored }: Target) -> String {
        let (n, info) = (access.operand, self.operand(access.operand));
        match info.record {
            Some(_) => format!(
                "view{n}.field::<{stored}>({})",
                info.offset_of(access.component)
            ),
            None => format!("view{n}"),
        }
    }

    /// The address of the target in the current vector's first element or row.
    pub(super) fn origin(self, target: Target) -> String {
        let Access {
            operand: n,
            component,
        } = target.access;
        let own = format!(
            "{}.at::<{}>({})",
            self.view(target),
            target.stored,
            self.position(n)
        );
        let data = match self.operand(n).record {
            Some(_) => return own,
            None if self.may_be_half(n) || self.may_be_double(n) => own,
            None => format!("data{n}"),
        };
        match self.schedule.layouts[n] {
            _ if component == 0 => data,
            Layout::Interleaved => format!("{data}.wrapping_add({component})"),
            _ => format!("{data}.wrapping_offset({component} * view{n}.component)"),
        }
    }

    /// The scalars from one index to the next along an axis.
    fn stride(self, target: Target, axis: usize) -> String {
        let (n, info) = (target.access.operand, self.operand(target.access.operand));
        let is_dense = match self.schedule.layouts[n] {
            Layout::InPlace => {
                self.is_dense || self.interior.is_some_and(|plan| plan.dense.contains(&n))
            }
            _ => self.version.uniformity.is_along(),
        };
        match self.schedule.layouts[n] {
            _ if !is_dense || axis + 1 < info.core.len() => {
                format!("{}.strides[{axis}]", self.view(target))
            }
            Layout::Tiled | Layout::Local => "1".into(),
            _ => (info.offset_of(info.components()) * 8 / self.unit_bits(target)).to_string(),
        }
    }

    /// The size of the scalars that [`Operand::offset_of`] counts for the target.
    fn unit_bits(self, Target { access, .. }: Target) -> usize {
        self.operand(access.operand)
            .scalar_of(access.component)
            .bits() as usize
    }

    /// An index as a vector of `i32`.
    fn narrow_index(self, index: Value) -> String {
        let definition = self.version.definitions[index.index()];
        let source = definition.filter(|inst| matches!(inst.kind, InstKind::Op(Op::Cast)));
        match (
            self.version.uniformity.variation(index),
            source.map(|inst| inst.args[0]),
        ) {
            (Variation::Varying, Some(source)) if self.ty(source) == Scalar::I32 => {
                self.vector(source)
            }
            (Variation::Varying, _) => format!("cast_u64_i32({})", self.vector(index)),
            _ => self.linear_as_i32(index),
        }
    }

    /// The offsets of all the indices, as a vector of `i32`.
    pub(super) fn near_offsets(
        self,
        target: Target,
        indices: impl Iterator<Item = (usize, Value)>,
    ) -> String {
        let offset = |(axis, index)| {
            let (index, stride) = (self.narrow_index(index), self.stride(target, axis));
            format!("mul_i32({index}, splat_i32({stride} as i32))")
        };
        let sum = indices
            .map(offset)
            .reduce(|a, b| format!("add_i32({a}, {b})"));
        sum.expect("there is an index")
    }

    /// The first lane's address, and the scalars from each lane to the next unless that is known to be 0.
    /// Only the indices that `counts` accepts are counted.
    pub(super) fn linear_address(
        self,
        target: Target,
        indices: &[Value],
        counts: impl Fn(Variation) -> bool,
    ) -> (String, Option<String>) {
        let (n, uniformity) = (target.access.operand, &self.version.uniformity);
        let mut strides = match self.schedule.layouts[n] {
            _ if !uniformity.is_across() || self.operand(n).uniform => Vec::new(),
            Layout::Tiled if self.interior.is_some() && self.is_still(n) => Vec::new(),
            Layout::Tiled | Layout::Local => vec!["1".to_owned()],
            _ if self.is_still(n) => Vec::new(),
            _ => vec![format!("{}.step", self.view(target))],
        };
        let mut pointer = self.origin(target);
        for (axis, &index) in indices.iter().enumerate().rev() {
            let (stride, name) = (self.stride(target, axis), self.name(index));
            match uniformity.variation(index) {
                variation if !counts(variation) => continue,
                Variation::Linear(1) => strides.push(stride.clone()),
                Variation::Linear(step) => strides.push(format!("({step} * {stride})")),
                _ => {}
            }
            pointer += &match &*stride {
                "1" => format!(".wrapping_add({name} as usize)"),
                _ => format!(".wrapping_offset(({name} as isize).wrapping_mul({stride}))"),
            };
        }
        (
            pointer,
            strides.into_iter().reduce(|a, b| format!("({a} + {b})")),
        )
    }

    /// The first lane's last index, as an `Option` that is `Some` if the lanes are adjacent. `None` if they never are.
    pub(super) fn consecutive(self, target: Target, indices: &[Value]) -> Option<String> {
        let chains = Chains {
            function: self.version.function,
            definitions: &self.version.definitions,
            uniformity: &self.version.uniformity,
        };
        let chain = chains.of(indices)?;
        let links = each(chain.links, |link| match link {
            Link::Plus(more) => format!(".plus({} as i64)", self.name(more)),
            Link::Minus(less) => format!(".plus(({} as i64).wrapping_neg())", self.name(less)),
            Link::AtMost(limit) => format!(".at_most({} as i128)", self.name(limit)),
            Link::Below(limit) => format!(".at_most({} as i128 - 1)", self.name(limit)),
            Link::AtLeast(limit) => format!(".at_least({} as i128)", self.name(limit)),
            Link::Provided(condition, holds) => {
                let (m, mask) = (self.suffix(condition), self.vector(condition));
                let others = if holds {
                    format!("not_{m}({mask})")
                } else {
                    mask
                };
                format!(".provided(!any_{m}({others}))")
            }
        });
        let is_dense = self.stride(target, indices.len() - 1) == "1";
        is_dense.then(|| {
            format!(
                "Consecutive::<LANES>::new({} as i64){links}.0",
                self.name(chain.start)
            )
        })
    }

    pub(super) fn address(self, target: Target, indices: &[Value]) -> (String, Lanes) {
        let variation = |index: &Value| self.version.uniformity.variation(*index);
        let is_regular = |each| matches!(each, Variation::Uniform | Variation::Linear(1));
        if indices.iter().map(variation).all(is_regular) {
            let (pointer, stride) = self.linear_address(target, indices, is_regular);
            return match stride {
                None => (pointer, Lanes::Single),
                Some(stride) if stride == "1" => (pointer, Lanes::Dense),
                Some(stride) => (pointer, Lanes::Strided(stride)),
            };
        }
        let is_uniform = |each| each == Variation::Uniform;
        let (pointer, stride) = self.linear_address(target, indices, is_uniform);
        let varying = indices.iter().copied().enumerate();
        let varying = varying.filter(|(_, index)| self.varies(*index));
        if self.interior.is_some()
            && self.schedule.layouts[target.access.operand] == Layout::InPlace
        {
            return (pointer, Lanes::Near(self.near_offsets(target, varying)));
        }
        let offsets =
            varying.map(|(axis, index)| scaled(self.vector(index), &self.stride(target, axis)));
        let offsets = offsets.chain(stride.map(|stride| scaled("iota_u64(0)".into(), &stride)));
        let sum = offsets.reduce(|a, b| format!("add_u64({a}, {b})"));
        (pointer, Lanes::Scattered(sum.expect("an index varies")))
    }
}

/// A vector of `u64` times a stride.
pub(super) fn scaled(vector: String, stride: &str) -> String {
    match stride {
        "1" => vector,
        _ => format!("mul_u64({vector}, splat_u64({stride} as u64))"),
    }
}
