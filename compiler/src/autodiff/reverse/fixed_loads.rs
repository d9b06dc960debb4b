//! Loads of an input at an index that a loop does not change, as `w[c]` in a loop over `s`. The loop sums
//! the adjoint in a register, and adds it to the gradient once, so its iterations stay independent.

use std::collections::HashMap;

use super::Differentiator;
use super::adjoint::Variable;
use crate::analysis::memory::Memory;
use crate::autodiff::derivative::{Derivative, derivative_type};
use crate::autodiff::{is_present, only_if};
use crate::ir::{Access, Function, Inst, InstKind, Op, Reducer, Role, Signature, Value};
use crate::rewrite::Builder;

pub(super) struct FixedLoad<'f> {
    access: Access,
    indices: &'f [Value],
    /// How many of the loops around it, from the outermost, hold the definitions of its indices.
    depth: usize,
}

/// Finds each such load, by its result.
pub(super) fn fixed_loads<'f>(
    function: &'f Function,
    signature: &Signature,
) -> HashMap<Value, FixedLoad<'f>> {
    let mut depths = vec![0; function.values.len()];
    let loops = function.body.flatten().into_iter();
    for inst in loops.filter(|inst| inst.loop_index().is_some()) {
        let nested = inst.blocks().flat_map(|body| body.flatten());
        let defined = nested.flat_map(|it| it.results.iter().copied().chain(it.block_params()));
        for value in defined.chain(inst.block_params()) {
            depths[value.index()] += 1;
        }
    }
    let sites = Memory::of(&function.body.insts).sites.into_iter();
    let loads = sites.filter_map(|site| {
        let (access, indices) = (site.access, site.indices);
        let depth = indices.iter().map(|index| depths[index.index()]).max()?;
        let is_input = signature.operands[access.operand].role == Role::In;
        let load = FixedLoad {
            access,
            indices,
            depth,
        };
        (is_input && depth < site.loops().count()).then(|| (site.inst.results[0], load))
    });
    loads.collect()
}

impl Differentiator<'_> {
    /// Passes an adjoint to the element that a load read.
    pub(super) fn reverse_load(
        &mut self,
        b: &mut Builder,
        inst: &Inst,
        access: Access,
        g: Derivative,
    ) {
        let (Some(target), loaded) = (self.operands.adjoint_of(access), inst.results[0]) else {
            return;
        };
        if inst.args.is_empty() {
            self.adjoints.add(b, Variable::Element(target), g);
        } else if self.fixed_loads.contains_key(&loaded) {
            self.adjoints.add(b, Variable::Loaded(loaded), g);
        } else {
            let is_wanted = is_present(b, target.operand);
            self.add_to(b, is_wanted, target, &inst.args, g);
        }
    }

    /// Takes the total of a fixed load's adjoints over a loop that is inside `depth` others.
    pub(super) fn collect_load(
        &mut self,
        b: &mut Builder,
        loaded: Value,
        depth: usize,
        total: Derivative,
    ) {
        let load = &self.fixed_loads[&loaded];
        if load.depth < depth {
            return self.adjoints.add(b, Variable::Loaded(loaded), total);
        }
        let target = self.operands.adjoint_of(load.access).expect("it is active");
        // The indices are certain to be in range only if the load has run.
        let is_wanted = is_present(b, target.operand);
        let is_wanted = b.op(Op::And, &[is_wanted, total.reached]);
        self.add_to(b, is_wanted, target, load.indices, total);
    }

    fn add_to(
        &self,
        b: &mut Builder,
        condition: Value,
        to: Access,
        indices: &[Value],
        g: Derivative,
    ) {
        only_if(b, condition, &mut |b| {
            // A row of narrow floats will be summed in a wider copy, unless it is of records.
            let (info, term) = (&b.signature.operands[to.operand], g.masked(b));
            let ty = match info.scalar_of(to.component) {
                ty if info.record.is_some() => ty,
                ty => derivative_type(ty),
            };
            let args = [self.copies.all(indices), vec![b.cast(term, ty)]].concat();
            b.push(InstKind::Combine(to, Reducer::Add), &args, &[]);
        });
    }
}
