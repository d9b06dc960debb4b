//! Estimates the time of one element or row with each of a kernel's bodies, and chooses the body.
//!
//! The unit is that of `Kernel::cost`: an addition in one lane of a full vector, about a hundredth of a nanosecond.
//! The model is of one typical machine, since the choice of body can change the order of a reduction.
//! So it never asks for this machine's `Caches`, which may decide only what changes no bit, such as prefetching.

use smallvec::SmallVec;

use super::info::OperandInfo;
use super::nest::{Mode, ROWS_TILE_LIMIT};
use super::{SHARED_WORK, Strategy};
use crate::abi::{BLOCK, Intervals, Kernel, LoopKind, LoopProfile, MAX_LANES};
use crate::shape::{IterationSpace, Usage};

/// The bytes that each level of the typical machine's caches holds.
const L1_BYTES: usize = 32 << 10;
const L2_BYTES: usize = 512 << 10;
const L3_BYTES: usize = 24 << 20;
/// The lanes of a vector.
pub(super) const LANES: usize = 16;
/// The threads among which a large call's tasks are taken to be shared.
const THREADS: f64 = 4.0;
/// The iterations of a loop whose length depends on data: typically, and as many as a plan must be ready for.
const UNKNOWN_TRIPS: [f64; 2] = [16.0, 1024.0];
/// A trip count that may be this large is unknown.
const UNBOUNDED: i128 = i32::MAX as i128;
/// A scalar addition. Several issue at once, so it takes less than a vector's.
const SCALAR: f64 = 10.0;
/// An iteration of a scalar loop that waits for the last one's float. Below so many iterations,
/// the loops of several rows overlap.
const LATENCY: (f64, f64) = (90.0, 128.0);
/// The same for a vector that may be masked, which all the rows share.
const VECTOR_LATENCY: f64 = 150.0;
/// One lane of a gather, and one write to a shared output.
const GATHER: f64 = 40.0;
const SCATTER: f64 = 64.0;
/// How much longer a loop takes when its lanes end at different times.
const DIVERGENCE: f64 = 2.0;
/// Along a row: starting the row, starting a vectorised loop, and combining the lanes of one total.
const ROW: f64 = 60.0;
const VECTOR_LOOP: f64 = 250.0;
const TOTAL: f64 = 300.0;
/// Both of those for each total of a loop that keeps them in registers: one with at most this many, and this work.
const LIGHT_TOTAL: f64 = 250.0;
const LIGHT_LOOP: (u32, u32) = (2, 24);
/// Storing less than a vector, in a row that is too short for two to overlap.
const MASKED_STORE: f64 = 700.0;
/// With a row in each lane: adding one term to a total, in the order that lanes along the row would have.
const TERM: f64 = 10.0;
/// Transposing one byte into a tile or out of it, where the tile fits the first-level cache.
const TRANSPOSITION: f64 = 3.0;
/// Each of these that a tile exceeds adds half of [`TRANSPOSITION`].
const TILE_CACHES: [usize; 2] = [L1_BYTES, L2_BYTES];
/// A tile of more bytes than this takes at least twice as long again.
const HUGE_TILE: usize = 2 << 20;
/// How much longer it takes to copy strided rows that are too long to be copied together: each one
/// then fetches cache lines of which it uses a small part.
const ROW_BY_ROW: f64 = 3.0;
/// Waiting for one byte, in a call whose elements touch more than [`L3_BYTES`] in all.
const MEMORY: f64 = 7.0;

/// The estimate for one element or row.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Cost {
    pub(in crate::cpu) typical: u64,
    /// The same where loops whose length depends on data are long.
    pub(in crate::cpu) high: u64,
}

/// The loops that a group of rows goes through together, if each lane is a row.
#[derive(Clone, Copy)]
pub(super) struct Interchanged {
    /// Their number.
    pub(super) loops: usize,
    /// The most that one of them keeps in memory for each row.
    pub(super) running_totals: usize,
    /// How many threads can share every loop of the body.
    pub(super) threads: usize,
}

/// What the estimates for one call are made from.
pub(super) struct CostModel<'m> {
    pub(super) program: &'static Kernel,
    pub(super) operands: &'m [OperandInfo],
    pub(super) space: &'m IterationSpace,
    /// The number of elements or rows.
    pub(super) count: usize,
    /// Those of the whole call.
    pub(super) intervals: Intervals,
}

impl CostModel<'_> {
    /// The body that takes the least time.
    pub(super) fn choose_mode(&self, strategy: Strategy) -> Mode {
        let stores = self
            .operands
            .iter()
            .any(|info| matches!(info.usage, Usage::Shared { reducer: None, .. }));
        match (self.program.across, self.program.along) {
            _ if strategy == Strategy::Reference => Mode::Plain,
            (_, None) => Mode::Across,
            (None, _) => Mode::Along,
            // Rows in lanes would take turns at their stores, and a later row's must stay.
            _ if stores || self.across_tile_bytes() > ROWS_TILE_LIMIT => Mode::Along,
            _ if self.time(Mode::Across) < self.time(Mode::Along) => Mode::Across,
            _ => Mode::Along,
        }
    }

    pub(super) fn cost(&self, mode: Mode) -> Cost {
        // Moving a byte takes about as long as an addition in one lane.
        let arrays = self.operands.iter().filter(|info| info.has_array());
        let moving = touched_bytes(arrays) + self.transposition(mode);
        let [typical, high] =
            UNKNOWN_TRIPS.map(|trips| ((self.arithmetic(mode, trips) + moving) as u64).max(1));
        Cost { typical, high }
    }

    pub(super) fn interchanged(&self) -> Interchanged {
        let mut found = Interchanged {
            loops: 0,
            running_totals: 0,
            threads: usize::MAX,
        };
        let outermost = |it: &&LoopProfile| it.trips.is_some() && it.parent == 0;
        for profile in self.program.profile.across.iter().filter(outermost) {
            let trips = self.trips(profile, UNKNOWN_TRIPS[0]) as usize;
            let threads = match profile.kind {
                LoopKind::Threaded if profile.totals == 0 => trips,
                LoopKind::Threaded => trips / BLOCK as usize,
                _ => 1,
            };
            found.loops += usize::from(profile.is_interchanged);
            found.running_totals =
                (found.running_totals).max(profile.totals as usize * trips.min(MAX_LANES));
            found.threads = found.threads.min(threads.max(1));
        }
        found
    }

    /// The time of the whole call, but for what is the same in every mode.
    fn time(&self, mode: Mode) -> f64 {
        let (rows, tasks) = match mode {
            Mode::Across => (
                self.count.next_multiple_of(LANES),
                self.count
                    .div_ceil(LANES)
                    .saturating_mul(self.interchanged().threads),
            ),
            _ => (self.count, self.count),
        };
        let body = self.arithmetic(mode, UNKNOWN_TRIPS[0]) * rows as f64;
        let copies = self.transposition(mode) * self.count as f64;
        let moves = |info: &&OperandInfo| {
            info.has_array() && self.space.moves(..self.space.lens.len(), info.position)
        };
        let moving = self.operands.iter().filter(moves);
        // Unlike `LoopNest::array_bytes`, this counts a byte each time that an element touches it.
        let bytes = touched_bytes(moving.clone()) * self.count as f64;
        let memory = if bytes > L3_BYTES as f64 {
            MEMORY * bytes
        } else {
            0.0
        };
        // Memory is idle while a body works on tiles, but not while it works on the arrays themselves.
        let has_tiles = moving
            .into_iter()
            .any(|info| self.is_transposed(info, mode));
        let work = copies
            + if has_tiles {
                body + memory
            } else {
                body.max(memory)
            };
        work / (work / SHARED_WORK as f64).clamp(1.0, THREADS.min(tasks as f64))
    }

    /// The time of the body's instructions for one element or row, where a loop of unknown length has `unknown` iterations.
    fn arithmetic(&self, mode: Mode, unknown: f64) -> f64 {
        // For each loop, how often its body runs, and whether in lanes.
        let mut runs = SmallVec::<[(f64, bool); 16]>::new();
        let mut total = if mode == Mode::Along { ROW } else { 0.0 };
        for profile in mode.loops(self.program) {
            let (entries, in_lanes) = runs.get(profile.parent).copied().unwrap_or((1.0, false));
            let trips = self.trips(profile, unknown);
            let (trips, in_lanes) = match profile.kind {
                _ if mode == Mode::Plain => (trips, false),
                LoopKind::Vectorized if profile.trips.is_none() => (trips, true),
                LoopKind::Vectorized => {
                    total += entries * vector_loop_overhead(profile, trips);
                    ((trips / LANES as f64).ceil() * LANES as f64, true)
                }
                _ if in_lanes && profile.diverges => (trips * DIVERGENCE, true),
                _ => (trips, in_lanes),
            };
            let work = f64::from(profile.work) * if in_lanes { 1.0 } else { SCALAR }
                + GATHER * f64::from(profile.gathers);
            let work = work
                + if mode == Mode::Across {
                    TERM * f64::from(profile.totals)
                } else {
                    0.0
                };
            let work = match profile.kind {
                LoopKind::Serial(Some(_)) if !in_lanes => {
                    work.max(LATENCY.0 * (trips / LATENCY.1).min(1.0))
                }
                LoopKind::Serial(Some(_)) if mode == Mode::Across => {
                    work.max(VECTOR_LATENCY / self.count.next_multiple_of(LANES) as f64)
                }
                _ => work,
            };
            total += entries * trips * (work + SCATTER * f64::from(profile.scatters));
            runs.push((entries * trips, in_lanes));
        }
        total
    }

    fn trips(&self, profile: &LoopProfile, unknown: f64) -> f64 {
        match profile.trips.map(|step| self.intervals.exact(step)) {
            None => 1.0,
            Some((low, high)) if high < UNBOUNDED || (low == high && low <= i64::MAX.into()) => {
                (low + high) as f64 / 2.0
            }
            Some(_) => unknown,
        }
    }

    /// Whether the operand's rows must be transposed to give this body its lanes.
    fn is_transposed(&self, info: &OperandInfo, mode: Mode) -> bool {
        let is_dense = match mode {
            Mode::Across => {
                self.space.stride(0, info.position) == 1
                    || (info.is_summed && info.operand.core.is_empty())
            }
            _ => info.row().is_none_or(|row| row.len <= 1 || row.array == 1),
        };
        info.has_array() && !info.takes_any_step() && !is_dense
    }

    /// The bytes of the tiles that hold a vector of rows.
    fn across_tile_bytes(&self) -> usize {
        let has_tile = |info: &&OperandInfo| match info.usage {
            Usage::Absent | Usage::Index | Usage::Shared { .. } => false,
            Usage::Read | Usage::Write | Usage::ReadWrite if info.operand.in_place => false,
            Usage::Read | Usage::Write | Usage::ReadWrite => {
                self.is_transposed(info, Mode::Across) || info.stored != info.operand.unit()
            }
            _ => true,
        };
        let rows = self
            .operands
            .iter()
            .filter(has_tile)
            .map(OperandInfo::bytes);
        rows.fold(0, usize::saturating_add).saturating_mul(LANES)
    }

    /// The time to move one row of each operand between its array and the layout that this body takes.
    fn transposition(&self, mode: Mode) -> f64 {
        let transposed = self
            .operands
            .iter()
            .filter(|info| self.is_transposed(info, mode));
        let passes = |info: &OperandInfo| match info.usage {
            // A row that is the same for every lane is copied once.
            Usage::Read if !self.space.moves(..self.space.lens.len(), info.position) => {
                match mode {
                    Mode::Across => {
                        (self.count.min(MAX_LANES) as f64 / self.count as f64).max(0.25)
                    }
                    _ => 1.0 / self.count as f64,
                }
            }
            Usage::ReadWrite => 2.0,
            _ => 1.0,
        };
        let bytes = transposed
            .clone()
            .map(OperandInfo::bytes)
            .fold(0, usize::saturating_add);
        let misses = TILE_CACHES
            .iter()
            .filter(|&&cache| bytes.saturating_mul(LANES) > cache)
            .count();
        let moved: f64 = transposed
            .map(|info| info.bytes() as f64 * passes(info))
            .sum();
        let time = moved * TRANSPOSITION * (1.0 + misses as f64 / 2.0);
        match mode {
            Mode::Along if misses == TILE_CACHES.len() => time * ROW_BY_ROW,
            Mode::Across if bytes.saturating_mul(LANES) > HUGE_TILE => time * 2.0,
            _ => time,
        }
    }
}

/// The bytes of these operands that one element or row touches.
fn touched_bytes<'o>(operands: impl Iterator<Item = &'o OperandInfo>) -> f64 {
    operands.map(|info| info.touched_bytes() as f64).sum()
}

/// The time to start and to end a vectorised loop along a row.
fn vector_loop_overhead(profile: &LoopProfile, trips: f64) -> f64 {
    match profile.totals {
        0 if trips < LANES as f64 => VECTOR_LOOP + MASKED_STORE,
        totals @ 1.. if totals <= LIGHT_LOOP.0 && profile.work <= LIGHT_LOOP.1 => {
            LIGHT_TOTAL * f64::from(totals)
        }
        totals => VECTOR_LOOP + TOTAL * f64::from(totals),
    }
}
