//! An argument, laid out at random inside a larger buffer.

use crate::values::Value;
use fastrand::Rng;
use fused_kernel::cuda::cudarc::driver::CudaStream;
use fused_kernel::cuda::{DeviceArray, DeviceView, DeviceViewMut};
use fused_kernel::ndarray::{ArrayViewD, ArrayViewMutD, IxDyn, ShapeBuilder, StrideShape, aview1};
use fused_kernel::{Backend, bounds::Storable};
use fused_random::Bits;
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    shape: Vec<usize>,
    strides: Vec<isize>,
    /// The lowest position in the buffer that is used.
    start: usize,
    pub(crate) buffer: usize,
    /// The number of scalars in an element. All else here counts elements.
    width: usize,
}

impl Layout {
    pub(crate) fn new(shape: &[usize], width: usize, rng: &mut Rng, is_standard: bool) -> Self {
        let is_standard = is_standard || shape.contains(&0);
        let mut order = Vec::from_iter((0..shape.len()).rev());
        if !is_standard && rng.bool() {
            rng.shuffle(&mut order);
        }
        let (mut strides, mut span) = (vec![0; shape.len()], 1);
        for axis in order {
            let step = if is_standard {
                1
            } else {
                [1, 1, 1, -1, 2, -3_isize][rng.usize(..6)]
            };
            strides[axis] = step * span as isize;
            span *= step.unsigned_abs() * shape[axis].max(1);
            span += usize::from(!is_standard && rng.u8(..4) == 0);
        }
        let start = [0, 0, 16, 1][rng.usize(..4)];
        Self {
            shape: shape.to_vec(),
            strides,
            start,
            buffer: start + span + rng.usize(..2),
            width,
        }
    }

    /// The position in the buffer of index zero.
    fn origin(&self) -> usize {
        let axes = self.shape.iter().zip(&self.strides);
        self.start
            + axes
                .map(|(length, stride)| length.saturating_sub(1) * stride.min(&0).unsigned_abs())
                .sum::<usize>()
    }

    /// The position of each scalar, in row-major order.
    pub(crate) fn positions(&self) -> Vec<usize> {
        let elements = self.shape.iter().zip(&self.strides).fold(
            vec![self.origin()],
            |outer, (&length, &stride)| {
                outer
                    .iter()
                    .flat_map(|at| {
                        (0..length as isize).map(move |i| at.wrapping_add_signed(i * stride))
                    })
                    .collect()
            },
        );
        let scalars = |at: usize| at * self.width..(at + 1) * self.width;
        elements.into_iter().flat_map(scalars).collect()
    }

    fn for_ndarray(&self) -> StrideShape<IxDyn> {
        IxDyn(&self.shape).strides(IxDyn(&Vec::from_iter(
            self.strides.iter().map(|&stride| stride as usize),
        )))
    }
}

type Fetch = fn(&Array, &dyn Any) -> Vec<Bits>;

/// An argument, whose type the caller knows. The first view makes its buffer.
pub struct Array {
    pub(crate) layout: Layout,
    /// `None` if the argument is absent.
    pub(crate) before: Option<Vec<Bits>>,
    stream: Arc<CudaStream>,
    buffer: Option<(Box<dyn Any>, Fetch)>,
}

fn bits_of<'a, T: Value + 'a>(values: impl IntoIterator<Item = &'a T>) -> Vec<Bits> {
    let mut bits = Vec::new();
    values.into_iter().for_each(|value| value.write(&mut bits));
    bits
}

impl Array {
    pub(crate) fn new(layout: Layout, before: Option<Vec<Bits>>, stream: &Arc<CudaStream>) -> Self {
        Self {
            layout,
            before,
            stream: stream.clone(),
            buffer: None,
        }
    }

    /// The whole buffer, as the call left it.
    pub(crate) fn after(&self) -> Option<Vec<Bits>> {
        self.buffer
            .as_ref()
            .map(|(buffer, fetch)| fetch(self, &**buffer))
    }

    /// Whether an optional argument is passed.
    pub fn is_present(&self) -> bool {
        self.before.is_some()
    }

    fn typed<T: Value>(&self) -> Vec<T> {
        let elements = self.before.as_deref().unwrap_or_default().chunks(T::WIDTH);
        elements.map(|bits| T::read(Some(bits), &[])).collect()
    }

    /// The shape of an index of this rank.
    pub fn shape<const RANK: usize>(&self) -> [usize; RANK] {
        std::array::from_fn(|axis| self.layout.shape[axis])
    }

    /// The ranges of an index of this rank.
    pub fn ranges<const RANK: usize>(&self) -> [Range<usize>; RANK] {
        let coordinates = self.typed::<usize>().split_off(self.layout.start);
        std::array::from_fn(|axis| {
            let start = match self.layout.shape.contains(&0) {
                true => 0,
                false => coordinates[axis],
            };
            start..start + self.layout.shape[axis]
        })
    }

    fn keep<B: Any>(&mut self, buffer: B, fetch: Fetch) -> &mut B {
        self.buffer
            .insert((Box::new(buffer), fetch))
            .0
            .downcast_mut()
            .expect("it was just stored")
    }

    /// The only element.
    pub fn scalar<T: Copy + Value>(&self) -> T {
        self.typed()[self.layout.start]
    }

    /// A mutable view for a CPU call.
    pub fn view_mut<T: Copy + Value>(&mut self) -> ArrayViewMutD<'_, T> {
        let layout = self.layout.clone();
        let buffer = self.keep(self.typed::<T>(), |_, buffer| {
            bits_of(buffer.downcast_ref::<Vec<T>>().expect("it is a `Vec`"))
        });
        ArrayViewMutD::from_shape(layout.for_ndarray(), &mut buffer[layout.start..])
            .expect("the layout fits")
    }

    /// A read-only view for a CPU call.
    pub fn view<T: Copy + Value>(&mut self) -> ArrayViewD<'_, T> {
        let view = self.view_mut::<T>().raw_view();
        // SAFETY: the buffer lives, unchanged, while `self` is borrowed.
        unsafe { view.deref_into_view() }
    }

    fn upload<T: Storable + Value>(&mut self) -> &mut DeviceArray<T> {
        let buffer = self
            .stream
            .upload(&aview1(&self.typed::<T>()))
            .expect("the upload succeeds");
        self.keep(buffer, |array, buffer| {
            bits_of(
                &array
                    .stream
                    .download::<T>(buffer.downcast_ref().expect("it is on the device"))
                    .expect("the launch succeeded"),
            )
        })
    }

    /// Uploads the buffer, and gives a mutable view of it.
    pub fn device_view_mut<T: Storable + Value>(&mut self) -> DeviceViewMut<'_, T> {
        let layout = self.layout.clone();
        self.upload()
            .view_mut()
            .strided(layout.origin(), &layout.shape, &layout.strides)
            .expect("the layout fits")
    }

    /// Uploads the buffer, and gives a read-only view of it.
    pub fn device_view<T: Storable + Value>(&mut self) -> DeviceView<'_, T> {
        let layout = self.layout.clone();
        self.upload()
            .view()
            .strided(layout.origin(), &layout.shape, &layout.strides)
            .expect("the layout fits")
    }
}
