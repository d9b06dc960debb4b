//! Upper bounds on trip counts, in terms of the core dimensions.

use crate::analysis::memory::Memory;
use crate::ir::{Function, Inst, InstKind, Op, SystemValue, Value};

/// A factor, times the lengths of some core dimensions.
pub(crate) type Monomial = (u64, Vec<usize>);
/// A sum of monomials.
pub(crate) type Polynomial = Vec<Monomial>;

pub(super) struct Bounds<'f> {
    function: &'f Function,
    definitions: Vec<Option<&'f Inst>>,
}

impl<'f> Bounds<'f> {
    pub(super) fn new(function: &'f Function) -> Self {
        Self {
            function,
            definitions: function.definitions(),
        }
    }

    /// The core dimension whose length the value is.
    pub(super) fn dim(&self, value: Value) -> Option<usize> {
        match self.definitions[value.index()]?.kind {
            InstKind::SystemValue(SystemValue::Dim(dim)) => Some(dim),
            _ => None,
        }
    }

    /// A core dimension whose length the unsigned value does not exceed.
    pub(super) fn within_dim(&self, value: Value) -> Option<usize> {
        match self.of(value)? {
            (1, dims) if dims.len() == 1 => Some(dims[0]),
            _ => None,
        }
    }

    /// A bound on an unsigned value.
    pub(super) fn of(&self, value: Value) -> Option<Monomial> {
        self.to_depth(value, 4)
    }

    fn to_depth(&self, value: Value, depth: u32) -> Option<Monomial> {
        let inst = self.definitions[value.index()]?;
        let arg = |at: usize| self.to_depth(inst.args[at], depth.checked_sub(1)?);
        match inst.kind {
            InstKind::Literal(bits) => Some((u32::try_from(bits).ok()?.into(), Vec::new())),
            InstKind::SystemValue(SystemValue::Dim(dim)) => Some((1, vec![dim])),
            InstKind::Op(Op::Min) => arg(0).or_else(|| arg(1)),
            InstKind::Op(Op::Shr | Op::Div) => arg(0),
            InstKind::Op(Op::Mul) => product(arg(0)?, arg(1)?),
            _ => None,
        }
    }

    /// A bound on how often one element or row accesses the operand.
    pub(super) fn accesses(&self, operand: usize) -> Option<Polynomial> {
        let mut total = Polynomial::new();
        for site in Memory::of(&self.function.body.insts).to(operand) {
            let mut counts = site.loops().map(|inst| self.of(inst.trip_count()));
            let (factor, dims) = counts.try_fold((1, Vec::new()), |all, n| product(all, n?))?;
            match total.iter_mut().find(|known| known.1 == dims) {
                Some(known) => known.0 = known.0.checked_add(factor)?,
                None => total.push((factor, dims)),
            }
        }
        Some(total)
    }
}

fn product(a: Monomial, b: Monomial) -> Option<Monomial> {
    Some((a.0.checked_mul(b.0)?, [a.1, b.1].concat()))
}
