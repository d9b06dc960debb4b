//! Lets most of a long line start at a cache line. A vector that straddles two costs about double,
//! and large allocations usually start at the same offset in theirs.

use super::arena::CACHE_LINE;
use crate::abi::{FrameView, Kernel, Role};

/// Shorter lines lose more to the extra call than they gain.
const SHORTEST: usize = 2048;

/// Calls `body` on the `count` elements of an elementwise line, in one piece or two. The last
/// operand that it writes chooses where they meet.
#[inline]
pub(super) fn split(
    kernel: &Kernel,
    streams: &mut [FrameView<'_>],
    count: usize,
    mut body: impl FnMut(&[FrameView<'_>], usize),
) {
    // Failures and random numbers depend on an element's position in the call.
    let may_split = count >= SHORTEST && kernel.failures.is_empty() && !kernel.random;
    let size = |operand: usize| kernel.operands[operand].dtype.size();
    let is_written = |at: &usize| streams[*at].step != 0 && kernel.operands[*at].role != Role::In;
    let last = || (0..streams.len()).rfind(is_written);
    let head = may_split.then(last).flatten().map_or(0, |last| {
        streams[last].ptr.addr().wrapping_neg() % CACHE_LINE / size(last)
    });
    if head == 0 {
        return body(streams, count);
    }
    let advance = |streams: &mut [FrameView<'_>], elements: isize| {
        for (operand, stream) in streams.iter_mut().enumerate() {
            stream.ptr = stream
                .ptr
                .wrapping_offset(elements * stream.step * size(operand) as isize);
        }
    };
    body(streams, head);
    advance(streams, head as isize);
    body(streams, count - head);
    advance(streams, -(head as isize));
}
