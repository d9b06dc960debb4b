//! Replays the traces of some blocks on one multiprocessor, cycle by cycle.
//!
//! It has four schedulers, ptxas's own stall counts and scoreboards, the pipes that run below full rate,
//! barriers, the L1 cache's throughput, and one queue for its share of DRAM. Atomics never contend.

use crate::gpu::*;
use crate::sass::Control;

const SCHEDULERS: usize = 4;
/// The most times that the multiprocessor's blocks are replaced. Longer launches are extrapolated.
const WAVES: usize = 32;
/// The cycles of work that the L1 cache's queue holds, and that of stores to DRAM.
const L1_QUEUE: u64 = 64;
const STORE_QUEUE: f64 = 8000.0;
/// The cycles in which an instruction reads its registers.
const READ_LATENCY: u64 = 12;
/// The cycles over which the use of DRAM is averaged.
const LOAD_WINDOW: f64 = 4096.0;

/// An execution unit of one scheduler.
#[derive(Clone, Copy)]
pub(crate) enum Pipe {
    FullRate,
    Logic,
    IntegerProduct,
    Uniform,
    Special,
}

impl Pipe {
    /// The cycles that it takes for a warp.
    fn interval(self) -> u64 {
        match self {
            Self::FullRate => 1,
            Self::Logic | Self::IntegerProduct | Self::Uniform => 2,
            Self::Special => 8,
        }
    }
}

/// What an instruction asks of the memory system. DRAM's traffic counts bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub(crate) latency: u16,
    pub(crate) l1_cycles: u8,
    pub(crate) dram_read: u16,
    pub(crate) dram_written: u16,
}

/// An instruction that a warp has issued.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) control: Control,
    pub(crate) pipe: Pipe,
    pub(crate) traffic: Traffic,
    pub(crate) is_barrier: bool,
}

/// The steps of each warp of a block.
pub(crate) type Trace = Vec<Vec<Step>>;

#[derive(Clone, Default)]
struct Warp<'a> {
    steps: &'a [Step],
    /// The cycle from which it may issue. It is the greatest number while the warp is at a barrier, or done.
    ready: u64,
    scoreboards: [u64; 8],
}

#[derive(Default)]
struct Multiprocessor {
    now: u64,
    /// The cycles until which each scheduler's pipes, the L1 cache and DRAM are busy.
    pipes: [[u64; 5]; SCHEDULERS],
    l1: u64,
    dram: f64,
    dram_bytes_per_cycle: f64,
    /// What recent traffic adds to DRAM's latency.
    loaded_latency: f64,
}

/// The time of a launch of `blocks` that are like `traces`, of which a multiprocessor holds `at_once`.
pub(crate) fn seconds(traces: &[Trace], blocks: f64, at_once: usize) -> f64 {
    let share = (blocks / MULTIPROCESSORS).max(1.0);
    let count = (share.round() as usize).min(WAVES * at_once);
    let multiprocessor = Multiprocessor {
        dram_bytes_per_cycle: STREAMED_BYTES_PER_SECOND
            / CYCLES_PER_SECOND
            / blocks.min(MULTIPROCESSORS),
        ..Multiprocessor::default()
    };
    multiprocessor.cycles(traces, count, at_once) / CYCLES_PER_SECOND * share / count as f64
}

/// The same for blocks that differ: the mean over multiprocessors that share the traces, but at least the longest block's own time.
pub(crate) fn seconds_of_unlike(traces: &[Trace], blocks: f64, at_once: usize) -> f64 {
    let each = ((blocks / MULTIPROCESSORS).round() as usize).clamp(1, WAVES * at_once);
    let shares = traces.chunks_exact(each.min(traces.len()));
    let count = shares.len() as f64;
    let total: f64 = shares.map(|own| seconds(own, blocks, at_once)).sum();
    let longest = (traces.chunks(1)).max_by_key(|own| own[0].iter().map(Vec::len).max());
    (total / count).max(longest.map_or(0.0, |own| seconds(own, 1.0, 1)))
}

impl Multiprocessor {
    fn cycles(mut self, traces: &[Trace], count: usize, at_once: usize) -> f64 {
        let (width, mut queued) = (traces[0].len(), traces.iter().cycle().take(count));
        let idle = Warp {
            ready: u64::MAX,
            ..Warp::default()
        };
        let mut warps = vec![idle; width * at_once];
        let mut running = (warps.chunks_mut(width).zip(&mut queued))
            .map(|(block, trace)| self.start(block, trace))
            .count();
        // A scheduler stays with one warp for as long as that can issue.
        let mut current: [usize; SCHEDULERS] = std::array::from_fn(|scheduler| scheduler);
        while running > 0 {
            for (scheduler, current) in current.iter_mut().enumerate() {
                let later = (*current..warps.len()).step_by(SCHEDULERS);
                let mut own = later.chain((scheduler..*current).step_by(SCHEDULERS));
                let Some(id) = own.find(|&id| self.can_issue(&warps[id], scheduler)) else {
                    continue;
                };
                *current = id;
                self.issue(&mut warps[id], scheduler);
                let block = &mut warps[id / width * width..][..width];
                if block.iter().any(|warp| warp.ready != u64::MAX) {
                    continue;
                }
                for warp in block.iter_mut().filter(|warp| !warp.steps.is_empty()) {
                    warp.ready = self.now + BARRIER_LATENCY;
                }
                if block.iter().all(|warp| warp.steps.is_empty()) {
                    match queued.next() {
                        Some(trace) => self.start(block, trace),
                        None => running -= 1,
                    }
                }
            }
            self.now += 1;
            self.loaded_latency *= 1.0 - 1.0 / LOAD_WINDOW;
        }
        self.dram.max(self.now as f64)
    }

    fn start<'a>(&self, block: &mut [Warp<'a>], trace: &'a Trace) {
        for ((warp, steps), number) in block.iter_mut().zip(trace).zip(0..) {
            *warp = Warp {
                steps,
                ready: self.now + BLOCK_TURNAROUND + 2 * number,
                ..Warp::default()
            };
        }
    }

    fn can_issue(&self, warp: &Warp, scheduler: usize) -> bool {
        warp.ready <= self.now && {
            let Step { pipe, traffic, .. } = warp.steps[0];
            self.pipes[scheduler][pipe as usize] <= self.now
                && (traffic.l1_cycles == 0 || self.l1 <= self.now + L1_QUEUE)
                && (traffic.dram_written == 0 || self.dram <= self.now as f64 + STORE_QUEUE)
        }
    }

    fn issue(&mut self, warp: &mut Warp, scheduler: usize) {
        let (step, rest) = warp.steps.split_first().expect("a ready warp has a step");
        let (control, traffic) = (step.control, step.traffic);
        self.pipes[scheduler][step.pipe as usize] = self.now + step.pipe.interval();
        let mut begin = self.now;
        if traffic.l1_cycles != 0 {
            begin = begin.max(self.l1);
            self.l1 = begin + u64::from(traffic.l1_cycles);
        }
        let mut end = begin + u64::from(traffic.latency);
        let [read, written] = [traffic.dram_read, traffic.dram_written]
            .map(|bytes| f64::from(bytes) / self.dram_bytes_per_cycle);
        if read + written > 0.0 {
            self.loaded_latency +=
                (LOADED_READ_LATENCY * read + LOADED_WRITE_LATENCY * written) / LOAD_WINDOW;
            self.dram = self.dram.max(begin as f64) + read + written;
        }
        if read > 0.0 {
            end = (self.dram + DRAM_LATENCY + self.loaded_latency) as u64;
        }
        for (scoreboard, until) in [
            (control.on_write, end),
            (control.on_read, begin + READ_LATENCY),
        ] {
            let cleared = &mut warp.scoreboards[usize::from(scoreboard)];
            *cleared = until.max(*cleared);
        }
        warp.steps = rest;
        warp.ready = match rest.first() {
            Some(next) if !step.is_barrier => (0..6)
                .filter(|scoreboard| next.control.awaited >> scoreboard & 1 == 1)
                .map(|scoreboard| warp.scoreboards[scoreboard])
                .fold(self.now + u64::from(control.stall), u64::max),
            _ => u64::MAX,
        };
    }
}
