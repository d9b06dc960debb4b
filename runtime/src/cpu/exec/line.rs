//! Runs a small planned call whose arguments the body takes as they are: one line, with no tasks or tiles.

use super::body::{FirstFailure, Line, invoke};
use super::{HostCall, Launched};
use crate::abi::Frame;
use crate::buffer::Buffer;
use crate::call::ArgKind;
use crate::cpu::plan::Plan;
use crate::shape::PerOperand;
use crate::simd::Detected;

/// # Safety
/// The plan is for this call, and [is one line](Plan::is_one_line).
#[inline]
pub(super) unsafe fn run(plan: &Plan, call: &HostCall<'_, '_>, level: Detected) -> Launched {
    let (mut views, mut buffers) = (PerOperand::new(), Vec::new());
    for (position, (operand, arg)) in plan.operands.iter().zip(&*call.args).enumerate() {
        let mut view = operand.view();
        view.ptr = arg.first().cast_mut();
        if arg.kind() == ArgKind::Fresh {
            let shape = plan.bound.result_shape(call, position);
            // SAFETY: the body writes all of it, or else the call fails and drops it.
            let buffer = unsafe { Buffer::new(arg.ty(), &shape, false) }?;
            view.ptr = buffer.address();
            buffers.push(buffer);
        }
        views.push(view);
    }
    let failure = FirstFailure::new();
    let line = Line {
        plan: Some(plan),
        ..Line::whole(plan.program, &failure)
    };
    let frame = Frame {
        dims: &plan.bound.dims,
        rows_per_group: plan.rows_per_group,
        ..Frame::new(plan.bound.count, &views, &line)
    };
    // SAFETY: the plan found that each array has the layout which this body needs, for all the elements or rows.
    unsafe { invoke(plan.program, plan.body(level), &frame) };
    failure.take().map(|()| buffers)
}
