//! A schedule as text, for dumps. `%n` is a value of the final IR.

use std::fmt;

use super::plan::{Iterations, Nest, Schedule, Step};
use crate::ir::Value;

impl fmt::Display for Schedule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "work: {:?} times [1, len, len^2]", self.work)?;
        for body in &self.bodies {
            let (lanes, widths) = (body.uniformity.vectorization, body.widths);
            let head =
                format!("lanes {lanes:?}, in {widths:?} registers on [AVX-512, AVX2, baseline]");
            f.write_str(&nested(&head, &self.nest(&body.nest)))?;
            if let Some(nest) = &body.on_avx2 {
                f.write_str(&nested("instead, on AVX2", &self.nest(nest)))?;
            }
        }
        Ok(())
    }
}

/// A line, with others indented below it.
fn nested(head: &str, lines: &str) -> String {
    let indented = lines.lines().map(|line| format!("    {line}\n"));
    format!("{head}\n{}", indented.collect::<String>())
}

fn values(values: &[Value]) -> String {
    Vec::from_iter(values.iter().map(|value| format!("%{}", value.0))).join(", ")
}

impl Schedule<'_> {
    fn operands(&self, operands: impl IntoIterator<Item = usize>) -> String {
        let name = |operand: usize| &*self.program.signature.operands[operand].name;
        Vec::from_iter(operands.into_iter().map(name)).join(", ")
    }

    fn hoisted(&self, group: usize) -> String {
        let operands = self.operands(self.hoisted[group].operands.clone());
        format!("hoisted while {operands} are broadcast")
    }

    fn nest(&self, nest: &Nest<'_>) -> String {
        match nest {
            Nest::Single(steps) => self.steps(steps),
            Nest::Fission { phases, .. } => String::from_iter(phases.iter().map(|phase| {
                let hoisted = phase
                    .group
                    .map(|group| format!("phase, {}", self.hoisted(group)));
                nested(
                    hoisted.as_deref().unwrap_or("phase"),
                    &self.steps(&phase.steps),
                )
            })),
            Nest::Rows { segments, .. } => String::from_iter(segments.iter().map(|segment| {
                let head = format!("segment, giving [{}]", values(&segment.live_out));
                nested(&head, &self.steps(&segment.steps))
            })),
        }
    }

    fn steps(&self, steps: &[Step<'_>]) -> String {
        let is_plain =
            |step: &Step| matches!(step, Step::Let(_) | Step::Assign(_) | Step::Declare(_));
        let runs = steps.chunk_by(|a, b| is_plain(a) && is_plain(b));
        runs.map(|run| self.run(run)).collect()
    }

    /// Several plain instructions, or one other step.
    fn run(&self, run: &[Step<'_>]) -> String {
        let (head, body): (String, &[Step<'_>]) = match &run[0] {
            Step::Let(_) | Step::Assign(_) | Step::Declare(_) => {
                (format!("{} instructions", run.len()), &[])
            }
            Step::Branch(inst, arms) | Step::MaskedBranch(inst, arms) => {
                return String::from_iter(arms.iter().map(|arm| {
                    let mut head = format!("if {} is {}", values(&inst.args), arm.holds);
                    if matches!(run[0], Step::MaskedBranch(..)) {
                        head += &format!(", masked, {:?}", arm.guard);
                    }
                    nested(&head, &self.steps(&arm.steps))
                }));
            }
            Step::SerialLoop(_, serial, body) => {
                (format!("serial loop {}", values(&[serial.index])), body)
            }
            Step::ParallelLoop(_, parallel, iterations, body) => {
                let (index, how) = (values(&[parallel.index]), self.iterations(iterations));
                (format!("parallel loop {index}, {how}"), body)
            }
            Step::Hoisted(group, body) => (self.hoisted(*group), body),
            Step::Prefetch(inputs) => (format!("prefetch {}", self.operands(inputs.clone())), &[]),
            Step::PrefetchBatch(operand) => {
                (format!("prefetch {}", self.operands([*operand])), &[])
            }
            Step::DelayStore(to, _) => (
                format!("delay a store to {}", self.operands([to.operand])),
                &[],
            ),
            Step::FlushStores(_) => ("flush the delayed stores".into(), &[]),
            Step::Spill(buffer) => (
                format!("spill %{} to slot {}", buffer.value.0, buffer.slot),
                &[],
            ),
            Step::Reload(buffer) => (format!("reload %{}", buffer.value.0), &[]),
        };
        nested(&head, &self.steps(body))
    }

    fn iterations(&self, iterations: &Iterations) -> String {
        match iterations {
            Iterations::InOrder => "in order".into(),
            Iterations::Threaded(_) => "on threads".into(),
            Iterations::Vectorized(vector) => format!(
                "on lanes{}, aligned to [{}], prefetching [{}]",
                if vector.is_unrolled { ", unrolled" } else { "" },
                self.operands(vector.aligned_to.map(|row| row.operand)),
                self.operands(vector.prefetched.clone()),
            ),
        }
    }
}
