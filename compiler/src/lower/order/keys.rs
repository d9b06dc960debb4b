//! Finds the *key* of a comparison that only compares one number from each item, so that a sort can go by its digits.
//!
//! ```text
//! |a, b| x[*b].total_cmp(&x[*a])         key(a) = !x[*a].total_order()
//! ```
//!
//! If the comparison is an order, it finds each item equal to itself. So both sides compute the same key.

use std::collections::HashSet;

use crate::ir::{Inst, InstKind, Op, Scalar, Value};
use crate::lower::expr::Literal;
use crate::lower::{AdtDef, FALSE, Lowerer, Res, SymValue, Ty, TyConstraint};

impl Lowerer {
    /// Gives what `sort` returns if the comparison of these items has a key, and otherwise `false`. A derivative
    /// would have to go back through both kinds of sort, so a kernel with one has no keys.
    pub(super) fn sort_if_keyed(
        &mut self,
        compare: &SymValue,
        items: [&SymValue; 2],
        sort: &SymValue,
    ) -> Res<SymValue> {
        let mut has_key = false;
        let trial = self.dry_run(&mut |this| {
            has_key = this.sort_key(compare, items)?.is_some();
            Ok(SymValue::unit())
        });
        match trial {
            Some((_, false)) if has_key && !self.with_rules => {
                self.apply(sort, Vec::new(), &Ty::Infer)
            }
            _ => Ok(FALSE.into()),
        }
    }

    /// The first item's key, as an integer that rises in the order of the comparison.
    pub(super) fn sort_key(
        &mut self,
        compare: &SymValue,
        items: [&SymValue; 2],
    ) -> Res<Option<Value>> {
        let [a, b] = items.map(|item| {
            self.deref_value(item.clone())
                .and_then(|it| self.materialize(it))
        });
        let (a, b) = (a?, b?);
        let (depth, start) = (self.blocks.len(), self.blocks[self.blocks.len() - 1].len());
        let ordering = self.apply(compare, vec![a.clone(), b.clone()], &Ty::Infer)?;
        let (true, &[tag]) = (self.blocks.len() == depth, &ordering.scalars()[..]) else {
            return Ok(None);
        };
        let insts = &self.blocks[depth - 1][start..];
        let Some([left, right]) = self.compared(insts, tag) else {
            return Ok(None);
        };
        let [from_a, from_b] = [a, b].map(|item| self.computed_from(insts, item.scalars()));
        let sources = |side: Value| (from_a.contains(&side), from_b.contains(&side));
        let (key, falls) = match (sources(left), sources(right)) {
            ((true, false), (false, true)) => (left, false),
            ((false, true), (true, false)) => (right, true),
            _ => return Ok(None),
        };
        let key = match self.types.constraint(self.var(key)) {
            TyConstraint::Is(Scalar::Bool) => self.cast_to(key, Scalar::U32),
            TyConstraint::Is(ty) if ty.is_float() => {
                // The sum makes the two zeros one, as `partial_cmp` has them.
                let wide = self.cast_to(key, if ty.is_half() { Scalar::F32 } else { ty });
                let zero = self.zero(self.var(wide));
                let sum = self.op(Op::Add, &[wide, zero]);
                self.operation_named("total_order", &[sum])?.scalars()[0]
            }
            TyConstraint::Is(_) | TyConstraint::Int => key,
            _ => return Ok(None),
        };
        if !falls {
            return Ok(Some(key));
        }
        let inverted = self.op(Op::Not, &[key]);
        Ok(Some(self.wrapping(inverted)))
    }

    /// The two numbers of which [`Self::ordering`] has made this tag, among these instructions.
    fn compared(&self, insts: &[Inst], tag: Value) -> Option<[Value; 2]> {
        let args = |value: Value, op: Op| {
            let inst = insts.iter().find(|inst| inst.results == [value])?;
            matches!(inst.kind, InstKind::Op(own) if own == op).then_some(&inst.args[..])
        };
        let def = AdtDef::builtin("Ordering");
        let is = |value: Value, name| {
            let tag = def.tags[def.variant(name).expect("`Ordering` has it")];
            matches!(self.values[value.index()].literal, Some(Literal::Int(own)) if own == tag)
        };
        let outer = args(tag, Op::Select)?;
        let inner = args(outer[2], Op::Select)?;
        let (greater, less) = (args(outer[0], Op::Lt)?, args(inner[0], Op::Lt)?);
        let has_tags = is(inner[1], "Less") && is(inner[2], "Equal") && is(outer[1], "Greater");
        let mut sides = [less[0], less[1]];
        self.resolve_aliases(&mut sides);
        (has_tags && greater == [less[1], less[0]]).then_some(sides)
    }

    /// These `sources`, and the results of the instructions that may depend on them.
    fn computed_from(&self, insts: &[Inst], mut sources: Vec<Value>) -> HashSet<Value> {
        self.resolve_aliases(&mut sources);
        let mut found = HashSet::from_iter(sources);
        for inst in insts {
            let mut used = Vec::new();
            inst.uses(&mut |value| used.push(value));
            self.resolve_aliases(&mut used);
            if used.iter().any(|value| found.contains(value)) {
                found.extend(&inst.results);
            }
        }
        found
    }
}
