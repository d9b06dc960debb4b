//! A schedule as plain data: a tree of steps that mirrors the IR, with every decision made.

use std::ops::Range;

use crate::analysis::cost::Work;
use crate::analysis::uniformity::{Uniformity, Vectorization};
use crate::ir::{Access, Function, Inst, ParallelLoop, Program, SerialLoop, Value};

/// How one program runs on a CPU.
pub(crate) struct Schedule<'p> {
    pub(crate) program: &'p Program,
    /// The body vectorised across elements or rows and, for a row kernel, the one vectorised along a row.
    /// The runtime picks one for each call. A row kernel lacks the first where that would never be faster.
    pub(crate) bodies: Vec<BodyPlan<'p>>,
    /// The work for one element or row.
    pub(crate) work: Work,
    pub(crate) hoisted: Vec<HoistedGroup>,
    /// For each named constant, whether a look-up in it is a permutation of registers, and not a gather.
    pub(crate) register_tables: Vec<bool>,
    /// For each operand, whether a frame may ask for its values to be added to what memory holds.
    pub(crate) can_add: Vec<bool>,
    /// One for each operand.
    pub(crate) layouts: Vec<Layout>,
    /// Whether a body without lanes across elements has a copy for arrays in place whose last stride is dense.
    pub(crate) has_dense_copy: bool,
    /// Whether scalar code widens each `f16` by itself, since there are too few for rustc to make a vector of.
    pub(crate) widens_singly: bool,
    /// How many elements each round of a scalar loop takes.
    pub(crate) unroll: usize,
}

/// How an operand lies in memory when a body runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// So that the lanes of each component are adjacent. The runtime copies it to a tile if need be.
    Tiled,
    /// With the components of an element adjacent, and the elements at any step.
    Interleaved,
    /// As the caller has it.
    InPlace,
    /// Nowhere: the frame has the first element's coordinates.
    Index,
    /// In the body's own memory, with the lanes of each entry adjacent.
    Local,
}

/// Costly work that depends on only some inputs, and is not repeated while those are broadcast.
pub(crate) struct HoistedGroup {
    pub(crate) operands: Vec<usize>,
    /// The values that the rest of the body uses.
    pub(crate) results: Vec<Value>,
}

/// One function of generated code, which is compiled for each SIMD level.
pub(crate) struct BodyPlan<'p> {
    /// Which of the runtime's bodies it is.
    pub(crate) vectorization: Vectorization,
    pub(crate) version: Version<'p>,
    /// The registers in a vector on AVX-512, on AVX2 and on the baseline: the interleave factor.
    pub(crate) widths: [u32; 3],
    pub(crate) nest: Nest<'p>,
    /// The indices of the serial loops that test blocks of items until they find one, and then end.
    pub(crate) searches: Vec<Value>,
    /// What AVX2 runs instead, where its few and narrow registers call for other loops.
    pub(crate) on_avx2: Option<Nest<'p>>,
}

/// A function of the IR, and how its values are held.
pub(crate) struct Version<'p> {
    pub(crate) function: &'p Function,
    pub(crate) definitions: Vec<Option<&'p Inst>>,
    pub(crate) uniformity: Uniformity,
    pub(crate) masks: Masks,
}

/// How the [`Interior`](crate::ir::Interior) of a line runs, and what that needs of the frame.
pub(crate) struct InteriorPlan<'p> {
    pub(crate) bounds: Version<'p>,
    pub(crate) bounds_steps: Vec<Step<'p>>,
    pub(crate) version: Version<'p>,
    pub(crate) steps: Vec<Step<'p>>,
    /// The operands that must be the same for every element.
    pub(crate) broadcast: Vec<usize>,
    /// The operands that must be dense along their last core dimension.
    pub(crate) dense: Vec<usize>,
    /// The operands whose offsets must fit 32 bits.
    pub(crate) near: Vec<usize>,
    /// The writes to shared outputs, in the order in which they take effect.
    pub(crate) deferred: Vec<Deferred<'p>>,
    /// What the number of elements that go in vectors is a multiple of, on every SIMD level.
    pub(crate) multiple: usize,
    /// The output whose stores are aligned in a long line, if vectors may overlap.
    pub(crate) aligned_to: Option<Access>,
    /// If the last vector may overlap the one before: the inputs and outputs that must then differ.
    pub(crate) overlaps: Option<Vec<[usize; 2]>>,
}

/// A write to a shared output, which waits until a batch of elements is done.
pub(crate) struct Deferred<'p> {
    pub(crate) inst: &'p Inst,
    pub(crate) access: Access,
    pub(crate) places: Places,
    /// Whether it stands outside every branch.
    pub(crate) always_runs: bool,
}

/// Where the elements of a batch write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Places {
    /// All to one place, so their terms are combined first.
    One,
    /// Each a fixed distance beyond the last.
    Line,
    /// Anywhere, so they write one after another.
    Scattered,
}

/// Loads or stores of adjacent scalars, which are made as one.
pub(crate) struct Group<'p> {
    /// The access to each scalar of a lane, if there is one.
    pub(crate) slots: Vec<Option<&'p Inst>>,
    /// The loads of a scalar that is loaded already, each after that first load.
    pub(crate) repeats: Vec<[&'p Inst; 2]>,
    /// The access in whose place they all happen: the first load, or the last store.
    pub(crate) anchor: &'p Inst,
    /// `None` if the lanes' scalars fill dense vectors.
    pub(crate) windows: Option<Windows>,
}

/// How each lane reaches its scalars of a group.
pub(crate) struct Windows {
    /// Runs of 1, 2 or 4 words of 32 bits, each of which takes one access.
    pub(crate) words: Vec<Range<usize>>,
    /// The slots that take an access of their own.
    pub(crate) by_lane: Vec<usize>,
}

/// The bits in a lane of each mask: 32 or 64.
pub(crate) struct Masks {
    /// That of the masks of control flow.
    pub(crate) control: u32,
    /// That of each value, if it is a `bool`.
    pub(crate) of_values: Vec<u32>,
}

/// The loops over a frame's elements or rows.
pub(crate) enum Nest<'p> {
    /// One loop, which takes a vector of elements or rows at a time.
    Single(Vec<Step<'p>>),
    /// Several loops over each group of vectors of rows, some of them inside the body's own loops.
    Groups(RowGroups<'p>),
    /// One loop of scalar code, which leaves the interior of the line, if it has one, to vectors.
    Elements(Vec<Step<'p>>, Option<Box<InteriorPlan<'p>>>),
    /// One loop of scalar code, in the form that rustc vectorises.
    Plain(Vec<Step<'p>>),
    /// Work that is the same for all elements, and then several loops over each batch of elements.
    Fission(Vec<Step<'p>>, Vec<Buffer>, Vec<Phase<'p>>),
    /// Several loops over each group of rows, which take one row at a time; and the operands whose next rows
    /// they may prefetch.
    Rows(Vec<Segment<'p>>, Vec<usize>),
}

/// A body whose loops are interchanged with the loop over a group of vectors.
pub(crate) struct RowGroups<'p> {
    /// The work that is the same for every row.
    pub(crate) invariant: Vec<Step<'p>>,
    pub(crate) stages: Vec<Stage<'p>>,
}

/// A part of a body that all the vectors of a group finish before any starts the next.
pub(crate) struct Stage<'p> {
    pub(crate) kind: StageKind<'p>,
    pub(crate) steps: Vec<Step<'p>>,
    /// The values that it takes from earlier stages.
    pub(crate) live_in: Vec<Value>,
    /// The values that it keeps for later ones. Of a loop, those are all its results.
    pub(crate) live_out: Vec<Value>,
}

/// How often the steps of a stage run.
pub(crate) enum StageKind<'p> {
    Once,
    /// They are this loop's body, and take this work.
    Parallel(&'p Inst, &'p ParallelLoop, Work),
    /// They are this loop's body.
    Serial(&'p Inst, &'p SerialLoop),
}

impl Stage<'_> {
    pub(crate) fn loop_index(&self) -> Option<Value> {
        match self.kind {
            StageKind::Once => None,
            StageKind::Parallel(inst, ..) | StageKind::Serial(inst, _) => inst.loop_index(),
        }
    }
}

/// One of the loops that fission makes.
pub(crate) struct Phase<'p> {
    /// The hoisted group that all its work is part of.
    pub(crate) group: Option<usize>,
    pub(crate) steps: Vec<Step<'p>>,
}

/// Where a value waits for a later phase.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub(crate) value: Value,
    /// Its place on the stack, which values share if they do not live at once.
    pub(crate) slot: usize,
    /// If the value is a result of a hoisted group: that group, and which result.
    pub(crate) hoisted: Option<(usize, usize)>,
}

/// A part of a body that each row of a group runs before any runs the next.
pub(crate) struct Segment<'p> {
    pub(crate) steps: Vec<Step<'p>>,
    /// The values that later segments use.
    pub(crate) live_out: Vec<Value>,
}

pub(crate) enum Step<'p> {
    /// An instruction without blocks.
    Let(&'p Inst),
    /// Declares the variables of a very long block all at once.
    Declare(Vec<Value>),
    /// An instruction without blocks, whose results are declared already.
    Assign(&'p Inst),
    Group(Group<'p>),
    /// A branch on a uniform condition.
    Branch(&'p Inst, [Arm<'p>; 2]),
    /// A branch on a varying condition. The arms run in this order, each on its own lanes.
    MaskedBranch(&'p Inst, [Arm<'p>; 2]),
    SerialLoop(
        &'p Inst,
        &'p SerialLoop,
        Option<IdleTest<'p>>,
        Vec<Step<'p>>,
    ),
    ParallelLoop(&'p Inst, &'p ParallelLoop, Iterations, Vec<Step<'p>>),
    /// The work of the hoisted group with this number, which is skipped while its results are known.
    Hoisted(usize, Vec<Step<'p>>),
    /// Prefetches these operands, if the frame has distances for them.
    Prefetch(Vec<usize>),
    /// Prefetches this operand's next batch.
    PrefetchBatch(usize),
    /// A store whose value is held in a register until the next iteration.
    DelayStore(Access, Value),
    /// Stores the values that the last iteration held.
    FlushStores(Vec<Access>),
    Spill(Buffer),
    Reload(Buffer),
}

/// How a scalar loop finds the blocks of iterations that it may skip.
pub(crate) struct IdleTest<'p> {
    /// The part of the test that is the same for a whole run of idle iterations.
    pub(crate) invariant: Vec<Step<'p>>,
    /// The part for each iteration, which ends with the `condition`.
    pub(crate) each: Vec<Step<'p>>,
    pub(crate) condition: Value,
    /// The condition's value in an idle iteration.
    pub(crate) idle: bool,
    /// The iterations in a block.
    pub(crate) block: u64,
    /// The iterations before the first test.
    pub(crate) first_stretch: u64,
    /// After a shorter skip, the stretch until the next test doubles.
    pub(crate) shortest_skip: u64,
    /// The parts of the state to which an idle iteration adds one.
    pub(crate) counters: Vec<Value>,
}

pub(crate) struct Arm<'p> {
    /// Whether the condition holds in it.
    pub(crate) holds: bool,
    /// This matters only in a masked branch.
    pub(crate) guard: Guard,
    pub(crate) steps: Vec<Step<'p>>,
    pub(crate) yields: &'p [Value],
}

/// When an arm of a masked branch is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    /// Never, since the test would cost more than the arm.
    Speculated,
    /// If no lane takes it. Lanes that have failed, or have no data, may count: the arm is harmless to them.
    AnyLane,
    /// If no active lane takes it.
    AnyActiveLane,
}

/// How the iterations of a parallel loop run.
pub(crate) enum Iterations {
    /// One after another, since the lanes are rows.
    InOrder,
    /// Shared among threads, since an inner loop has the lanes. Each takes this work.
    Threaded(Work),
    Vectorized(VectorLoop),
    /// As `Vectorized`, and with the same order of sums, but one iteration at a time. Each takes this work.
    Scalar(Work),
}

/// A parallel loop whose iterations are the lanes. Threads share the blocks of a very long one.
pub(crate) struct VectorLoop {
    /// The work of one iteration.
    pub(crate) work: Work,
    /// The row whose stores are aligned, by peeling iterations off the start.
    pub(crate) aligned_to: Option<Access>,
    /// Whether its last vector takes some iterations a second time, rather than leave lanes empty.
    pub(crate) overlaps: bool,
    pub(crate) unrolling: Unrolling,
    /// The tests that a gradient is wanted. The unrolled rounds run only if all hold, and so need no such branch.
    pub(crate) assumed: Vec<Value>,
    /// The operands whose next rows it prefetches.
    pub(crate) prefetched: Vec<usize>,
}

impl VectorLoop {
    /// Whether its totals stay in registers after the unrolled loop too, which is all that a short row runs.
    /// More than two would not fit.
    pub(crate) fn rotates_totals(&self, parallel: &ParallelLoop) -> bool {
        self.unrolling != Unrolling::None && (1..=2).contains(&parallel.reducers.len())
    }
}

/// Whether a vectorised loop first takes whole rounds of 64 iterations, and how.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unrolling {
    None,
    /// Round after round.
    Whole,
    /// The first vector of several rounds, then their second, and so on. Only that vector's running totals then
    /// need registers, and each gets its terms in the same order.
    ByPart,
}
