//! Runs the plain function, and turns its panics into failures.

use std::panic::{self, AssertUnwindSafe};
use std::slice;

use super::PerOperand;
use super::line::Line;
use super::plan::Plan;
use crate::abi::{FailureKind, Frame, Kernel, Role};
use crate::error::Error;

pub(super) struct Panic {
    index: usize,
    message: String,
}

impl Panic {
    pub(super) fn into_error(self, program: &Kernel) -> Error {
        // Only a panic hook learns the place, and the process has just one. So the place is given
        // where only one of the kernel's failures says the same.
        let mut known = program
            .failures
            .iter()
            .filter(|failure| self.message.starts_with(failure.cause));
        let place = known.next().filter(|first| {
            known.all(|other| (other.file, other.line) == (first.file, first.line))
        });
        let (file, line) = place.map_or(("", 0), |failure| (failure.file, failure.line));
        Error::Failed {
            kernel: program.name,
            cause: self.message,
            file,
            line,
            index: self.index,
            kind: place.map_or(FailureKind::Other, |failure| failure.kind),
        }
    }
}

/// Calls the plain function on each element of the frame, and keeps the panic with the lowest index.
///
/// # Safety
/// The frame has the layout that [`Kernel::reference`] asks.
pub(super) unsafe fn run(
    plan: &Plan,
    frame: &Frame<'_>,
    line: &Line<'_>,
    lowest: &mut Option<Panic>,
) {
    let body = plan.body(line.shared.operands.level);
    let mut streams = PerOperand::from_slice(frame.views);
    let steps: PerOperand<_> = plan
        .ports
        .iter()
        .map(|port| port.stream.step * port.dtype.size() as isize)
        .collect();
    // The function may write through a `&mut` before it panics, where a kernel would not.
    let updated = plan
        .ports
        .iter()
        .enumerate()
        .filter(|(_, port)| port.role == Role::InOut && port.is_array());
    let mut saved: Vec<_> = updated
        .filter(|_| frame.dims.is_empty())
        .map(|(position, port)| (position, vec![0u8; port.bytes()]))
        .collect();

    for position in 0..frame.count {
        for (position, bytes) in &mut saved {
            // SAFETY: the element is dense, and has as many bytes.
            let element = unsafe { slice::from_raw_parts(streams[*position].ptr, bytes.len()) };
            bytes.copy_from_slice(element);
        }
        let one = Frame {
            count: 1,
            views: &streams,
            indices: frame.indices.wrapping_add(position),
            ..*frame
        };
        // SAFETY: it is one element of the caller's frame.
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| unsafe { body(&one) })) {
            for (position, bytes) in &saved {
                // SAFETY: the bytes came from there.
                unsafe {
                    streams[*position]
                        .ptr
                        .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
                };
            }
            let index = line.index(position);
            if lowest.as_ref().is_none_or(|lowest| index < lowest.index) {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                let message = text
                    .or(payload.downcast_ref::<&str>().copied())
                    .unwrap_or("the function panicked");
                *lowest = Some(Panic {
                    index,
                    message: message.to_owned(),
                });
            }
        }
        for (stream, &step) in streams.iter_mut().zip(&steps) {
            stream.ptr = stream.ptr.wrapping_offset(step);
        }
    }
}
