//! One program, and the decisions about it that its body and its entry points share.

use super::names::ascii;
use super::staging::stage;
use crate::ir::{Block, Inst, InstKind, Kernel, Operand, Program, Role, Scalar, Value};

/// The 64-bit words that a kernel's parameters may have.
const PARAMETER_WORDS: usize = 4096 / 8;
/// The most axes in a `Call` that is a parameter, and the fewest for which it stays one.
pub(super) const MOST_AXES: usize = 34;
const FEWEST_AXES: usize = 10;
/// The axes of a `Call` in device memory: a shape's, and those that the launcher adds.
const SPILLED_AXES: usize = 68;

/// The most instructions in a thread's unrolled lanes. Longer bodies do not wait on memory.
const UNROLLED: usize = 2048;
/// The most registers that hold a thread's elements.
const REGISTERS: usize = 160;

pub(super) struct Unit {
    pub(super) program: Program,
    /// The name of its `struct`, and the start of its entry points' names.
    pub(super) name: String,
    pub(super) variant: usize,
    pub(super) gradient: bool,
    /// Whether its outputs can be combined: it is a gradient, or has `reduce`.
    pub(super) folds: bool,
    /// The outputs that go through a scratch row.
    pub(super) staged: Vec<usize>,
    /// Whether the threads of a group share out each innermost sweep.
    pub(super) shares_rows: bool,
}

impl Unit {
    pub(super) fn all(kernel: &Kernel) -> Vec<Self> {
        let mut units = Vec::new();
        for (position, variant) in kernel.variants.iter().enumerate() {
            let programs = [(&variant.forward, false)].into_iter();
            for (program, gradient) in programs.chain(variant.vjp.iter().map(|vjp| (vjp, true))) {
                let mut program = program.clone();
                let folds = gradient || kernel.reduce;
                let rows = program.signature.kind == crate::ir::KernelKind::Rows;
                let staged = if folds && rows {
                    stage(&mut program)
                } else {
                    Vec::new()
                };
                let body = &program.function.body;
                let shares_rows = body
                    .contains(&|inst| matches!(inst.kind, InstKind::ParallelLoop(_)))
                    && !walks_row(body);
                let types: String = variant.types.iter().map(|ty| format!("_{ty}")).collect();
                let what = if gradient { "vjp" } else { "kernel" };
                let name = format!("{}{types}_{what}{position}", ascii(&kernel.name));
                units.push(Self {
                    program,
                    name,
                    variant: position,
                    gradient,
                    folds,
                    staged,
                    shares_rows,
                });
            }
        }
        units
    }

    pub(super) fn operands(&self) -> &[Operand] {
        &self.program.signature.operands
    }

    pub(super) fn has_rows(&self) -> bool {
        self.program.signature.kind == crate::ir::KernelKind::Rows
    }

    /// Whether an output that the IR has as the bits of an `f16` or `bf16` is held as `f32`.
    pub(super) fn widens(&self, operand: &Operand) -> bool {
        self.folds && operand.role == Role::Out && operand.scalar.is_half()
    }

    /// Each output row that `update` could write over an input, and that input.
    pub(super) fn replaceable(&self) -> impl Iterator<Item = (usize, usize)> {
        let operands = self.operands();
        let with_role = move |role| {
            (0..operands.len()).filter(move |&position| operands[position].role == role)
        };
        with_role(Role::Out)
            .zip(with_role(Role::In))
            .filter(move |&(output, input)| {
                let (output, input) = (&operands[output], &operands[input]);
                !self.gradient
                    && !output.core.is_empty()
                    && output.core == input.core
                    && output.components() == input.components()
            })
    }

    /// The position of a core dimension in `Call::words`. The seed comes first.
    pub(super) fn dim_word(&self, dim: usize) -> usize {
        2 + dim
    }

    pub(super) fn constant_word(&self, constant: usize) -> usize {
        self.dim_word(self.program.signature.dims.len()) + constant
    }

    /// The position of an operand's first inner stride. One past the last operand gives the end.
    pub(super) fn stride_word(&self, position: usize) -> usize {
        let strides = |operand: &Operand| {
            operand.core.len() + operand.fixed.len() + usize::from(operand.complex)
        };
        let before: usize = self.operands()[..position].iter().map(strides).sum();
        self.constant_word(self.program.constants.len()) + before
    }

    /// The axes that its `Call` has room for, and whether that is in device memory.
    pub(super) fn axes(&self) -> (usize, bool) {
        let operands = self.operands().len();
        let fixed = 12 + 3 * operands + self.stride_word(operands) + 2 * (5 + operands);
        match PARAMETER_WORDS.saturating_sub(fixed) / (6 + operands) {
            ..FEWEST_AXES => (SPILLED_AXES, true),
            room => (room.min(MOST_AXES), false),
        }
    }

    /// The elements that a thread takes at a time, so that its accesses are of 128 bits.
    pub(super) fn lanes(&self, storage: Scalar) -> usize {
        let along_lanes = |operand: &&Operand| {
            !self.has_rows() || (!operand.core.is_empty() && operand.components() == 1)
        };
        let (mut lanes, mut widest, mut registers) = (1, 1, 0);
        for operand in self.operands().iter().filter(along_lanes) {
            let size = if operand.narrow {
                storage
            } else {
                operand.scalar
            }
            .bits() as usize
                / 8;
            lanes = lanes.max(16 >> (size * operand.components()).trailing_zeros().min(4));
            widest = widest.max(size);
            registers += operand.components() * size.div_ceil(4);
        }
        // Beyond this, the threads of a warp would each use only part of a memory sector at a time.
        lanes = lanes.min(32 / widest);
        let instructions = weight(&self.program.function.body);
        while lanes > 1 && (lanes * instructions > UNROLLED || lanes * registers > REGISTERS) {
            lanes /= 2;
        }
        lanes
    }
}

/// The rough length of the code. A loop counts many times, as its lanes cannot be interleaved.
fn weight(block: &Block) -> usize {
    let of = |inst: &Inst| match &inst.kind {
        InstKind::Literal(_) | InstKind::SystemValue(_) => 0,
        InstKind::SerialLoop(repeat) => weight(&repeat.body).saturating_mul(16).min(UNROLLED),
        _ => 1 + inst.blocks().map(weight).sum::<usize>(),
    };
    block.insts.iter().map(of).sum()
}

/// Whether a loop that must keep its order goes along a row, which all threads would then repeat.
fn walks_row(block: &Block) -> bool {
    let is_sweep = |inst: &Inst| matches!(inst.kind, InstKind::ParallelLoop(_));
    block.insts.iter().any(|inst| match &inst.kind {
        InstKind::ParallelLoop(sweep) if sweep.is_innermost() => false,
        InstKind::SerialLoop(repeat) if !repeat.body.contains(&is_sweep) => {
            // A search, whose places depend on its state and not on its count, takes few steps.
            let mut counted: Vec<Value> = vec![repeat.index];
            let mut walks = false;
            repeat.body.walk(&mut |inst| {
                let follows = inst.args.iter().any(|arg| counted.contains(arg));
                match inst.kind {
                    InstKind::Store(_) => walks = true,
                    InstKind::Load(_) => walks |= follows,
                    _ if follows => counted.extend(&inst.results),
                    _ => {}
                }
            });
            walks
        }
        _ => inst.blocks().any(walks_row),
    })
}
