//! Dependence analysis: whether two iterations of a loop can touch the same element of an operand.

use std::collections::{HashMap, HashSet};

use super::{Memory, Site};
use crate::ir::{Inst, InstKind, Op, Value};

/// The values that differ from one iteration of a loop to the next.
pub(crate) fn loop_variant(of: &Inst) -> HashSet<Value> {
    let mut variant = HashSet::new();
    of.walk(&mut |inst| {
        let is_arithmetic = matches!(
            inst.kind,
            InstKind::Op(_)
                | InstKind::Literal(_)
                | InstKind::SystemValue(_)
                | InstKind::Constant(_)
        );
        if !is_arithmetic || inst.args.iter().any(|arg| variant.contains(arg)) {
            variant.extend(inst.results.iter().copied().chain(inst.block_params()));
        }
    });
    variant
}

/// An index of the form `base * scale + offset`, where `offset < scale` and no two iterations have the same `base`.
#[derive(Clone, Copy)]
struct AffineIndex {
    base: Value,
    scale: u64,
    offset: u64,
}

/// The values in a loop that are affine in its index.
fn affine_indices(of: &Inst, literals: &[Option<u64>]) -> HashMap<Value, AffineIndex> {
    let variant = loop_variant(of);
    let scaled = |base, scale| AffineIndex {
        base,
        scale,
        offset: 0,
    };
    let mut affine: HashMap<_, _> = of
        .loop_index()
        .map(|index| (index, scaled(index, 1)))
        .into_iter()
        .collect();
    of.walk(&mut |inst| {
        let (InstKind::Op(op), &[a, b]) = (&inst.kind, &inst.args[..]) else {
            return;
        };
        let small = literals
            .get(b.index())
            .copied()
            .flatten()
            .filter(|number| (1..=4096).contains(number));
        let shifts = |index, by| affine.contains_key(index) && !variant.contains(by);
        let index = match (op, affine.get(&a), small) {
            (Op::Mul, Some(index), Some(scale)) if index.scale == 1 => scaled(index.base, scale),
            (Op::Add, Some(index), Some(step)) if index.offset + step < index.scale => {
                AffineIndex {
                    offset: index.offset + step,
                    ..*index
                }
            }
            (Op::Add | Op::Sub, ..) if shifts(&a, &b) || shifts(&b, &a) => {
                scaled(inst.results[0], 1)
            }
            _ => return,
        };
        affine.insert(inst.results[0], index);
    });
    affine
}

/// The operands of which one iteration of the loop may write an element that another reads or writes.
pub(crate) fn conflicts(of: &Inst, literals: &[Option<u64>]) -> Vec<usize> {
    let (memory, affine) = (Memory::of([of]), affine_indices(of, literals));
    let owner = |site: &Site, axis: usize| {
        affine
            .get(&site.indices[axis])
            .map(|index| (index.base, index.scale))
    };
    let is_private = |write: &Site, axis: usize| {
        let mut others = memory.to(write.access.operand);
        owner(write, axis).is_some() && others.all(|other| owner(other, axis) == owner(write, axis))
    };
    let writes = memory.sites.iter().filter(|site| site.writes());
    let clashing =
        writes.filter(|site| !(0..site.indices.len()).any(|axis| is_private(site, axis)));
    clashing.map(|site| site.access.operand).collect()
}

impl Site<'_> {
    /// Whether this site is certain to reach another element in each iteration of a loop around it.
    pub(crate) fn moves_with(&self, of: &Inst, literals: &[Option<u64>]) -> bool {
        let affine = affine_indices(of, literals);
        self.indices.iter().any(|index| affine.contains_key(index))
    }

    /// An upper bound on how often this site reaches any one element. It saturates.
    pub(crate) fn visits_per_element(&self, literals: &[Option<u64>]) -> u64 {
        let revisiting = self.loops().filter(|inst| !self.moves_with(inst, literals));
        let counts = revisiting.map(|inst| literals[inst.trip_count().index()].unwrap_or(u64::MAX));
        counts.fold(1, u64::saturating_mul)
    }
}
