//! Runs the plain function, and turns its panics into failures.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use super::body::{Line, advance, invoke};
use crate::abi::{Addressing, Body, FailureKind, Frame, Kernel, KernelKind, Role};
use crate::call::ElementType;
use crate::error::{Error, panic_message};
use crate::shape::PerOperand;

/// Calls the plain function on each element or row of the frame.
///
/// # Safety
/// As for [`invoke`], where the body is [`Kernel::reference`].
pub(super) unsafe fn run(body: Body, frame: &Frame<'_>, line: &Line<'_>) {
    let (program, mut views) = (line.program, PerOperand::from_slice(frame.views));
    // The function may write through a `&mut` before it panics, where a kernel would not.
    let operands = program.operands.iter().zip(frame.views);
    let saved = operands.map(|(operand, view)| {
        let is_updated = operand.role == Role::InOut && !view.ptr.is_null();
        let bytes = ElementType::of(operand).size() * operand.fixed.iter().product::<usize>();
        vec![0u8; bytes * usize::from(is_updated && program.kind == KernelKind::Elementwise)]
    });
    let mut saved: Vec<_> = saved.collect();

    for position in 0..frame.count {
        for (view, bytes) in views.iter().zip(&mut saved).filter(|it| !it.1.is_empty()) {
            // SAFETY: the plain function's elements are dense, and this one has as many bytes.
            unsafe { view.ptr.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        }
        let one = Frame {
            count: 1,
            views: &views,
            indices: frame.indices.wrapping_add(position),
            ..*frame
        };
        // SAFETY: the views are those of one of the frame's elements.
        let call = AssertUnwindSafe(|| unsafe { invoke(program, body, &one) });
        if let Err(payload) = panic::catch_unwind(call) {
            for (view, bytes) in views.iter().zip(&saved).filter(|it| !it.1.is_empty()) {
                // SAFETY: the bytes came from there, and the element may be written.
                unsafe { view.ptr.copy_from(bytes.as_ptr(), bytes.len()) };
            }
            let index = line.index(position);
            (line.failure).report(Some(index), || failure(program, &*payload, index));
        }
        advance(program, &mut views, 1);
        // After the last element, the coordinates go back to the first.
        let step = if position + 1 < frame.count {
            1
        } else {
            -(position as isize)
        };
        let operands = program.operands.iter().zip(&views);
        for (index, view) in operands.filter(|it| it.0.addressing == Addressing::Index) {
            let last = view
                .ptr
                .cast::<usize>()
                .wrapping_add(index.index_rank() - 1);
            // SAFETY: the coordinates are in this thread's arena.
            unsafe { *last = (*last).wrapping_add_signed(step * view.step) };
        }
    }
}

fn failure(program: &Kernel, payload: &(dyn Any + Send), index: usize) -> Error {
    let message = panic_message(payload).unwrap_or("the function panicked");
    // Only a panic hook learns the place, and the process has just one. So the place is given
    // where the kernel's failures with that message all have the same one.
    let mut known = (program.failures.iter()).filter(|it| message.starts_with(it.cause));
    let first = known.next();
    let known =
        first.filter(|first| known.all(|it| (it.file, it.line) == (first.file, first.line)));
    Error::Failed {
        kernel: program.name,
        cause: message.to_owned(),
        file: known.map_or("", |it| it.file),
        line: known.map_or(0, |it| it.line),
        index,
        kind: known.map_or(FailureKind::Other, |it| it.kind),
    }
}
