//! A schedule as text, for dumps. `%n` is a value of the final IR.

use std::fmt;

use super::plan::{InteriorPlan, Iterations, Nest, Schedule, StageKind, Step, Unrolling};
use crate::ir::Value;

impl fmt::Display for Schedule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "work: {:?} times [1, len, len^2]", self.work)?;
        for body in &self.bodies {
            let (lanes, widths) = (body.vectorization, body.widths);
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
    fn operands(&self, operands: &[usize]) -> String {
        let name = |operand: &usize| &*self.program.signature.operands[*operand].name;
        Vec::from_iter(operands.iter().map(name)).join(", ")
    }

    fn hoisted(&self, group: usize) -> String {
        let operands = self.operands(&self.hoisted[group].operands);
        format!("hoisted while broadcast: {operands}")
    }

    fn nest(&self, nest: &Nest<'_>) -> String {
        match nest {
            Nest::Single(steps) => self.steps(steps),
            Nest::Groups(groups) => String::from_iter(groups.stages.iter().map(|stage| {
                let head = match stage.kind {
                    StageKind::Once => "for each vector of a group".into(),
                    StageKind::Parallel(_, parallel, _) => {
                        format!("parallel loop %{}, around a group", parallel.index.0)
                    }
                    StageKind::Serial(_, serial) => {
                        format!("serial loop %{}, in strips around a group", serial.index.0)
                    }
                };
                let head = format!("{head}, giving [{}]", values(&stage.live_out));
                nested(&head, &self.steps(&stage.steps))
            })),
            Nest::Plain(steps) => nested("a plain loop, for narrow lanes", &self.steps(steps)),
            Nest::Elements(steps, interior) => {
                let vectors = interior.iter().map(|plan| self.interior(plan));
                nested("one element at a time", &self.steps(steps)) + &String::from_iter(vectors)
            }
            Nest::Fission(_, _, phases) => String::from_iter(phases.iter().map(|phase| {
                let hoisted = phase.group.map(|group| self.hoisted(group));
                let head = hoisted.map_or("phase".into(), |text| format!("phase, {text}"));
                nested(&head, &self.steps(&phase.steps))
            })),
            Nest::Rows(segments, _) => String::from_iter(segments.iter().map(|segment| {
                let head = format!("segment, giving [{}]", values(&segment.live_out));
                nested(&head, &self.steps(&segment.steps))
            })),
        }
    }

    fn interior(&self, plan: &InteriorPlan<'_>) -> String {
        let needs = [
            ("broadcast", &plan.broadcast),
            ("dense", &plan.dense),
            ("within 32-bit offsets", &plan.near),
        ];
        let needs = needs
            .into_iter()
            .filter(|(_, operands)| !operands.is_empty());
        let needs =
            needs.map(|(what, operands)| format!(", while {what}: {}", self.operands(operands)));
        let writes = plan.deferred.iter().map(|write| {
            let operand = self.operands(&[write.access.operand]);
            format!("after each batch, write {operand}: {:?}\n", write.places)
        });
        let head = format!("the interior in vectors{}", String::from_iter(needs));
        nested(
            &head,
            &(self.steps(&plan.steps) + &String::from_iter(writes)),
        )
    }

    fn steps(&self, steps: &[Step<'_>]) -> String {
        let is_plain = |step: &Step| matches!(step, Step::Let(_) | Step::Assign(_));
        let runs = steps.chunk_by(|a, b| is_plain(a) && is_plain(b));
        runs.map(|run| self.step(&run[0], run.len())).collect()
    }

    /// One step, or the first of `count` plain instructions.
    fn step(&self, step: &Step<'_>, count: usize) -> String {
        let line = match step {
            Step::Branch(inst, arms) | Step::MaskedBranch(inst, arms) => {
                return String::from_iter(arms.iter().map(|arm| {
                    let mut head = format!("if {} is {}", values(&inst.args), arm.holds);
                    if matches!(step, Step::MaskedBranch(..)) {
                        head += &format!(", masked, {:?}", arm.guard);
                    }
                    nested(&head, &self.steps(&arm.steps))
                }));
            }
            Step::SerialLoop(_, serial, test, body) => {
                let mut head = format!("serial loop %{}", serial.index.0);
                if let Some(test) = test {
                    head += &format!(
                        ", skipping blocks where %{} is {}",
                        test.condition.0, test.idle
                    );
                }
                return nested(&head, &self.steps(body));
            }
            Step::ParallelLoop(_, parallel, iterations, body) => {
                let (index, how) = (parallel.index.0, self.iterations(iterations));
                return nested(&format!("parallel loop %{index}, {how}"), &self.steps(body));
            }
            Step::Hoisted(group, body) => return nested(&self.hoisted(*group), &self.steps(body)),
            Step::Let(_) | Step::Assign(_) => format!("instructions: {count}"),
            Step::Group(group) => match &group.windows {
                Some(windows) => format!(
                    "transpose words {:?}, and take scalars {:?} by lane",
                    windows.words, windows.by_lane
                ),
                None => format!("shuffle {} scalars for each lane", group.slots.len()),
            },
            Step::Declare(values) => format!("declare {} values", values.len()),
            Step::Prefetch(inputs) => format!("prefetch {}", self.operands(inputs)),
            Step::PrefetchBatch(operand) => format!("prefetch {}", self.operands(&[*operand])),
            Step::DelayStore(to, _) => format!("delay a store to {}", self.operands(&[to.operand])),
            Step::FlushStores(_) => "flush the delayed stores".into(),
            Step::Spill(buffer) => format!("spill %{} to slot {}", buffer.value.0, buffer.slot),
            Step::Reload(buffer) => format!("reload %{}", buffer.value.0),
        };
        line + "\n"
    }

    fn iterations(&self, iterations: &Iterations) -> String {
        let vector = match iterations {
            Iterations::InOrder => return "in order".into(),
            Iterations::Threaded(_) => return "on threads".into(),
            Iterations::Scalar(_) => return "without lanes".into(),
            Iterations::Vectorized(vector) => vector,
        };
        let mut text = String::from("on lanes");
        text += match vector.unrolling {
            Unrolling::None => "",
            Unrolling::Whole => ", unrolled",
            Unrolling::ByPart => ", a part of the totals at a time",
        };
        if let Some(row) = vector.aligned_to {
            text += &format!(", aligned to {}", self.operands(&[row.operand]));
        }
        if !vector.prefetched.is_empty() {
            text += &format!(", prefetching {}", self.operands(&vector.prefetched));
        }
        text
    }
}
