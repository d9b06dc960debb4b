//! Writes branches and loops, which run on masked lanes where their conditions vary.

use super::writer::{Writer, put, tuple};
use crate::ir::{Block, Inst, Kind, Loop, Value};

/// An arm with no more instructions than this is not worth a test, if it is harmless.
const TINY: usize = 4;

/// Whether running the block on a lane that did not ask for it does no harm.
fn is_harmless(block: &Block) -> bool {
    !block.contains(&|inst| {
        !matches!(
            inst.kind,
            Kind::Op(_) | Kind::Lookup(_) | Kind::If(_) | Kind::Call(_)
        )
    })
}

impl<'p> Writer<'p> {
    fn yields(&self, values: &[Value], targets: &[Value]) -> Vec<String> {
        values
            .iter()
            .zip(targets)
            .map(|(value, target)| self.like(*value, *target))
            .collect()
    }

    pub(super) fn masked(&mut self, mask: Option<String>, block: &'p Block) {
        let inner = mask.or(self.mask.clone());
        let outer = std::mem::replace(&mut self.mask, inner);
        self.block(block);
        self.mask = outer;
    }

    pub(super) fn branch(&mut self, inst: &'p Inst, arms: &'p [Block; 2]) {
        let (condition, results, m) = (inst.args[0], self.names(&inst.results), self.native);
        if !self.lanes.varies(condition) {
            put!(self, "let {results} = if {} {{", self.name(condition));
            for (arm, close) in arms.iter().zip(["} else {", "};"]) {
                self.block(arm);
                put!(
                    self,
                    "{} {close}",
                    tuple(self.yields(&arm.yields, &inst.results))
                );
            }
            return;
        }
        let untested = |arm: &Block| {
            arm.insts.len() <= TINY
                && arm
                    .insts
                    .iter()
                    .all(|inst| matches!(inst.kind, Kind::Op(_)))
        };
        let condition = self.vector_as(condition, m);
        let order = if untested(&arms[1]) { [1, 0] } else { [0, 1] };
        for (step, side) in order.into_iter().enumerate() {
            let (arm, taken) = (&arms[side], self.temporary("taken"));
            let around = if is_harmless(arm) {
                self.mask.clone()
            } else {
                Some(self.active())
            };
            match (around, side) {
                _ if untested(arm) => put!(self, "let {results} = {{"),
                (Some(around), 0) => put!(self, "let {taken} = and_{m}({around}, {condition});"),
                (Some(around), _) => {
                    put!(self, "let {taken} = and_not_{m}({around}, {condition});")
                }
                (None, 0) => put!(self, "let {taken} = {condition};"),
                (None, _) => put!(self, "let {taken} = not_{m}({condition});"),
            }
            if !untested(arm) {
                put!(self, "let {results} = if any_{m}({taken}) {{");
            }
            self.masked(Some(taken), arm);
            let mut values = self.yields(&arm.yields, &inst.results);
            for (value, result) in values.iter_mut().zip(&inst.results).filter(|_| step == 1) {
                let sides = [value.clone(), self.name(*result)];
                *value = self.blend(&condition, *result, &sides[side], &sides[1 - side]);
            }
            let skipped = if step == 0 {
                tuple(inst.results.iter().map(|result| self.zero(*result)))
            } else {
                results.clone()
            };
            match untested(arm) {
                true => put!(self, "{} }};", tuple(values)),
                false => put!(self, "{} }} else {{ {skipped} }};", tuple(values)),
            }
        }
    }

    /// Opens a loop of `count` iterations. If lanes may leave it apart, gives the mask of those left.
    pub(super) fn open_loop(
        &mut self,
        index: Value,
        count: Value,
        diverges: bool,
    ) -> Option<String> {
        let (index, m) = (self.name(index), self.native);
        let live = diverges.then(|| self.temporary("live"));
        put!(self, "let mut {index} = 0u64;");
        if let Some(live) = &live {
            put!(self, "let mut {live} = {};", self.active());
        }
        match &live {
            Some(live) if self.lanes.varies(count) => {
                let unfinished = super::writer::convert(
                    format!("lt_u64(splat_u64({index}), {})", self.vector(count)),
                    "m64",
                    m,
                );
                put!(self, "loop {{ {live} = and_{m}({live}, {unfinished});");
            }
            _ if self.bits(count) == Some(u64::MAX) => put!(self, "loop {{"),
            _ => put!(self, "while {index} < {} {{", self.name(count)),
        }
        match &live {
            Some(live) if self.fallible => put!(
                self,
                "if !any_{m}(and_not_{m}({live}, failed)) {{ break; }}"
            ),
            Some(live) => put!(self, "if !any_{m}({live}) {{ break; }}"),
            None if self.fallible => put!(
                self,
                "if any_{m}(failed) && !any_{m}({}) {{ break; }}",
                self.active()
            ),
            None => {}
        }
        live
    }

    pub(super) fn repeat(&mut self, inst: &'p Inst, repeat: &'p Loop) {
        let (state, index) = (self.names(&repeat.state), self.name(repeat.index));
        let mutable = tuple(
            repeat
                .state
                .iter()
                .map(|state| format!("mut {}", self.name(*state))),
        );
        put!(self, "let {} = {{", self.names(&inst.results));
        put!(
            self,
            "let {mutable} = {};",
            tuple(self.yields(&inst.args[1..], &repeat.state))
        );
        let live = self.open_loop(
            repeat.index,
            inst.args[0],
            self.lanes.diverges(repeat, inst.args[0]),
        );
        self.masked(live.clone(), &repeat.body);

        let (again, m) = (repeat.body.yields[0], self.native);
        let mut next = self.yields(&repeat.body.yields[1..], &repeat.state);
        if let Some(live) = &live {
            for (value, state) in next.iter_mut().zip(&repeat.state) {
                *value = self.blend(live, *state, value, &self.name(*state));
            }
        }
        put!(
            self,
            "let again = {};",
            if live.is_some() {
                self.vector_as(again, m)
            } else {
                self.name(again)
            }
        );
        put!(
            self,
            "{state} = {}; {index} = {index}.wrapping_add(1);",
            tuple(next)
        );
        match live {
            _ if self.bits(again) == Some(1) => {}
            Some(live) => put!(self, "{live} = and_{m}({live}, again);"),
            None => put!(self, "if !again {{ break; }}"),
        }
        put!(self, "}} {state} }};");
    }
}
