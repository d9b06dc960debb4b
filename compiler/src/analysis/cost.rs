//! Estimates of the time, code size and registers that instructions take. Those who ask hold the thresholds.

use super::uniformity::Uniformity;
use crate::ir::{Block, Function, Inst, InstKind, Op, Scalar, Value};

/// The iterations assumed of a loop whose length depends on data.
const TYPICAL_TRIPS: u32 = 16;
/// The instructions assumed of a math function that is not yet inlined, and of a loop beyond its body.
const CALL_SIZE: usize = 32;
const LOOP_SIZE: usize = 128;

/// A time, in additions of 32-bit numbers, as a polynomial in the length of a row: the constant term first.
pub(crate) type Work = [u32; 3];

/// Estimates the [`Work`] of parts of one function.
pub(crate) struct WorkModel<'f> {
    function: &'f Function,
    literals: Vec<Option<u64>>,
    /// Whether a loop of unknown length is taken to run along a row.
    has_rows: bool,
}

impl<'f> WorkModel<'f> {
    pub(crate) fn new(function: &'f Function, has_rows: bool) -> Self {
        Self {
            function,
            literals: function.literals(),
            has_rows,
        }
    }

    pub(crate) fn of<'i>(&self, insts: impl IntoIterator<Item = &'i Inst>) -> Work {
        let mut work = [0; 3];
        for inst in insts {
            self.add(inst, 0, 1, &mut work);
        }
        work
    }

    /// Adds an instruction that runs `times * len^degree` times.
    fn add(&self, inst: &Inst, degree: usize, times: u32, work: &mut Work) {
        let time = match inst.kind {
            InstKind::Literal(_) | InstKind::SystemValue(_) | InstKind::Constant(_) => 0,
            InstKind::Op(op) => op.cost(),
            InstKind::LoadConst(_) => 16,
            InstKind::Opaque(_) => 256,
            _ => 2,
        };
        let mut values = inst.args.iter().chain(&inst.results);
        let is_double = values.any(|value| self.function.ty(*value) == Scalar::F64);
        let time = (time << u32::from(is_double)).saturating_mul(times);
        work[degree] = work[degree].saturating_add(time);
        let count = || u32::try_from(self.literals[inst.trip_count().index()]?).ok();
        let (degree, times) = match inst.kind {
            InstKind::SerialLoop(_) | InstKind::ParallelLoop(_) => match count() {
                None if self.has_rows => ((degree + 1).min(2), times),
                count => (degree, times.saturating_mul(count.unwrap_or(TYPICAL_TRIPS))),
            },
            _ => (degree, times),
        };
        for nested in inst.blocks().flat_map(|block| &block.insts) {
            self.add(nested, degree, times, work);
        }
    }
}

/// The time of a block, in additions, if it is plain arithmetic that may run whether or not it is needed.
pub(crate) fn speculation_time(block: &Block) -> Option<u32> {
    let time = |inst: &Inst| match inst.kind {
        InstKind::Op(op) => Some(op.cost()),
        InstKind::LiteralTable(_) => Some(2),
        _ => None,
    };
    block.insts.iter().map(time).sum()
}

/// The instructions that a block will have, once its calls are inlined.
pub(crate) fn inlined_size(block: &Block) -> usize {
    let is_math = |name: &str| name.ends_with("_f32") || name.ends_with("_f64");
    let size = |inst: &Inst| match &inst.kind {
        InstKind::Literal(_) | InstKind::Assume => 0,
        InstKind::Call(call) if is_math(&call.name) => CALL_SIZE,
        InstKind::SerialLoop(_) | InstKind::ParallelLoop(_) => LOOP_SIZE,
        _ => 1,
    };
    block.flatten().into_iter().map(size).sum()
}

/// The machine instructions, and their latency in cycles, for one register on AVX2.
pub(crate) fn size_and_latency(function: &Function, inst: &Inst) -> (u32, u32) {
    let is_float = |value: &Value| function.ty(*value).is_float();
    match &inst.kind {
        InstKind::Literal(_) => (0, 0),
        InstKind::Op(op) => match op {
            Op::ToBits | Op::FromBits => (0, 0),
            Op::Div | Op::ModerateDiv | Op::Rem => (op.cost() / 2, 12),
            Op::Sqrt => (op.cost() / 2, 16),
            Op::Scale | Op::Exponent | Op::Mantissa => (7, 9),
            Op::Copysign => (3, 2),
            Op::MulAdd | Op::MulHi | Op::Cast => (op.cost(), 4),
            Op::Neg | Op::Abs | Op::Select => (1, 1),
            _ if inst.results.iter().any(is_float) || *op == Op::Mul => (op.cost(), 3),
            _ => (op.cost(), 1),
        },
        // A branch that calls the library is for rare arguments, so its arms do not count.
        InstKind::If(arms) if !inst.contains(&|inst| matches!(inst.kind, InstKind::Call(_))) => {
            let nested = arms.iter().flat_map(|arm| &arm.insts);
            let (size, latency) = nested
                .map(|inst| size_and_latency(function, inst))
                .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
            (2 + size / 2, 2 + latency / 4)
        }
        _ => (4, 8),
    }
}

/// The instructions in a block, for deciding how many lanes a GPU thread takes. A serial loop counts
/// for several iterations, since its copies for each lane cannot be interleaved.
pub(crate) fn code_size(block: &Block) -> usize {
    let of = |inst: &Inst| match &inst.kind {
        InstKind::Literal(_) | InstKind::SystemValue(_) => 0,
        InstKind::SerialLoop(serial) => {
            code_size(&serial.body).saturating_mul(TYPICAL_TRIPS as usize)
        }
        _ => inst.blocks().map(code_size).fold(1, usize::saturating_add),
    };
    block.insts.iter().map(of).fold(0, usize::saturating_add)
}

/// The registers that a vector of this value takes, where one of 32-bit lanes takes one.
pub(crate) fn registers(function: &Function, value: Value) -> u32 {
    function.ty(value).bits().div_ceil(32)
}

/// The most vector registers that hold numbers at once. Masks do not count.
pub(crate) fn register_pressure(function: &Function, uniformity: &Uniformity) -> i32 {
    let insts = function.body.flatten();
    let mut live_ranges = vec![(usize::MAX, 0); function.values.len()];
    for (at, inst) in insts.iter().enumerate() {
        let end = at + inst.blocks().map(Block::size).sum::<usize>();
        for result in &inst.results {
            live_ranges[result.index()].0 = end;
        }
        let args = inst.args.iter().map(|arg| (arg, at));
        let yields = inst.blocks().flat_map(|block| &block.yields);
        for (value, used_at) in args.chain(yields.map(|value| (value, end))) {
            live_ranges[value.index()].1 = used_at;
        }
    }
    let mut changes = vec![0; insts.len()];
    for (value, (start, end)) in (0..).map(Value).zip(live_ranges) {
        if start < end && uniformity.varies(value) && function.ty(value) != Scalar::Bool {
            changes[start] += registers(function, value) as i32;
            changes[end] -= registers(function, value) as i32;
        }
    }
    let track = |(live, most): (i32, i32), change: i32| (live + change, most.max(live + change));
    changes.into_iter().fold((0, 0), track).1
}
