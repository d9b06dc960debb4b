//! Float sums of whole rows into a shared output: the list of visits, its sort, and the sums of its
//! segments. `compiler/src/cuda/prelude/segments.cuh` explains them.

use super::grid::{Axes, Lanes, plane};
use super::parameter::layout::{ListWord, Segmented, SortWord};
use super::rows::is_packed;
use super::{BLOCK_THREADS, Domain, Flag, Launch, OperandPlan, Plan, Word};
use crate::abi::{CudaVisits, DType, EntryKind};
use crate::error::Error;
use crate::shape::{List, Usage};

const KEY_BYTES: u64 = 8;
/// A key's top bit is left for empty slots.
const KEY_BITS: u32 = 63;
const MAX_SLOTS: u64 = i32::MAX as u64;
const FAN_IN: u64 = Segmented::FanIn as u64;
const DIGIT_BITS: u32 = Segmented::DigitBits as u32;
/// A block lasts as long as its longest segment, so it should have few.
const MIN_BLOCK_THREADS: u64 = 64;
/// The most keys that one block sorts sooner than several launches do.
const MAX_SORTED_ALONE: u64 = 1024;
/// Each block of a sort reads the counts of all the others.
const MAX_TILES: u64 = 256;
const MIN_TILE_SLOTS: u64 = 512;

/// The visits to one output.
pub(super) struct VisitList {
    /// The output's position among the launch's operands.
    output: usize,
    keys: Word,
    slots: u64,
    columns: u64,
    /// The bits of a key that tell its destination.
    row_bits: u32,
}

impl VisitList {
    fn slot_bits(&self) -> u32 {
        bits_of(self.slots)
    }
}

impl Plan<'_> {
    /// Gives the launches of one pass a list for each output that is a segmented sum, and that gets any terms.
    pub(super) fn allocate_lists(
        &mut self,
        launches: &mut [Launch],
    ) -> Result<Vec<VisitList>, Error> {
        let mut lists = Vec::new();
        for at in 0..launches[0].operands.len() {
            let mut output = launches[0].operands[at].clone();
            if let Some(visits) = output.column.visits.filter(|_| output.is_present()) {
                lists.extend(self.allocate_list(&launches[0].domain, at, &mut output, visits)?);
                (launches.iter_mut()).for_each(|launch| launch.operands[at] = output.clone());
            }
        }
        Ok(lists)
    }

    fn allocate_list(
        &mut self,
        domain: &Domain,
        position: usize,
        output: &mut OperandPlan,
        visits: &CudaVisits,
    ) -> Result<Option<VisitList>, Error> {
        let lengths = visits
            .column_dims
            .iter()
            .map(|&dim| self.bound.dims[dim] as u64);
        let columns = lengths.fold(visits.most_columns, u64::min);
        let slots = self.total_of(visits.slots).unwrap_or(u64::MAX);
        if slots == 0 || columns == 0 {
            return Ok(None);
        }
        let (shift, row_bits) = distinct_bits(domain, output);
        let most = MAX_SLOTS.min((1 << KEY_BITS.saturating_sub(row_bits)) - 1);
        if slots > most {
            let name = self.program.operands[output.column.operand].name;
            let message =
                format!("adding {slots} rows to `{name}` is past the GPU's limit of {most}");
            return Err(self.program.error(Error::Limit, message));
        }
        let keys = self.reserve(slots * KEY_BYTES);
        self.fill(keys, 0xff, slots * KEY_BYTES);
        let captures = self.reserve(slots * 8 * visits.captured as u64);
        output.words[ListWord::VisitKeys as usize] = keys;
        output.words[ListWord::Captures as usize] = captures;
        output.words[ListWord::VisitSlots as usize] = slots.into();
        output.words[ListWord::RowShift as usize] = u64::from(shift).into();
        output.words[ListWord::RowColumns as usize] = columns.into();
        Ok(Some(VisitList {
            output: position,
            keys,
            slots,
            columns,
            row_bits,
        }))
    }

    /// Appends the launches that sort a list which `lister` has filled, and that sum its segments.
    pub(super) fn sum_segments(&mut self, lister: &Launch, list: &VisitList) -> Result<(), Error> {
        let sorted = self.sort(list, &lister.operands[list.output])?;
        let entry = self.entry(EntryKind::Segments, self.entries[lister.entry].storage);
        let position = entry.expect("each entry that lists visits has one that sums them");
        let lanes = u64::from(self.entries[position].lanes);
        let each = lanes * self.entries[position].batch as u64;
        let width = (list.columns.div_ceil(each).next_power_of_two()).min(BLOCK_THREADS);
        let threads = width.max(MIN_BLOCK_THREADS);
        let layers = list.columns.div_ceil(width * each);

        let mut operands = lister.operands.clone();
        let has_vectors = list.columns.is_multiple_of(lanes);
        for row in &mut operands {
            row.flags &= !(Flag::Packed as u32);
            if has_vectors && is_packed(row, lanes) {
                row.set(Flag::Packed);
            }
            row.outer = List::from_slice(&[0, 0]);
        }
        let output = &mut operands[list.output];
        output.words[ListWord::VisitKeys as usize] = sorted;
        if !matches!(output.usage, Usage::Shared { clears: true, .. }) {
            output.set(Flag::Accumulates);
        }
        // A partial sum has room for every thread's columns.
        let scalars = plane(layers).iter().product::<u64>() * width * each;
        let bytes = scalars.saturating_mul(output.dtype.widened().size() as u64);
        let partials = if list.slots > FAN_IN {
            list.slots.div_ceil(FAN_IN)
        } else {
            0
        };
        let exchange = self.reserve(bytes.saturating_mul(partials));

        let levels = std::iter::successors(Some(FAN_IN), |length| Some(length * FAN_IN));
        for length in levels.take_while(|&length| length < list.slots).chain([1]) {
            let launch = self.linear_launch(position, list.slots.div_ceil(length), width)?;
            self.launches.push(Launch {
                blocks: launch.tasks().div_ceil(threads / width),
                threads,
                layers,
                lanes: Lanes {
                    count: 1,
                    span: if has_vectors { 1 } else { width },
                },
                terms_per_step: length,
                phase: list.output as u8,
                exchange,
                operands: operands.clone(),
                ..launch
            });
        }
        Ok(())
    }

    /// Appends the launches that sort the keys by destination, and returns where they then are.
    fn sort(&mut self, list: &VisitList, output: &OperandPlan) -> Result<Word, Error> {
        let entry = self.entry(EntryKind::Sort, Some(DType::U64));
        let entry = entry.expect("a kernel that lists visits can sort them");
        let tile = match list.slots {
            ..=MAX_SORTED_ALONE => list.slots,
            slots => slots.div_ceil(MAX_TILES).max(MIN_TILE_SLOTS),
        };
        let tile = tile.next_multiple_of(BLOCK_THREADS);
        let blocks = list.slots.div_ceil(tile);
        let spare = self.reserve(list.slots * KEY_BYTES);
        let mut words = vec![0.into(); SortWord::SortWords as usize];
        words[SortWord::SpareKeys as usize] = spare;
        let counts = blocks.next_multiple_of(Segmented::CountBatch as u64) << DIGIT_BITS;
        words[SortWord::DigitCounts as usize] = self.reserve(4 * counts);
        words[SortWord::TileSlots as usize] = tile.into();
        words[SortWord::LowestBit as usize] = u64::from(list.slot_bits()).into();

        // Even with one destination, a pass must move the empty slots.
        let passes = u64::from(list.row_bits.div_ceil(DIGIT_BITS).max(1));
        let at_once = if blocks == 1 { 2 * passes } else { 1 };
        for first in (0..2 * passes).step_by(at_once as usize) {
            words[SortWord::FirstStep as usize] = first.into();
            words[SortWord::LastStep as usize] = (first + at_once - 1).into();
            let keys = OperandPlan {
                address: list.keys,
                outer: List::from_slice(&[0, 0]),
                inner: Default::default(),
                words: words.clone(),
                ..output.clone()
            };
            self.launches.push(Launch {
                blocks,
                operands: vec![keys],
                ..self.linear_launch(entry, list.slots, 1)?
            });
        }
        Ok(if passes % 2 == 1 { spare } else { list.keys })
    }

    /// A launch whose tasks are only numbered.
    pub(super) fn linear_launch(
        &self,
        entry: usize,
        tasks: u64,
        width: u64,
    ) -> Result<Launch, Error> {
        let domain = Domain {
            lens: List::from_slice(&[tasks]),
            index_strides: List::new(),
        };
        self.new_launch(entry, &domain, Axes::new(&domain, 0, Lanes::ONE), width, 1)
    }
}

fn bits_of(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

/// The first of the bits in which the addresses of any two rows of the output differ, and how many those are.
///
/// Rows lie at multiples of the strides' greatest common divisor. Its odd factor permutes the multiples' low bits.
fn distinct_bits(domain: &Domain, output: &OperandPlan) -> (u32, u32) {
    let outer = domain
        .lens
        .iter()
        .copied()
        .zip(output.outer.iter().copied());
    let axes = outer.chain(output.inner[..output.core_rank - 1].iter().copied());
    let (mut divisor, mut span) = (0, 0);
    for (len, stride) in axes.filter(|&(len, _)| len > 1) {
        let mut other = stride.unsigned_abs();
        span += (len - 1) * other;
        while other != 0 {
            (divisor, other) = (other, divisor % other);
        }
    }
    let divisor = divisor.max(1);
    (divisor.trailing_zeros(), bits_of(span / divisor))
}
