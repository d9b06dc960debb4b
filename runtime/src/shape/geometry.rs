//! Where the elements of a view are, and the checked ways to get one view from another.

use ndarray::SliceInfoElem;

use super::footprint::Footprint;
use super::{List, checked_len, standard_strides};
use crate::error::Error;

/// The layout of a view. Offsets and strides count elements, and every index gives an element of the viewed memory.
#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    pub(crate) offset: isize,
    pub(crate) shape: List<usize>,
    pub(crate) strides: List<isize>,
}

impl Geometry {
    pub(crate) fn standard(shape: &[usize]) -> Self {
        Self {
            offset: 0,
            shape: shape.into(),
            strides: standard_strides(shape),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn axes(&self) -> impl Iterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    fn refuse<T>(&self, action: &str, why: &str) -> Result<T, Error> {
        let Self { shape, strides, .. } = self;
        Err(Error::Shape(format!(
            "cannot {action} a view of shape {shape:?} and strides {strides:?}: {why}"
        )))
    }

    pub(crate) fn is_standard(&self) -> bool {
        let mut pairs = self.axes().zip(standard_strides(&self.shape));
        self.len() == 0 || pairs.all(|((len, own), standard)| len == 1 || own == standard)
    }

    fn require_standard(&self, action: &str) -> Result<(), Error> {
        if self.is_standard() {
            return Ok(());
        }
        self.refuse(action, "it is not in standard layout")
    }

    pub(crate) fn reshape(&self, shape: &[usize]) -> Result<Self, Error> {
        self.require_standard("reshape")?;
        if checked_len(shape, 1)? != self.len() {
            let why = format!("{shape:?} has another number of elements");
            return self.refuse("reshape", &why);
        }
        Ok(Self {
            offset: self.offset,
            ..Self::standard(shape)
        })
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn strided(
        &self,
        offset: usize,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        self.require_standard("restride")?;
        let refuse = |why: &str| {
            let why = format!("offset {offset}, shape {shape:?} and strides {strides:?} {why}");
            self.refuse("restride", &why)
        };
        if shape.len() != strides.len() {
            return refuse("differ in rank");
        }
        if checked_len(shape, 1)? == 0 {
            return Ok(Self::standard(shape));
        }
        let axes = shape.iter().copied().zip(strides.iter().copied());
        let reach = super::footprint::reach(axes.clone(), 1, 1);
        let (lowest, highest) = (offset as i128 + reach.start, offset as i128 + reach.end - 1);
        if lowest < 0 || highest >= self.len() as i128 {
            return refuse(&format!("reach from element {lowest} to {highest}"));
        }
        let strides = axes.map(|(len, stride)| if len > 1 { stride } else { 0 });
        Ok(Self {
            offset: self.offset + offset as isize,
            shape: shape.into(),
            strides: strides.collect(),
        })
    }

    /// Refuses a layout in which two indices might give one element.
    #[cfg(feature = "cuda")]
    pub(crate) fn distinct(self) -> Result<Self, Error> {
        match self.footprint().overlaps_itself() {
            true => self.refuse("write to", "it overlaps itself"),
            false => Ok(self),
        }
    }

    /// Its place in the memory, as if each element were one byte.
    pub(crate) fn footprint(&self) -> Footprint<'_> {
        Footprint {
            address: self.offset as u64,
            size: 1,
            unit: 1,
            shape: &self.shape,
            strides: &self.strides,
        }
    }

    pub(crate) fn permute(&self, axes: &[usize]) -> Result<Self, Error> {
        let rank = self.shape.len();
        if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
            return self.refuse("permute", &format!("{axes:?} does not list each axis once"));
        }
        let mut permuted = self.clone();
        for (to, &from) in axes.iter().enumerate() {
            (permuted.shape[to], permuted.strides[to]) = (self.shape[from], self.strides[from]);
        }
        Ok(permuted)
    }

    pub(crate) fn reversed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// The `len` positions of `axis` from `start` on, which are in range.
    pub(crate) fn narrow(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut piece = self.clone();
        piece.shape[axis] = len;
        if piece.len() > 0 {
            piece.offset += start as isize * self.strides[axis];
        }
        piece
    }

    pub(crate) fn slice(&self, cuts: &[SliceInfoElem]) -> Result<Self, Error> {
        if cuts.iter().filter(|cut| !cut.is_new_axis()).count() != self.shape.len() {
            return self.refuse("slice", "each axis needs one range or index");
        }
        let mut sliced = Self::standard(&[]);
        sliced.offset = self.offset;
        let mut axes = self.axes();
        for cut in cuts {
            let (len, stride) =
                if cut.is_new_axis() { None } else { axes.next() }.unwrap_or((1, 0));
            let len = len as isize;
            let from_start = |at: isize| if at < 0 { at + len } else { at };
            let (start, end, step) = match *cut {
                SliceInfoElem::Slice { start, end, step } => {
                    (from_start(start), end.map_or(len, from_start), step)
                }
                SliceInfoElem::Index(index) => {
                    (from_start(index), from_start(index).saturating_add(1), 1)
                }
                SliceInfoElem::NewAxis => (0, 1, 1),
            };
            if step == 0 || !(0..=len).contains(&start) || !(0..=len).contains(&end) {
                let why = format!("`{cut}` does not fit an axis of length {len}");
                return self.refuse("slice", &why);
            }
            let count = ((end - start).max(0) as usize).div_ceil(step.unsigned_abs());
            if count > 0 {
                sliced.offset += if step < 0 { end - 1 } else { start } * stride;
            }
            if !cut.is_index() {
                sliced.shape.push(count);
                let stride = if count > 1 { stride * step } else { 0 };
                sliced.strides.push(stride);
            }
        }
        Ok(sliced)
    }
}
