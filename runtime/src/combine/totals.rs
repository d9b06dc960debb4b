//! Arrays of totals, one for each of a kernel's results, and the launches of the combiner on them.

use std::ops::Range;

use super::Device;
use super::plan::Plan;
use crate::abi::{DType, Kernel, Operand};
use crate::args::part;
use crate::call::{Arg, Call, CallKind, ElementType, Seed};
use crate::error::Error;
use crate::shape::{Geometry, List, PerOperand, ToList, checked_len};

/// What the address of an array of totals is a multiple of, in bytes: a cache line.
const ALIGNMENT: usize = 64;

/// Totals that have the axes of the broadcast shape, and then their operand's fixed axes.
pub(super) struct Totals<'a, D: Device> {
    /// Each array, as an argument whose address is that of its first element, and its layout.
    pub(super) arrays: Vec<(Arg<'a, D::Memory>, Geometry)>,
}

/// The memory for [`Totals`] with these lengths.
pub(super) fn allocate<D: Device>(
    device: D,
    results: &[Operand],
    lens: &[usize],
) -> Result<Vec<D::Buffer>, Error> {
    let buffer = |result: &Operand| {
        let size = ElementType::of(result).size();
        let len = checked_len(&[lens, result.fixed].concat(), size)?;
        let align = ALIGNMENT.max(ElementType::of(result).align());
        device.zeroed(ElementType::real(DType::U8), &[len * size + align])
    };
    results.iter().map(buffer).collect()
}

impl<'a, D: Device> Totals<'a, D> {
    /// Lays totals out in the memory that [`allocate`] gave for the same results and lengths.
    pub(super) fn new(
        plan: &Plan,
        results: &[Operand],
        lens: &[usize],
        memory: &'a mut [D::Buffer],
    ) -> Self {
        let array = |(result, buffer): (&Operand, &'a mut D::Buffer)| {
            let (bytes, ty) = (D::arg(buffer), ElementType::of(result));
            let padding = bytes.address().addr().wrapping_neg() % ALIGNMENT.max(ty.align());
            // SAFETY: the buffer has room for the padding and the elements, and a body reads only
            // the totals that one has written.
            (
                unsafe { bytes.retyped(ty, padding) },
                plan.layout(lens, result.fixed),
            )
        };
        Self {
            arrays: results.iter().zip(memory).map(array).collect(),
        }
    }

    /// The layouts of the totals in these ranges.
    pub(super) fn select(&self, ranges: &[Range<usize>]) -> Vec<Geometry> {
        let narrowed = |(_, whole): &(_, Geometry)| {
            let mut layout = whole.clone();
            for (axis, range) in ranges.iter().enumerate() {
                layout.offset += range.start as isize * layout.strides[axis];
                layout.shape[axis] = range.len();
            }
            layout
        };
        self.arrays.iter().map(narrowed).collect()
    }

    /// # Safety
    /// The layouts come from [`Self::select`], and nothing else uses those totals while the arguments do.
    pub(super) unsafe fn args<'p>(
        &'p self,
        layouts: &'p [Geometry],
    ) -> impl Iterator<Item = Arg<'p, D::Memory>> {
        let pairs = self.arrays.iter().zip(layouts);
        // SAFETY: a selection lies inside its array, and its elements are distinct.
        pairs.map(|((whole, _), layout)| unsafe { part(whole, whole.ty(), layout) })
    }

    /// Combines the totals along the reduced axes, by halves, and writes what is left to a part of `to`.
    ///
    /// # Safety
    /// All of these totals have been written. Nothing else uses them, or that part of `to`, which
    /// has their lengths along the other axes and 1 along these.
    pub(super) unsafe fn fold(
        &self,
        (device, combiner, plan): (D, &'static Kernel, &Plan),
        to: &Totals<'_, D>,
        place: &[Range<usize>],
    ) -> Result<(), Error> {
        let lens = &self.arrays[0].1.shape[..plan.shape.len()];
        let mut left: List<_> = lens.iter().map(|&len| 0..len).to_list();
        let launch = |kind, args: &mut [Arg<'_, D::Memory>]| {
            device.launch(Call::new(combiner, kind, Seed::default(), args))
        };
        let mut sides = [self.select(&left), self.select(&left)];
        for axis in plan.reduced_axes() {
            while left[axis].end > 1 {
                let (len, half) = (left[axis].end, left[axis].end / 2);
                for (side, start) in sides.iter_mut().zip([0, len - half]) {
                    for layout in side {
                        (layout.offset, layout.shape[axis]) =
                            (start as isize * layout.strides[axis], half);
                    }
                }
                let mut args = PerOperand::new();
                // SAFETY: the halves are apart.
                unsafe { self.args(&sides[0]).chain(self.args(&sides[1])) }
                    .for_each(|arg| args.push(arg));
                args.push(Arg::scalar(false));
                for result in 0..self.arrays.len() {
                    // SAFETY: the call is an update, and each output is the alias of the input in its position.
                    args.push(unsafe { args[result].alias() });
                }
                launch(CallKind::Update, &mut args)?;
                left[axis] = 0..len - half;
            }
        }
        let (from, to_layouts) = (self.select(&left), to.select(place));
        // SAFETY: these totals are only read, and the caller has that part of `to` to itself.
        let mut args: PerOperand<_> = unsafe {
            let both = self.args(&from).chain(self.args(&from)).map(Arg::read_only);
            both.chain([Arg::scalar(true)])
                .chain(to.args(&to_layouts))
                .to_list()
        };
        launch(CallKind::Map, &mut args)
    }
}
