//! One argument of a call: its shape, its values, and its place in a buffer.

use crate::array::{Array, Layout};
use crate::{Operand, Role};
use fastrand::Rng;
use fused_kernel::cuda::cudarc::driver::CudaStream;
use fused_random::Bits;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Argument {
    pub(crate) operand: &'static Operand,
    /// The axes that broadcast.
    pub(crate) outer: Vec<usize>,
    pub(crate) core: Vec<usize>,
    /// In row-major order. `None` if it is absent.
    pub(crate) before: Option<Vec<Bits>>,
}

impl Argument {
    /// An argument for a call of this shape. An input may be broadcast, or absent if it is optional.
    pub(crate) fn new(
        operand: &'static Operand,
        shape: &[usize],
        dims: [usize; 2],
        rng: &mut Rng,
        mut sample: impl FnMut(&mut Rng) -> Bits,
    ) -> Self {
        let mut outer = match operand.by_value {
            true => Vec::new(),
            false => shape.to_vec(),
        };
        if operand.role == Role::In && rng.u8(..4) == 0 {
            outer.drain(..rng.usize(..=outer.len()));
            let shrunk = outer.iter_mut().filter(|_| rng.bool());
            shrunk.for_each(|length| *length = 1);
        }
        let core = Vec::from_iter(operand.core.iter().map(|&dim| dims[dim]));
        let count: usize = outer.iter().chain(&core).chain(operand.fixed).product();
        let is_present = !operand.is_optional || rng.u8(..3) > 0;
        Self {
            before: is_present.then(|| Vec::from_iter((0..count).map(|_| sample(rng)))),
            operand,
            outer,
            core,
        }
    }

    fn inner(&self) -> Vec<usize> {
        [&self.core, self.operand.fixed].concat()
    }

    /// Where its values for an element of the broadcast shape are.
    pub(crate) fn span(&self, shape: &[usize], mut index: usize) -> Range<usize> {
        let size: usize = self.inner().iter().product();
        let (mut start, mut stride) = (0, size);
        for (own, length) in self.outer.iter().rev().zip(shape.iter().rev()) {
            start += index % length % own * stride;
            (index, stride) = (index / length, stride * own);
        }
        start..start + size
    }

    pub(crate) fn show(&self, bits: &[Bits]) -> String {
        let shown = bits.iter().take(20);
        let shown = Vec::from_iter(shown.map(|&bits| self.operand.stored.show(bits)));
        let more = if bits.len() > 20 { ", .." } else { "" };
        format!("[{}{more}]", shown.join(", "))
    }
}

/// Puts each argument into a larger buffer of arbitrary values, with random strides.
pub(crate) fn lay_out(
    arguments: &[Argument],
    rng: &mut Rng,
    stream: &Arc<CudaStream>,
) -> Vec<Array> {
    let are_standard = rng.bool();
    let arrays = arguments.iter().map(|argument| {
        let is_standard = are_standard || rng.u8(..3) == 0;
        let shape = [&argument.outer[..], &argument.inner()].concat();
        let layout = Layout::new(&shape, rng, is_standard);
        let mut buffer = vec![argument.operand.stored.sample(rng, 1.0); layout.buffer];
        let values = argument.before.iter().flatten();
        for (at, &bits) in layout.positions().into_iter().zip(values) {
            buffer[at] = bits;
        }
        Array::new(layout, argument.before.as_ref().map(|_| buffer), stream)
    });
    arrays.collect()
}

/// The array's elements after a call, which may have changed nothing else, and those only if it
/// `may_write`. `None` if the call did not take the array.
pub(crate) fn elements(
    array: &Array,
    name: &str,
    may_write: bool,
) -> Result<Option<Vec<Bits>>, String> {
    let (Some(mut before), Some(after)) = (array.before.clone(), array.after()) else {
        return Ok(None);
    };
    let positions = array.layout.positions();
    if may_write {
        positions.iter().for_each(|&at| before[at] = after[at]);
    }
    if before != after {
        return Err(format!(
            "the buffer of `{name}` changed where nothing may be written."
        ));
    }
    Ok(Some(positions.iter().map(|&at| after[at]).collect()))
}
