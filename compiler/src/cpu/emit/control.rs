//! Prints branches, serial loops and checks, which use masks where their conditions vary.

use std::iter::zip;

use super::interior::LEAVE_VECTOR;
use super::values::{convert, literal};
use super::{Emitter, tuple};
use crate::cpu::schedule::plan::{Arm, Guard, IdleTest, Step};
use crate::ir::{Inst, SerialLoop, Value};

impl Emitter<'_> {
    /// The variable that holds the lanes which run this code, unless all that have data do.
    pub(super) fn mask(self) -> Option<String> {
        (self.masks > 0).then(|| format!("mask{}", self.masks))
    }

    /// The scope inside one more mask, and that mask's variable.
    fn masked(self) -> (Self, String) {
        let masks = self.masks + 1;
        (Self { masks, ..self }, format!("mask{masks}"))
    }

    /// The lanes that have data, run this code and have not failed, as a mask with this suffix.
    pub(super) fn active(self, suffix: &str) -> String {
        let m = self.control();
        let mut lanes = self
            .mask()
            .unwrap_or_else(|| convert("first_lanes(rest)", "m32", m));
        if self.can_fail {
            lanes = format!("and_not_{m}({lanes}, failed)");
        }
        convert(&lanes, m, suffix)
    }

    /// The steps for one vector. If lanes can fail, `on_failure` then gets the bits of those that did.
    pub(super) fn one_vector(
        self,
        steps: &[Step<'_>],
        can_fail: bool,
        on_failure: fn(&str) -> String,
    ) -> String {
        let inner = Self {
            has_lanes: true,
            can_fail,
            ..self
        };
        let (m, steps) = (self.control(), inner.steps(steps));
        if !can_fail {
            return steps;
        }
        let report = on_failure(&format!("bits_{m}(failed)"));
        format!(
            "let mut failed = splat_{m}(false); let mut codes = no_failures();
            {steps}
            if any_{m}(failed) {{ {report} }}"
        )
    }

    pub(super) fn check(self, holds: Value, code: u32) -> String {
        if !self.has_lanes {
            return format!("if !{} {{ return failure({code}); }}", self.name(holds));
        }
        if self.interior.is_some() && !self.varies(holds) {
            return format!("if !{} {{ {LEAVE_VECTOR} }}", self.name(holds));
        }
        let m = self.control();
        let (active, holds) = (self.active(m), self.vector_as(holds, m));
        if self.interior.is_some() {
            return format!("if any_{m}(and_not_{m}({active}, {holds})) {{ {LEAVE_VECTOR} }}");
        }
        format!(
            "let failing = and_not_{m}({active}, {holds});
            if any_{m}(failing) {{
                note_failure(&mut codes, bits_{m}(failing), {code}); failed = or_{m}(failed, failing);
            }}"
        )
    }

    /// A tuple of the values, each in the form of its target.
    fn yields(self, values: &[Value], targets: &[Value]) -> String {
        tuple(zip(values, targets), |(value, target)| {
            self.like(*value, *target)
        })
    }

    pub(super) fn branch(self, inst: &Inst, arms: &[Arm<'_>; 2]) -> String {
        let (results, condition) = (self.names(&inst.results), self.name(inst.args[0]));
        let arm = |arm: &Arm<'_>| self.steps(&arm.steps) + &self.yields(arm.yields, &inst.results);
        let (then, otherwise) = (arm(&arms[0]), arm(&arms[1]));
        format!("let {results} = if {condition} {{ {then} }} else {{ {otherwise} }};")
    }

    /// The first arm defines the results, and the second blends its own into them.
    pub(super) fn masked_branch(self, inst: &Inst, [first, second]: &[Arm<'_>; 2]) -> String {
        let condition = self.vector_as(inst.args[0], self.control());
        let zeros = tuple(&inst.results, |result| {
            format!(
                "splat_{}({})",
                self.suffix(*result),
                literal(0, self.ty(*result))
            )
        });
        let blended = tuple(zip(second.yields, &inst.results), |(value, &result)| {
            let (own, earlier) = (self.like(*value, result), self.name(result));
            match second.holds {
                true => self.blend(&condition, result, &own, &earlier),
                false => self.blend(&condition, result, &earlier, &own),
            }
        });
        self.masked_arm(
            inst,
            first,
            &self.yields(first.yields, &inst.results),
            &zeros,
        ) + &self.masked_arm(inst, second, &blended, &self.names(&inst.results))
    }

    /// Sets the branch's results to `values`, or to `skipped` if the arm does not run.
    fn masked_arm(self, inst: &Inst, arm: &Arm<'_>, values: &str, skipped: &str) -> String {
        let (m, (inner, mask)) = (self.control(), self.masked());
        let (results, steps) = (self.names(&inst.results), inner.steps(&arm.steps));
        let around = match arm.guard {
            Guard::Speculated => return format!("let {results} = {{ {steps} {values} }};"),
            Guard::AnyLane => self.mask(),
            Guard::AnyActiveLane => Some(self.active(m)),
        };
        let condition = self.vector_as(inst.args[0], m);
        let taken = match (around, arm.holds) {
            (Some(around), true) => format!("and_{m}({around}, {condition})"),
            (Some(around), false) => format!("and_not_{m}({around}, {condition})"),
            (None, true) => condition,
            (None, false) => format!("not_{m}({condition})"),
        };
        format!(
            "let {mask} = {taken};
            let {results} = if any_{m}({mask}) {{ {steps} {values} }} else {{ {skipped} }};"
        )
    }

    /// A loop of `count` iterations, whose `body` must advance the index. If the loop `diverges`, the body
    /// gets the mask of the lanes that are still in it.
    pub(super) fn counted_loop(
        self,
        [index, count]: [Value; 2],
        diverges: bool,
        body: impl FnOnce(Self, Option<&str>) -> String,
    ) -> String {
        let (index, m, (inner, mask)) = (self.name(index), self.control(), self.masked());
        let active = self.active(m);
        let head = match self.varies(count) || self.bits(count) == Some(u64::MAX) {
            true => "loop".to_owned(),
            false => format!("while {index} < {}", self.name(count)),
        };
        if !diverges {
            let exit = format!("if any_{m}(failed) && !any_{m}({active}) {{ break; }}");
            let (exit, body) = (if self.can_fail { &exit } else { "" }, body(self, None));
            return format!("let mut {index} = 0u64; {head} {{ {exit} {body} }}");
        }
        let unfinished = format!("lt_u64(splat_u64({index}), {})", self.vector(count));
        let narrow = format!(
            "{mask} = and_{m}({mask}, {});",
            convert(&unfinished, "m64", m)
        );
        let narrow = if self.varies(count) { &narrow } else { "" };
        let (running, body) = (inner.active(m), body(inner, Some(&mask)));
        format!(
            "let mut {index} = 0u64; let mut {mask} = {active};
            {head} {{ {narrow} if !any_{m}({running}) {{ break; }} {body} }}"
        )
    }

    /// A scalar loop of `count` iterations that skips idle blocks. The `body` must advance the index.
    fn blocks(self, [index, count]: [Value; 2], test: &IdleTest<'_>, body: &str) -> String {
        let (n, index, count) = (index.0, self.name(index), self.name(count));
        let (invariant, each) = (self.steps(&test.invariant), self.steps(&test.each));
        let is_busy = format!(
            "{}{}",
            if test.idle { "!" } else { "" },
            self.name(test.condition)
        );
        let (block, first, shortest) = (test.block, test.first_stretch, test.shortest_skip);
        let counts = super::each(&test.counters, |counter| {
            format!("{0} = {0}.wrapping_add({block});", self.name(*counter))
        });
        format!(
            "let mut {index} = 0u64; let mut stretch = {first}u64;
            'blocks{n}: loop {{
                let stretch_end = {index} + ({count} - {index}).min(stretch);
                while {index} < stretch_end {{ {body} }}
                if {index} == {count} {{ break 'blocks{n}; }}
                {invariant}
                while {count} - {index} >= {block} {{
                    let mut is_busy = false;
                    for lane in 0..{block}u64 {{ let {index} = {index} + lane; {each} is_busy |= {is_busy}; }}
                    if is_busy {{ break; }}
                    {index} += {block}; {counts}
                }}
                stretch = if {index} - stretch_end < {shortest} {{ stretch.saturating_mul(2) }} else {{ {block} }};
            }}"
        )
    }

    pub(super) fn serial_loop(
        self,
        inst: &Inst,
        serial: &SerialLoop,
        test: Option<&IdleTest<'_>>,
        body: &[Step<'_>],
    ) -> String {
        let m = self.control();
        let state = self.names(&serial.state);
        let index = self.name(serial.index);
        let count = inst.trip_count();
        let again = serial.goes_on();
        let next = serial.next_state();
        let diverges = self.version.uniformity.diverges(serial, count);
        let leave = test.map_or("break;".to_owned(), |_| {
            format!("break 'blocks{};", serial.index.0)
        });
        let iteration = |inner: Self, mask: Option<&str>| {
            let next = tuple(zip(next, &serial.state), |(value, &state)| match mask {
                Some(mask) => self.blend(mask, state, &self.like(*value, state), &self.name(state)),
                None => self.like(*value, state),
            });
            let (test, exit) = match mask {
                Some(mask) => (
                    self.vector_as(again, m),
                    format!("{mask} = and_{m}({mask}, again);"),
                ),
                None => (self.name(again), format!("if !again {{ {leave} }}")),
            };
            let exit = if self.bits(again) == Some(1) {
                ""
            } else {
                &exit
            };
            let steps = inner.steps(body);
            format!(
                "{steps} let again = {test}; {state} = {next}; {index} = {index}.wrapping_add(1); {exit}"
            )
        };
        let iterations = match test {
            Some(test) => self.blocks([serial.index, count], test, &iteration(self, None)),
            None => self.counted_loop([serial.index, count], diverges, iteration),
        };
        let mutable = tuple(&serial.state, |state| format!("mut {}", self.name(*state)));
        let results = self.names(&inst.results);
        let first = self.yields(inst.initial_state(), &serial.state);
        format!("let {results} = {{ let {mutable} = {first}; {iterations} {state} }};")
    }
}
