//! One argument of a call: its shape, its values, and its place in a buffer.

use crate::array::{Array, Layout};
use crate::sizes::Sizes;
use crate::{Addressing, Operand, Role, Scalar};
use fastrand::Rng;
use fused_kernel::cuda::cudarc::driver::CudaStream;
use fused_kernel::ndarray::{Dimension, indices};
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
    /// An argument for a call of these sizes. An input may be broadcast, or absent if it is optional.
    pub(crate) fn new(
        operand: &'static Operand,
        sizes: &Sizes,
        rng: &mut Rng,
        mut sample: impl FnMut(Scalar, &mut Rng) -> Bits,
    ) -> Self {
        if operand.addressing.is_index() {
            return Self::coordinates(operand, sizes);
        }
        let mut outer = match operand.by_value || operand.addressing == Addressing::Whole {
            true => Vec::new(),
            false => sizes.shape.clone(),
        };
        if operand.role == Role::In && rng.u8(..4) == 0 {
            outer.drain(..rng.usize(..=outer.len()));
            let shrunk = outer.iter_mut().filter(|_| rng.bool());
            shrunk.for_each(|length| *length = 1);
        }
        let core = sizes.core(operand, rng);
        let count: usize = outer.iter().chain(&core).chain(operand.fixed).product();
        let is_present = !operand.is_optional || rng.u8(..3) > 0;
        let types = operand.stored_types().take(count * operand.stored.len());
        Self {
            before: is_present.then(|| types.map(|ty| sample(ty, rng)).collect()),
            operand,
            outer,
            core,
        }
    }

    /// An index, as the array of coordinates that it stands for.
    fn coordinates(operand: &'static Operand, sizes: &Sizes) -> Self {
        let first = sizes.shape.len() - operand.fixed.iter().product::<usize>();
        let outer = sizes.shape[first..].to_vec();
        let mut before = Vec::new();
        for index in indices(&outer[..]) {
            let each = index.slice().iter().zip(&sizes.starts[first..]);
            before.extend(each.map(|(coordinate, start)| [(coordinate + start) as u64, 0]));
        }
        Self {
            operand,
            outer,
            core: Vec::new(),
            before: Some(before),
        }
    }

    fn inner(&self) -> Vec<usize> {
        [&self.core, self.operand.fixed].concat()
    }

    /// Where its values for an element of the broadcast shape are.
    pub(crate) fn span(&self, shape: &[usize], mut index: usize) -> Range<usize> {
        let inner = self.core.iter().chain(self.operand.fixed);
        let size = inner.product::<usize>() * self.operand.stored.len();
        let (mut start, mut stride) = (0, size);
        for (own, length) in self.outer.iter().rev().zip(shape.iter().rev()) {
            start += index % length % own * stride;
            (index, stride) = (index / length, stride * own);
        }
        start..start + size
    }

    /// The scalars from position `first` on.
    pub(crate) fn show(&self, bits: &[Bits], first: usize) -> String {
        let shown = bits.iter().zip(self.operand.stored_types()).skip(first);
        let shown = Vec::from_iter(shown.take(20).map(|(bits, ty)| ty.show(*bits)));
        let more = if bits.len() > first + 20 { ", .." } else { "" };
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
        // An index's array is only read for its shape and its first coordinates.
        let is_standard = is_standard || argument.operand.addressing.is_index();
        let types = argument.operand.stored;
        let layout = Layout::new(&shape, types.len(), rng, is_standard);
        let filler = Vec::from_iter(types.iter().map(|ty| ty.sample(rng, 1.0)));
        let mut buffer = filler.repeat(layout.buffer);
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
