//! Builds branches and loops.

use std::collections::{HashMap, HashSet};

use super::bounds::Interval;
use super::builder::{Builder, Stage};
use crate::ir::{Block, Inst, Kind, Loop, Scalar, Sweep, Value};

/// An arm that costs no more than this is cheaper to run than to skip.
const CHEAP_ARM: u32 = 8;

impl Builder<'_> {
    /// Builds the arm of a branch in which `condition` is `holds`.
    pub(super) fn arm(
        &mut self,
        condition: Value,
        holds: bool,
        build: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Block {
        self.block(|this| {
            this.assume(condition, holds);
            build(this)
        })
    }

    /// Branches. `arm` is told which side it builds.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        arm: &mut dyn FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        let condition = self.settled(condition);
        if let Some(taken) = self.bits(condition) {
            return arm(self, taken == 1);
        }
        let arms = [true, false].map(|holds| self.arm(condition, holds, |this| arm(this, holds)));
        self.join(condition, arms)
    }

    /// Adds an `If`, or selections in its place.
    pub(super) fn join(&mut self, condition: Value, mut arms: [Block; 2]) -> Vec<Value> {
        // Selecting between conditions loses nothing that the derivative needs, and proves more.
        let only_tests = arms[0]
            .yields
            .iter()
            .all(|value| self.ty(*value) == Scalar::Bool);
        if (self.stage > Stage::Source || only_tests) && arms.iter().all(is_cheap) {
            let [then, otherwise] = arms.map(|arm| self.splice(arm));
            return then
                .into_iter()
                .zip(otherwise)
                .map(|(a, b)| self.select(condition, a, b))
                .collect();
        }
        let inner: HashSet<_> = arms
            .iter()
            .flat_map(|arm| &arm.insts)
            .flat_map(|inst| inst.results.clone())
            .collect();
        let [then, otherwise] = arms.each_mut().map(|arm| std::mem::take(&mut arm.yields));
        let (mut results, mut merged) = (Vec::new(), HashMap::new());
        let all = then.into_iter().zip(otherwise).map(|(a, b)| {
            let outside = !inner.contains(&a) && !inner.contains(&b);
            if a == b || (outside && !self.ty(a).is_float()) {
                return self.select(condition, a, b);
            }
            *merged.entry((a, b)).or_insert_with(|| {
                let result = self.fresh(self.ty(a));
                self.bound_by(result, &[a, b]);
                for (yielded, taken) in [(a, true), (b, false)] {
                    if let (Scalar::Bool, Some(bits)) = (self.ty(yielded), self.bits(yielded)) {
                        self.facts.implies((result, bits == 0), (condition, !taken));
                    }
                }
                arms[0].yields.push(a);
                arms[1].yields.push(b);
                results.push(result);
                result
            })
        });
        let all = all.collect();
        self.add(Inst {
            kind: Kind::If(Box::new(arms)),
            args: vec![condition],
            results,
        });
        all
    }

    /// Runs a cheap arm unconditionally.
    fn splice(&mut self, arm: Block) -> Vec<Value> {
        let mut moved = HashMap::new();
        let renamed = |moved: &HashMap<Value, Value>, values: &[Value]| -> Vec<Value> {
            values
                .iter()
                .map(|value| *moved.get(value).unwrap_or(value))
                .collect()
        };
        for inst in arm.insts {
            let (args, result) = (renamed(&moved, &inst.args), inst.results[0]);
            let copy = match inst.kind {
                Kind::Op(op) => self.op_to(op, &args, self.ty(result)),
                ref other => self.read(other, &args, self.ty(result)),
            };
            self.name(copy, &self.function.values[result.index()].name.clone());
            moved.insert(result, copy);
        }
        renamed(&moved, &arm.yields)
    }

    /// Builds the body of a loop of `count` iterations, and gives it with its index.
    pub(super) fn loop_body(
        &mut self,
        count: Value,
        build: impl FnOnce(&mut Self, Value) -> Vec<Value>,
    ) -> (Value, Block) {
        let index = self.fresh(self.ty(count));
        self.bound(
            index,
            Interval {
                low: 0,
                high: (self.interval(count).high - 1).max(0),
            },
        );
        let body = self.block(|this| {
            this.facts.order(index, count, true);
            build(this, index)
        });
        (index, body)
    }

    pub(super) fn push_loop(&mut self, repeat: Loop, count: Value, first: &[Value]) -> Vec<Value> {
        let types: Vec<_> = first.iter().map(|value| self.ty(*value)).collect();
        let unchanged: Vec<_> = (0..first.len())
            .map(|at| [repeat.state[at], first[at]].contains(&repeat.body.yields[at + 1]))
            .collect();
        let results = self.push(
            Kind::Loop(Box::new(repeat)),
            &[&[count], first].concat(),
            &types,
        );
        (0..first.len())
            .map(|at| {
                if unchanged[at] {
                    first[at]
                } else {
                    results[at]
                }
            })
            .collect()
    }

    pub(super) fn push_sweep(&mut self, sweep: Sweep, count: Value) -> Vec<Value> {
        let types: Vec<_> = sweep
            .body
            .yields
            .iter()
            .map(|term| self.ty(*term))
            .collect();
        self.push(Kind::Sweep(Box::new(sweep)), &[count], &types)
    }
}

fn is_cheap(arm: &Block) -> bool {
    let cost = |inst: &Inst| match inst.kind {
        Kind::Op(op) => op.cost(),
        Kind::Lookup(_) => 2,
        _ => CHEAP_ARM + 1,
    };
    arm.insts.len() <= 2 * CHEAP_ARM as usize
        && arm.insts.iter().map(cost).sum::<u32>() <= CHEAP_ARM
}
