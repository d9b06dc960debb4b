//! The figures of an H100 SXM. Latencies count cycles.
//!
//! The block turnaround and the growth of latency under load are fitted to the GH200 curves of RRZE-HPC's gpu-benches.

pub(crate) const MULTIPROCESSORS: f64 = 132.0;
pub(crate) const CYCLES_PER_SECOND: f64 = 1.98e9;
/// The memory's nominal bandwidth.
pub const PEAK_BYTES_PER_SECOND: f64 = 3352e9;
/// The instructions of threads that it can issue while its memory delivers one byte. Each of four schedulers issues for a warp.
pub const INSTRUCTIONS_PER_BYTE: f64 =
    MULTIPROCESSORS * 4.0 * 32.0 * CYCLES_PER_SECOND / PEAK_BYTES_PER_SECOND;
/// What the best streaming kernel is taken to reach.
pub(crate) const STREAMED_BYTES_PER_SECOND: f64 = 0.92 * PEAK_BYTES_PER_SECOND;
/// The idle time between two launches on one stream.
pub const LAUNCH_GAP_SECONDS: f64 = 2e-6;

pub(crate) const L1_LATENCY: u16 = 32;
pub(crate) const L2_LATENCY: u16 = 280;
pub(crate) const DRAM_LATENCY: f64 = 686.0;
/// What DRAM's latency grows by where reads, or writes, take all its bandwidth.
pub(crate) const LOADED_READ_LATENCY: f64 = 100.0;
pub(crate) const LOADED_WRITE_LATENCY: f64 = 2200.0;
/// The latency of any other instruction that sets a scoreboard.
pub(crate) const PIPE_LATENCY: u16 = 24;
pub(crate) const BARRIER_LATENCY: u64 = 20;
pub(crate) const TAKEN_BRANCH_STALL: u8 = 6;
/// From one block's end to the start of the block that takes its place.
pub(crate) const BLOCK_TURNAROUND: u64 = 200;

/// What a multiprocessor's L1 cache holds, and its share of the L2 cache.
pub(crate) const L1_BYTES: u64 = 192 << 10;
pub(crate) const L2_SHARE_BYTES: u64 = (50 << 20) / MULTIPROCESSORS as u64;

/// The blocks that a multiprocessor holds at once.
pub(crate) fn resident_blocks(threads: u32, registers: u32, shared_bytes: u32) -> usize {
    // Each of four schedulers has 16,384 registers, which a warp takes in units of 8 for each thread.
    let warps = (16384 / (32 * registers.next_multiple_of(8)) * 4).min(64);
    let by_shared_memory = (228 << 10) / (shared_bytes + 1024);
    (warps / threads.div_ceil(32)).min(by_shared_memory).min(32) as usize
}
