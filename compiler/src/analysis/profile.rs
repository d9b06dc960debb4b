//! Describes a program's loops and writes in terms of what only a call knows: its dimensions and coordinates.
//!
//! The integers that matter, which are trip counts and the indices of shared outputs, become a small program
//! over intervals. The runtime runs it for a whole call to estimate the work, and for each task to learn which
//! tasks write different places.
//!
//! ```text
//! %0 = load index.0                     0: coordinate 0 of `index`
//! %1 = add %0, 1                        1: literal 1
//! %2 = load x %0                        2: add 0, 1
//! combine add gradient %0, %2           3: union 0, 2         `gradient` is written in interval 3
//! combine add gradient %1, %2
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::consecutive::Chains;
use super::cost::WorkModel;
use super::uniformity::{Uniformity, Variation};
use crate::ir::{
    Addressing, Block, Function, Inst, InstKind, Op, Program, Role, Scalar, Signature, SystemValue,
    Value,
};

/// The most steps, beyond which an integer is taken to be unknown. A call runs them for each of its tasks.
const MOST_STEPS: usize = 400;
/// The longest chain of definitions that is followed.
const DEPTH: usize = 48;

/// How an integer's interval follows from those of earlier steps. The runtime has an enum with the same variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum IntervalRule {
    Unknown,
    Literal(u64),
    Dim(usize),
    /// The operand and the component.
    Coordinate(usize, usize),
    /// The value of an input that is one integer for each element or row.
    Input(usize),
    /// The index of a loop with this trip count.
    Below(usize),
    Cast(usize),
    Union(usize, usize),
    Binary(Op, usize, usize),
}

/// How the iterations of a loop run. Those of a whole body are its elements or rows.
pub(crate) enum LoopKind {
    /// With the cause, if that is known.
    Serial(Option<Arc<str>>),
    Vectorized,
    Threaded,
}

/// One loop, or the whole body. Its counts are for one iteration, without the loops inside it.
pub(crate) struct LoopProfile {
    pub(crate) parent: usize,
    /// The step of its trip count. The body has none.
    pub(crate) trips: Option<usize>,
    pub(crate) kind: LoopKind,
    /// Whether the lanes of a loop around it may leave it at different times.
    pub(crate) diverges: bool,
    /// Whether a whole group of vectors of rows goes through it together.
    pub(crate) is_interchanged: bool,
    /// The number of its reductions.
    pub(crate) totals: u32,
    pub(crate) work: u32,
    /// The other accesses for which each lane has an index of its own.
    pub(crate) gathers: u32,
    /// The writes to shared outputs that are made one at a time.
    pub(crate) scatters: u32,
}

pub(crate) struct Profile {
    pub(crate) intervals: Vec<(Scalar, IntervalRule)>,
    /// For the bodies across and along: the body itself, and then each loop, after the one that holds it.
    pub(crate) loops: [Vec<LoopProfile>; 2],
    /// For each shared output and each of its core dimensions, the step that holds every index that is written.
    pub(crate) writes: BTreeMap<(usize, usize), usize>,
    /// Whether some loop's length does not follow from the dimensions and the coordinates.
    pub(crate) depends_on_data: bool,
}

impl Profile {
    /// `bodies` are the functions that the CPU runs across elements or rows, and along a row. In the first,
    /// the loops with the indices `interchanged` are around a group of vectors. In the second, the serial loops
    /// with the indices `searches` take a vector of items at a time.
    pub(crate) fn of(
        program: &Program,
        bodies: [Option<(&Function, &Uniformity)>; 2],
        interchanged: &[Value],
        searches: &[Value],
    ) -> Self {
        let (signature, mut steps) = (&program.signature, Steps::default());
        // The CPU's own functions write the same places, but may leave some to a special case.
        let writes = writes(&mut Integers::new(signature, &program.function, &mut steps));
        let loops = bodies.map(|body| {
            let Some((function, uniformity)) = body else {
                return Vec::new();
            };
            let definitions = function.definitions();
            let mut loops = Loops {
                integers: Integers::new(signature, function, &mut steps),
                work: WorkModel::new(function, false),
                uniformity,
                chains: Chains {
                    function,
                    definitions: &definitions,
                    uniformity,
                },
                interchanged: if uniformity.is_across() {
                    interchanged
                } else {
                    &[]
                },
                searches: if uniformity.is_along() { searches } else { &[] },
                found: Vec::new(),
            };
            let kind = if uniformity.is_across() {
                LoopKind::Vectorized
            } else {
                LoopKind::Serial(None)
            };
            loops.add(0, None, kind, false, &function.body);
            loops.found
        });
        let mut trips = loops.iter().flatten().filter_map(|each| each.trips);
        Self {
            depends_on_data: trips.any(|step| steps.depends_on_data[step]),
            intervals: steps.list,
            loops,
            writes,
        }
    }
}

#[derive(Default)]
struct Steps {
    list: Vec<(Scalar, IntervalRule)>,
    /// For each step, whether it is made from an unknown one.
    depends_on_data: Vec<bool>,
    positions: FxHashMap<(Scalar, IntervalRule), usize>,
}

impl Steps {
    fn add(&mut self, ty: Scalar, rule: IntervalRule) -> usize {
        let rule = match rule {
            IntervalRule::Union(a, b) if a == b => return a,
            _ if self.list.len() >= MOST_STEPS => IntervalRule::Unknown,
            rule => rule,
        };
        *self.positions.entry((ty, rule)).or_insert_with(|| {
            let from = &self.depends_on_data;
            let depends_on_data = match rule {
                // The count of a loop that only its body ends.
                IntervalRule::Unknown
                | IntervalRule::Input(_)
                | IntervalRule::Literal(u64::MAX) => true,
                IntervalRule::Below(a) | IntervalRule::Cast(a) => from[a],
                IntervalRule::Union(a, b) | IntervalRule::Binary(_, a, b) => {
                    [a, b].iter().any(|&step| {
                        from[step] && !matches!(self.list[step].1, IntervalRule::Literal(_))
                    })
                }
                _ => false,
            };
            self.depends_on_data.push(depends_on_data);
            self.list.push((ty, rule));
            self.list.len() - 1
        })
    }
}

/// Gives the integers of one function their steps.
struct Integers<'p, 's> {
    signature: &'p Signature,
    function: &'p Function,
    definitions: Vec<Option<&'p Inst>>,
    /// The trip count of the loop of each loop index.
    counts: FxHashMap<Value, Value>,
    known: FxHashMap<Value, usize>,
    steps: &'s mut Steps,
}

impl<'p, 's> Integers<'p, 's> {
    fn new(signature: &'p Signature, function: &'p Function, steps: &'s mut Steps) -> Self {
        let loops = function.body.flatten().into_iter();
        Self {
            signature,
            function,
            definitions: function.definitions(),
            counts: loops
                .filter_map(|inst| Some((inst.loop_index()?, inst.trip_count())))
                .collect(),
            known: FxHashMap::default(),
            steps,
        }
    }

    fn step(&mut self, value: Value, depth: usize) -> usize {
        if let Some(&step) = self.known.get(&value) {
            return step;
        }
        let rule = (depth < DEPTH)
            .then(|| self.rule(value, depth + 1))
            .flatten();
        let step = (self.steps).add(
            self.function.ty(value),
            rule.unwrap_or(IntervalRule::Unknown),
        );
        self.known.insert(value, step);
        step
    }

    fn rule(&mut self, value: Value, depth: usize) -> Option<IntervalRule> {
        use Op::{Add, And, Cast, Div, Max, Min, Mul, Rem, Select, Shl, Shr, Sub};
        if let Some(&count) = self.counts.get(&value) {
            return Some(IntervalRule::Below(self.step(count, depth)));
        }
        let inst = self.definitions[value.index()]?;
        Some(match (&inst.kind, &inst.args[..]) {
            (InstKind::Literal(bits), _) => IntervalRule::Literal(*bits),
            (InstKind::SystemValue(SystemValue::Dim(dim)), _) => IntervalRule::Dim(*dim),
            (InstKind::Load(access), _)
                if self.signature.operands[access.operand].addressing == Addressing::Index =>
            {
                IntervalRule::Coordinate(access.operand, access.component)
            }
            (InstKind::Load(access), []) => {
                let operand = &self.signature.operands[access.operand];
                let is_one_integer = operand.record.is_none() && operand.fixed.is_empty();
                (operand.role == Role::In && is_one_integer)
                    .then_some(IntervalRule::Input(access.operand))?
            }
            (InstKind::Op(Cast), &[a]) if self.function.ty(a).is_int() => {
                IntervalRule::Cast(self.step(a, depth))
            }
            (InstKind::Op(Select), &[_, a, b]) => {
                IntervalRule::Union(self.step(a, depth), self.step(b, depth))
            }
            (
                InstKind::Op(op @ (Add | Sub | Mul | Div | Rem | Min | Max | And | Shl | Shr)),
                &[a, b],
            ) => IntervalRule::Binary(*op, self.step(a, depth), self.step(b, depth)),
            (InstKind::If(arms), _) => {
                let position = inst.results.iter().position(|result| *result == value)?;
                let [a, b] = arms
                    .each_ref()
                    .map(|arm| self.step(arm.yields[position], depth));
                IntervalRule::Union(a, b)
            }
            _ => return None,
        })
    }
}

fn writes(integers: &mut Integers<'_, '_>) -> BTreeMap<(usize, usize), usize> {
    let mut writes = BTreeMap::new();
    for inst in integers.function.body.flatten() {
        let (InstKind::Store(access) | InstKind::Combine(access, _)) = inst.kind else {
            continue;
        };
        let operand = &integers.signature.operands[access.operand];
        let indices = inst.args[..operand.core.len()]
            .iter()
            .filter(|_| operand.is_shared());
        for (axis, &index) in indices.enumerate() {
            let (step, ty) = (integers.step(index, 0), integers.function.ty(index));
            let all = writes.entry((access.operand, axis)).or_insert(step);
            *all = integers.steps.add(ty, IntervalRule::Union(*all, step));
        }
    }
    writes
}

struct Loops<'p, 's> {
    integers: Integers<'p, 's>,
    work: WorkModel<'p>,
    uniformity: &'p Uniformity,
    chains: Chains<'p>,
    interchanged: &'p [Value],
    searches: &'p [Value],
    found: Vec<LoopProfile>,
}

impl Loops<'_, '_> {
    fn add(
        &mut self,
        parent: usize,
        count: Option<Value>,
        kind: LoopKind,
        diverges: bool,
        body: &Block,
    ) {
        let trips = count.map(|count| self.integers.step(count, 0));
        self.found.push(LoopProfile {
            parent,
            trips,
            kind,
            diverges,
            is_interchanged: false,
            totals: 0,
            work: 0,
            gathers: 0,
            scatters: 0,
        });
        self.block(self.found.len() - 1, body);
    }

    /// Counts a block as part of the loop at `position`. Both arms of a branch count.
    fn block(&mut self, position: usize, block: &Block) {
        for inst in &block.insts {
            let (uniformity, own) = (self.uniformity, self.found.len());
            let is_interchanged = inst
                .loop_index()
                .is_some_and(|it| self.interchanged.contains(&it));
            match &inst.kind {
                InstKind::SerialLoop(serial) if serial.is_fallback => continue,
                InstKind::SerialLoop(serial) => {
                    let count = inst.trip_count();
                    let kind = match self.searches.contains(&serial.index) {
                        true => LoopKind::Vectorized,
                        false => LoopKind::Serial(serial.serial_because.clone()),
                    };
                    self.add(
                        position,
                        Some(count),
                        kind,
                        uniformity.diverges(serial, count),
                        &serial.body,
                    );
                }
                InstKind::ParallelLoop(parallel) => {
                    let kind = match parallel.is_innermost() {
                        _ if is_interchanged => LoopKind::Threaded,
                        _ if !uniformity.is_along() => LoopKind::Serial(None),
                        true => LoopKind::Vectorized,
                        false => LoopKind::Threaded,
                    };
                    let count = inst.trip_count();
                    self.add(
                        position,
                        Some(count),
                        kind,
                        uniformity.varies(count),
                        &parallel.body,
                    );
                    self.found[own].totals = parallel.reducers.len() as u32;
                }
                _ if inst.blocks().len() != 0 => {
                    inst.blocks().for_each(|arm| self.block(position, arm))
                }
                _ => self.instruction(position, inst),
            }
            if is_interchanged {
                self.found[own].is_interchanged = true;
            }
        }
    }

    fn instruction(&mut self, position: usize, inst: &Inst) {
        let counts = &mut self.found[position];
        counts.work = counts.work.saturating_add(self.work.of([inst])[0]);
        let (InstKind::Load(access) | InstKind::Store(access) | InstKind::Combine(access, _)) =
            inst.kind
        else {
            return;
        };
        let operand = &self.integers.signature.operands[access.operand];
        let indices = inst.args[..operand.core.len()].iter();
        let variation = indices.map(|index| self.uniformity.variation(*index)).max();
        let is_nearly_dense = matches!(inst.kind, InstKind::Load(_))
            && !operand.in_place
            && self.chains.of(&inst.args).is_some();
        match variation {
            Some(Variation::Linear(_)) => {}
            Some(Variation::Uniform) if self.uniformity.is_across() => {}
            _ if operand.is_shared() => counts.scatters += 1,
            Some(Variation::Varying) if !is_nearly_dense => counts.gathers += 1,
            _ => {}
        }
    }
}
