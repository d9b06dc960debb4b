//! Whether the first code that touches an operand writes all of it.

use super::{Memory, Site};
use crate::ir::{AccessKind, Function, Inst, InstKind, Op, Operand, SystemValue, Value};

impl Memory<'_> {
    /// `Some` if the first loop nest to touch the operand writes every element, each in an iteration
    /// of its own. It then tells for each site of [`Memory::to`] whether its element is still unwritten.
    pub(crate) fn coverage(
        &self,
        function: &Function,
        operand: usize,
        info: &Operand,
    ) -> Option<Vec<bool>> {
        let sites: Vec<_> = self.to(operand).collect();
        let mut proof = Proof {
            definitions: function.definitions(),
            operand,
            info,
            unwritten: Vec::new(),
        };
        proof.covers(&sites, 0, 0)?;
        let is_unwritten = |site: &&Site| proof.unwritten.contains(&std::ptr::from_ref(site.inst));
        Some(sites.iter().map(is_unwritten).collect())
    }
}

struct Proof<'f> {
    definitions: Vec<Option<&'f Inst>>,
    operand: usize,
    info: &'f Operand,
    /// The instructions that reach an element before it is written.
    unwritten: Vec<*const Inst>,
}

/// Splits sites by the instruction that holds them at `depth` of their paths, or that they are.
fn by_instruction<'s, 'f>(
    sites: &'s [&'s Site<'f>],
    depth: usize,
) -> impl Iterator<Item = (&'f Inst, &'s [&'s Site<'f>])> {
    let holder = move |site: &Site<'f>| site.path.get(depth).map_or(site.inst, |step| step.0);
    let groups = sites.chunk_by(move |a, b| std::ptr::eq(holder(a), holder(b)));
    groups.map(move |group| (holder(group[0]), group))
}

/// Splits the sites of a branch by arm.
fn by_arm<'s, 'f>(
    sites: &'s [&'s Site<'f>],
    depth: usize,
) -> (&'s [&'s Site<'f>], &'s [&'s Site<'f>]) {
    sites.split_at(sites.partition_point(|site| site.path[depth].1 == 0))
}

impl Proof<'_> {
    fn defined_as(&self, value: Value) -> Option<&InstKind> {
        self.definitions[value.index()].map(|inst| &inst.kind)
    }

    /// Whether the index is the loop's own, or counts the same iterations down from the last.
    fn counts(&self, of: &Inst, index: Value) -> bool {
        let difference = |value: Value| {
            let inst = self.definitions[value.index()]?;
            matches!(inst.kind, InstKind::Op(Op::Sub)).then(|| (inst.args[0], inst.args[1]))
        };
        let is_last = |(count, one)| {
            count == of.trip_count() && matches!(self.defined_as(one), Some(InstKind::Literal(1)))
        };
        let descends =
            |(last, step)| of.loop_index() == Some(step) && difference(last).is_some_and(is_last);
        of.loop_index() == Some(index) || difference(index).is_some_and(descends)
    }

    /// Whether the branch tests that the operand is present. Its other arm then has nothing to write.
    fn tests_presence(&self, branch: &Inst) -> bool {
        matches!(self.defined_as(branch.args[0]), Some(InstKind::SystemValue(SystemValue::Present(of))) if *of == self.operand)
    }

    /// Proves that the sites of one block, which is inside the loops over the first `axis` core
    /// dimensions, write every element with those leading indices.
    fn covers(&mut self, sites: &[&Site], depth: usize, axis: usize) -> Option<()> {
        if axis == self.info.core.len() {
            let is_own = |site: &&Site| {
                let own = site
                    .loops()
                    .zip(site.indices)
                    .filter(|(of, index)| self.counts(of, **index));
                site.indices == sites[0].indices && own.count() == axis
            };
            let mut written = vec![false; self.info.components()];
            sites
                .iter()
                .all(is_own)
                .then(|| self.follow(sites, depth, &mut written))??;
            return (!written.contains(&false)).then_some(());
        }
        let (first, inside) = by_instruction(sites, depth).next()?;
        (axis == 0 || inside.len() == sites.len()).then_some(())?;
        let runs_to_end = match &first.kind {
            InstKind::If(_) => {
                let (then, otherwise) = by_arm(inside, depth);
                self.covers(then, depth + 1, axis)?;
                return self
                    .tests_presence(first)
                    .then_some(())
                    .or_else(|| self.covers(otherwise, depth + 1, axis));
            }
            InstKind::SerialLoop(serial) => matches!(
                self.defined_as(serial.goes_on()),
                Some(InstKind::Literal(1))
            ),
            kind => matches!(kind, InstKind::ParallelLoop(_)),
        };
        let spans_axis = matches!(self.defined_as(first.trip_count()), Some(InstKind::SystemValue(SystemValue::Dim(dim))) if *dim == self.info.core[axis]);
        (runs_to_end && spans_axis).then(|| self.covers(inside, depth + 1, axis + 1))?
    }

    /// Follows one iteration, and notes which components of its element are certain to be written.
    fn follow(&mut self, sites: &[&Site], depth: usize, written: &mut Vec<bool>) -> Option<()> {
        for (inst, inside) in by_instruction(sites, depth) {
            if let Some((access, kind, _)) = inst.access() {
                self.unwritten
                    .extend((!written[access.component]).then_some(std::ptr::from_ref(inst)));
                written[access.component] |= kind != AccessKind::Read;
            } else if matches!(inst.kind, InstKind::If(_)) {
                let ((then, otherwise), mut other) = (by_arm(inside, depth), written.clone());
                self.follow(then, depth + 1, written)?;
                self.follow(otherwise, depth + 1, &mut other)?;
                (*written == other || self.tests_presence(inst)).then_some(())?;
            } else if written.contains(&false) {
                return None;
            }
        }
        Some(())
    }
}
