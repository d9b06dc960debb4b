//! Explains differences in a shared output that the order of its updates may cause.
//!
//! The plain function runs again, one element at a time, while a few places of the output are watched.

use std::ptr;

use super::elements::{Scalar, Snapshot, unravel};
use crate::abi::{Addressing, Frame, FrameView, Operand, Role};
use crate::call::{Call, ElementType, HostMemory};
use crate::cpu::{FirstFailure, Line, invoke};
use crate::shape::{BoundCall, List, standard_strides};

/// How many places one run watches. A real mismatch usually shows in the first run, which is then the last.
const WATCHED: usize = 1024;

/// A call whose plain function did not fail.
pub(super) struct Replay<'r, 'c, 'a> {
    pub(super) call: &'r Call<'c, 'a, HostMemory>,
    pub(super) bound: &'r BoundCall,
    /// What each argument held before the call.
    pub(super) before: &'r [Option<Snapshot>],
    /// What each held after the plain function's run.
    pub(super) expected: &'r [Option<Snapshot>],
}

/// The terms that are added to one place.
#[derive(Clone, Copy, Default)]
struct Terms {
    count: f64,
    sum: f64,
    /// The sum of their sizes.
    size: f64,
}

impl Terms {
    fn add(&mut self, term: f64) {
        self.count += f64::from(term != 0.0);
        self.sum += term;
        self.size += term.abs();
    }
}

impl Replay<'_, '_, '_> {
    /// Whether some element stores what `found` holds, for each of these `places` of the operand at
    /// `position`. The answers stop soon after the first that is no.
    pub(super) fn are_stored(
        &self,
        position: usize,
        (found, places): (&Snapshot, &[usize]),
        agree: impl Fn(usize, Scalar) -> bool,
    ) -> Vec<bool> {
        in_batches(places, |places| {
            // The places start with the plain function's last values, so any other comes from a store.
            let mut is_stored = vec![false; places.len()];
            self.run(position, &mut |_| {}, &mut |output| {
                for (is_stored, &place) in is_stored.iter_mut().zip(places) {
                    let stored = || output.scalar(place).converted(found.scalar(place).dtype());
                    *is_stored = *is_stored || agree(place, stored());
                }
            });
            is_stored
        })
    }

    /// As [`Self::are_stored`], for whether `found` holds the sum of a place's terms in some order, if each
    /// term may be off by `ulps`.
    pub(super) fn are_sums(
        &self,
        position: usize,
        (found, places): (&Snapshot, &[usize]),
        ulps: f64,
    ) -> Vec<bool> {
        let before = self.before[position]
            .as_ref()
            .expect("a shared output is given");
        in_batches(places, |places| {
            let mut all = vec![Terms::default(); places.len()];
            for (terms, &place) in all.iter_mut().zip(places) {
                terms.add(before.scalar(place).to_f64());
            }
            // With the places cleared after each element, they then hold that element's terms.
            let clear =
                |output: &mut Snapshot| places.iter().for_each(|&place| output.clear(place));
            self.run(position, &mut { clear }, &mut |output| {
                for (terms, &place) in all.iter_mut().zip(places) {
                    terms.add(output.scalar(place).to_f64());
                }
                clear(output);
            });
            let is_sum = |(terms, &place): (&Terms, &usize)| {
                let found = found.scalar(place);
                let (stored, summed) = (
                    found.epsilon(),
                    found.converted(found.dtype().widened()).epsilon(),
                );
                let rounding = summed.unwrap_or(0.0) * (terms.count + ulps) * terms.size;
                (found.to_f64() - terms.sum).abs()
                    <= rounding + stored.unwrap_or(0.0) * terms.sum.abs()
            };
            all.iter().zip(places).map(is_sum).collect()
        })
    }

    /// Runs the plain function on copies of the arguments. `start` and then, after each element, `observe`
    /// get the operand at `position`.
    fn run(
        &self,
        position: usize,
        start: &mut dyn FnMut(&mut Snapshot),
        observe: &mut dyn FnMut(&mut Snapshot),
    ) {
        let (kernel, shape) = (self.call.kernel, &self.bound.shape);
        let copy = |(at, operand): (usize, &Operand)| {
            let is_read = matches!(operand.role, Role::In | Role::InOut);
            let array = if is_read { self.before } else { self.expected }.get(at)?;
            Some(array.as_ref()?.converted(ElementType::of(operand)))
        };
        let mut arrays = Vec::from_iter(kernel.operands.iter().enumerate().map(copy));
        // The strides of each operand's axes, in its units. An absent one has those of its core dimensions too.
        let strides =
            Vec::from_iter(kernel.operands.iter().zip(&arrays).map(|(operand, array)| {
                match array {
                    Some(array) => standard_strides(&array.shape)
                        .iter()
                        .map(|at| at * array.ty.scalars() as isize)
                        .collect(),
                    None => List::from_elem(0, operand.inner_rank()),
                }
            }));
        let index = kernel
            .operands
            .iter()
            .position(|it| it.addressing == Addressing::Index);
        let ranges = index
            .map(|at| self.bound.index_ranges(self.call, at))
            .unwrap_or_default();
        let body = kernel.reference.expect("the plain function has run");
        let failure = FirstFailure::new();
        let line = Line::whole(kernel, &failure);

        start(arrays[position].as_mut().expect("it was compared"));
        for number in 0..self.bound.count {
            let at = unravel(number, shape);
            let own = ranges.iter().zip(&at[at.len() - ranges.len()..]);
            let mut coordinates =
                List::from_iter(own.map(|(range, at)| range.start + at % range.len()));
            let view = |((operand, array), strides): (
                (&Operand, &mut Option<Snapshot>),
                &'_ List<isize>,
            )| {
                let outer = strides.len() - operand.inner_rank();
                let ptr = match array {
                    _ if operand.addressing == Addressing::Index => coordinates.as_mut_ptr().cast(),
                    Some(array) => {
                        // A reduced output has fewer axes. It gets every result at its first element.
                        let is_reduced = operand.role == Role::Out && outer < at.len();
                        let axes = at[at.len() - outer..].iter().zip(&array.shape).zip(strides);
                        let offset: isize = axes
                            .map(|((at, len), stride)| (at % len) as isize * stride)
                            .sum();
                        let bytes =
                            offset * array.ty.dtype.size() as isize * isize::from(!is_reduced);
                        array.address().wrapping_offset(bytes)
                    }
                    None => ptr::null_mut(),
                };
                (ptr, outer)
            };
            let starts = Vec::from_iter(
                kernel
                    .operands
                    .iter()
                    .zip(&mut arrays)
                    .zip(&strides)
                    .map(view),
            );
            let views = Vec::from_iter((kernel.operands.iter().zip(starts).zip(&strides)).map(
                |((operand, (ptr, outer)), strides)| FrameView {
                    strides: &strides[outer..][..operand.core.len()],
                    ..FrameView::elements(ptr, 0, operand.unit())
                },
            ));
            let frame = Frame {
                dims: &self.bound.dims,
                seed: [self.call.seed.key, self.call.seed.offset],
                indices: &(number as u64),
                ..Frame::new(1, &views, &line)
            };
            // SAFETY: each view is one element, row or whole array of a dense copy in the operand's own type.
            unsafe { invoke(kernel, body, &frame) };
            observe(arrays[position].as_mut().expect("it was compared"));
        }
    }
}

/// The answers for a batch of places at a time, until one is no.
fn in_batches(places: &[usize], answer: impl Fn(&[usize]) -> Vec<bool>) -> Vec<bool> {
    let mut answers = Vec::new();
    for batch in places.chunks(WATCHED) {
        let more = answer(batch);
        answers.extend(&more);
        if more.contains(&false) {
            break;
        }
    }
    answers
}
