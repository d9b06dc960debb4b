//! A decoded kernel. An instruction acts on any set of a warp's lanes at once.

use super::meeting::Meeting;
use super::memory::{Access, Layout};

pub(crate) type Register = usize;
pub(crate) type Label = usize;
/// One register of every thread in a warp.
pub(crate) type Lanes = [u64; 32];
/// From the old value and two operands to the new value.
pub(crate) type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;
type Compute = Box<dyn Fn(&mut [Lanes], u32) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Program {
    pub(crate) name: String,
    pub(crate) max_threads: u64,
    pub(crate) code: Vec<Instruction>,
    /// The PTX of each instruction, for messages.
    pub(crate) sources: Vec<Box<str>>,
    pub(crate) labels: Vec<usize>,
    pub(crate) start: Label,
    pub(crate) registers: usize,
    pub(crate) constants: Vec<(Register, u64)>,
    pub(crate) specials: Vec<(Register, Special)>,
    pub(crate) parameters: Layout,
    pub(crate) shared: Layout,
    pub(crate) local: Layout,
}

pub(crate) struct Instruction {
    /// A predicate, and the value for which the instruction runs.
    pub(crate) guard: Option<(Register, bool)>,
    pub(crate) op: Op,
    pub(crate) source: usize,
}

pub(crate) enum Op {
    Compute(Compute),
    Load(Access, Vec<Register>),
    Store(Access, Vec<Register>),
    Atomic {
        access: Access,
        old: Register,
        operands: [Register; 2],
        update: Update,
    },
    /// Copies an argument or a result between frames.
    Pass {
        to: u64,
        from: u64,
        size: usize,
    },
    ActiveMask(Register),
    Branch(Label),
    Switch(Register, Vec<Label>),
    /// Jumps to the label in a register.
    Return(Register),
    Meet(Box<Meeting>),
    Exit,
    Trap,
}

#[derive(Clone, Copy)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    DynamicShared,
}

impl Special {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (name, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&letter| letter == axis);
        match name {
            "%tid" => axis.map(Self::Thread),
            "%ntid" => axis.map(Self::BlockSize),
            "%ctaid" => axis.map(Self::Block),
            "%nctaid" => axis.map(Self::GridSize),
            "%laneid" => Some(Self::Lane),
            "%dynamic_smem_size" => Some(Self::DynamicShared),
            _ => None,
        }
    }
}

/// The lanes in a mask, from the first or from the last.
pub(crate) fn lanes(mut mask: u32, reverse: bool) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let lane = if reverse {
                mask.ilog2()
            } else {
                mask.trailing_zeros()
            };
            mask ^= 1 << lane;
            lane as usize & 31
        })
    })
}

pub(crate) fn lanewise<const N: usize>(
    to: Register,
    from: [Register; N],
    f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Op {
    Op::Compute(Box::new(move |registers, mask| {
        if mask == u32::MAX {
            let sources = from.map(|register| &registers[register]);
            let mut results = [0; 32];
            for (lane, result) in results.iter_mut().enumerate() {
                *result = f(sources.map(|source| source[lane]));
            }
            registers[to] = results;
        } else {
            for lane in lanes(mask, false) {
                registers[to][lane] = f(from.map(|register| registers[register][lane]));
            }
        }
    }))
}
