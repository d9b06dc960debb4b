//! Keeps track of the lanes that fail in one vector of elements, rows or iterations.

use std::mem::MaybeUninit;

use crate::abi::{Frame, MAX_LANES};

/// A result whose error is the code of a failure.
pub type Outcome<T, Code = u32> = Result<T, Code>;

/// The error type of a kernel that cannot fail. An `Outcome` then has no tag, and stays in vector registers.
#[derive(Clone, Copy)]
pub enum Never {}

impl From<Never> for u32 {
    fn from(never: Never) -> Self {
        match never {}
    }
}

/// The code of each lane that has failed.
pub struct Codes([MaybeUninit<u32>; MAX_LANES]);

/// Codes that cost nothing until a lane fails.
#[inline(always)]
pub fn no_failures() -> Codes {
    Codes([MaybeUninit::uninit(); MAX_LANES])
}

/// Marks the path that calls it as unlikely.
#[cold]
#[inline(always)]
pub fn cold() {}

/// The failure of scalar code. It is hidden from the optimiser, which would otherwise choose among the codes
/// before any loop, for every line.
#[cold]
#[inline(always)]
pub fn failure<T>(code: u32) -> Outcome<T> {
    Err(std::hint::black_box(code))
}

/// The positions of the set bits.
#[inline]
pub fn set_lanes(mut lanes: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize)?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

/// Records the failure's code for each lane whose bit is set.
#[cold]
pub fn note_failure(codes: &mut Codes, lanes: u64, code: u32) {
    set_lanes(lanes).for_each(|lane| codes.0[lane] = MaybeUninit::new(code));
}

/// The code of the lowest of these lanes.
///
/// # Safety
/// At least one bit is set, and [`note_failure`] has recorded the lowest.
#[cold]
pub unsafe fn first_failure(codes: &Codes, lanes: u64) -> u32 {
    // SAFETY: `note_failure` has initialised this lane's code.
    unsafe { codes.0[lanes.trailing_zeros() as usize].assume_init() }
}

/// Tells the launcher of the failed lanes of the vector that starts at element `at`.
///
/// # Safety
/// [`note_failure`] has recorded each of those lanes.
#[cold]
pub unsafe fn report(frame: &Frame<'_>, at: usize, codes: &Codes, lanes: u64) {
    for lane in set_lanes(lanes) {
        // SAFETY: this lane's code has been recorded.
        frame
            .launcher
            .fail(at + lane, unsafe { first_failure(codes, 1 << lane) });
    }
}
