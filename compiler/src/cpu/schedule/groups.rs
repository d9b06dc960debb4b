//! Interleaved access groups: accesses that together cover adjacent scalars become dense ones, and shuffles.
//!
//! ```text
//! re = load z.0                   v0 = z[0..LANES]; v1 = z[LANES..2 * LANES]
//! im = load z.1           =>      re = the even lanes of v0 and v1; im = the odd ones
//! ```
//!
//! The same goes for `x[2 * i]` and `x[2 * i + 1]`. Larger groups, and structs of several types, go through
//! [windows](super::windows).

use super::Scheduler;
use super::layouts::{MOST_FIELDS, MOST_PARTS, is_separable, is_shuffled};
use super::plan::{Group, Layout};
use super::windows::windows;
use crate::analysis::uniformity::Variation;
use crate::ir::{AccessKind, Effect, Inst, InstKind, Op, Scalar, Value};

/// What the accesses of a group have in common.
#[derive(PartialEq)]
struct Key<'p> {
    operand: usize,
    kind: AccessKind,
    /// The number of scalars for each lane.
    size: usize,
    leading: &'p [Value],
    /// The last index, as a value and a literal number of groups beyond it.
    last: Option<(Value, i128)>,
}

impl<'p> Scheduler<'p, '_> {
    /// The groups among the instructions of one block.
    pub(super) fn groups(&self, insts: &[&'p Inst]) -> Vec<Group<'p>> {
        let mut found = Vec::<(Key, Vec<(usize, usize)>)>::new();
        for (at, inst) in insts.iter().enumerate() {
            let Some((key, slot)) = self.slot(inst) else {
                continue;
            };
            match found.iter_mut().find(|(known, _)| *known == key) {
                Some((_, members)) => members.push((at, slot)),
                None => found.push((key, vec![(at, slot)])),
            }
        }
        let group = |(key, members): (Key, Vec<(usize, usize)>)| {
            let (mut slots, mut repeats) = (vec![None; key.size], Vec::new());
            for &(at, slot) in &members {
                match slots[slot] {
                    None => slots[slot] = Some(insts[at]),
                    Some(first) if key.kind == AccessKind::Read => repeats.push([first, insts[at]]),
                    Some(_) => return None,
                }
            }
            let (first, last) = (members[0].0, members[members.len() - 1].0);
            let is_load = key.kind == AccessKind::Read;
            // The members all happen at once, so nothing between them may tell.
            let interferes = |inst: &Inst| {
                let access = inst.access().filter(|(to, ..)| to.operand == key.operand);
                access.is_some_and(|(_, kind, _)| !(is_load && kind == AccessKind::Read))
                    || (inst.effect() == Effect::Fails && key.last.is_some())
            };
            let mut between = (first..last).filter(|at| members.iter().all(|own| own.0 != *at));
            // The rest of an element may be read. Another element may lie outside the array.
            let info = &self.program.signature.operands[key.operand];
            let has_parts = info.components() > 1;
            let allowed = slots
                .iter()
                .map(|slot| slot.is_some() || (is_load && has_parts));
            let allowed = Vec::from_iter(allowed);
            let is_dense = allowed.iter().all(|it| *it)
                && if has_parts {
                    is_shuffled(info)
                } else {
                    key.size <= MOST_PARTS
                };
            let wanted = slots
                .iter()
                .map(|slot| slot.is_some_and(|inst| !self.is_unchanged(inst)));
            let wanted = Vec::from_iter(wanted);
            (!between.any(|at| insts[at].contains(&interferes))).then(|| Group {
                windows: (!is_dense).then(|| windows(info, &allowed, &wanted)),
                slots,
                repeats,
                anchor: insts[if is_load { first } else { last }],
            })
        };
        found.into_iter().filter_map(group).collect()
    }

    /// Whether the instruction stores to an element's field what it has loaded from there.
    fn is_unchanged(&self, inst: &Inst) -> bool {
        let (&InstKind::Store(to), &[value]) = (&inst.kind, &inst.args[..]) else {
            return false;
        };
        let source = self.definitions[value.index()];
        source.is_some_and(|source| matches!(source.kind, InstKind::Load(from) if from == to))
    }

    /// The group that an access could join, and its place there.
    fn slot(&self, inst: &'p Inst) -> Option<(Key<'p>, usize)> {
        let (access, kind, indices) = inst.access()?;
        let (operand, layout) = (access.operand, self.layouts[access.operand]);
        let info = &self.program.signature.operands[operand];
        let is_dense = match layout {
            Layout::InPlace => self.interior.is_some() && !info.narrow && !info.is_shared(),
            _ => indices.is_empty() || self.uniformity.is_along(),
        };
        let has_parts = layout != Layout::Tiled && is_separable(info);
        let key = |size, leading, last| Key {
            operand,
            kind,
            size,
            leading,
            last,
        };
        let Some((&index, leading)) = indices.split_last() else {
            let is_broadcast = self
                .interior
                .is_some_and(|it| it.broadcast.contains(&operand));
            let moves = self.uniformity.is_across() && !is_broadcast;
            return (layout == Layout::Interleaved && has_parts && moves)
                .then(|| (key(info.components(), indices, None), access.component));
        };
        let is_plain = is_dense
            && kind != AccessKind::Combine
            && self.unmasked.contains(&std::ptr::from_ref(inst))
            && !leading.iter().any(|index| self.uniformity.varies(*index));
        let is_number =
            info.components() == 1 && info.record.is_none() && info.scalar != Scalar::Bool;
        match self.uniformity.variation(index) {
            _ if !is_plain => None,
            Variation::Linear(1) if has_parts => Some((
                key(info.components(), leading, Some((index, 0))),
                access.component,
            )),
            Variation::Linear(step) if is_number && (2..=MOST_FIELDS as i64).contains(&step) => {
                let ((base, offset), step) = (self.split_literal(index), i128::from(step));
                let last = Some((base, offset.div_euclid(step)));
                Some((
                    key(step as usize, leading, last),
                    offset.rem_euclid(step) as usize,
                ))
            }
            _ => None,
        }
    }

    /// An index as a value plus a literal.
    pub(super) fn split_literal(&self, index: Value) -> (Value, i128) {
        let definition = |value: Value| self.definitions[value.index()];
        let split = |inst: &Inst| match (&inst.kind, &definition(*inst.args.get(1)?)?.kind) {
            (InstKind::Op(Op::Add), InstKind::Literal(bits)) => {
                Some((inst.args[0], Scalar::I64.integer(*bits)))
            }
            _ => None,
        };
        definition(index).and_then(split).unwrap_or((index, 0))
    }
}
