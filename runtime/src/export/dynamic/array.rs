//! Another library's array, and the checks that make it one that a back end can take.

use std::ptr;

use super::field_count;
use crate::abi::{DType, Operand};
use crate::call::ElementType;
use crate::export::view::ByteView;
use crate::shape::footprint::Footprint;
use crate::shape::{List, checked_len};

/// An array on the host or on a GPU, with no promise of alignment or of distinct elements.
#[derive(Debug)]
pub(crate) struct Array {
    pub(crate) ty: ElementType,
    /// That of the element at index zero.
    pub(crate) address: *mut u8,
    pub(crate) shape: List<usize>,
    /// In elements.
    pub(crate) strides: List<isize>,
}

impl Array {
    /// Gives it the type `stored`, whose foreign form it has. An error continues a sentence that starts with its name.
    pub(super) fn conform(&mut self, operand: &Operand, stored: ElementType) -> Result<(), String> {
        let len = checked_len(&self.shape, self.ty.size());
        let is_empty = len.map_err(|error| format!("is too large: {error}"))? == 0;
        // Libraries leave any value in a stride that is never used.
        for (stride, &len) in self.strides.iter_mut().zip(&self.shape) {
            if is_empty || len == 1 {
                *stride = 0;
            }
        }
        if let Some(record) = operand.record {
            let (name, count) = (record.name, field_count(record));
            let count = count.ok_or_else(|| format!("cannot hold a `{name}`"))?;
            self.group_fields(count, name, is_empty)?;
        }
        self.ty = stored;
        let align = (operand.record).map_or(stored.dtype.size(), |record| record.align);
        if is_empty {
            // To a body, null means absent.
            self.address = ptr::without_provenance_mut(align.max(16));
        } else if self.address.is_null() {
            return Err("has no memory".to_owned());
        } else if self.address.addr() & (align - 1) != 0 {
            return Err(format!("is not aligned to {align} bytes; pass a copy"));
        }
        Ok(())
    }

    /// Takes the last axis as the fields of the struct `name`.
    fn group_fields(&mut self, count: usize, name: &str, is_empty: bool) -> Result<(), String> {
        let shape = &self.shape;
        if shape.last() != Some(&count) {
            return Err(format!(
                "has shape {shape:?}, but must end in [{count}] for the fields of `{name}`"
            ));
        }
        self.shape.pop();
        let are_adjacent = self.strides.pop() == Some(1) || count == 1 || is_empty;
        if !are_adjacent || self.strides.iter().any(|it| it % count as isize != 0) {
            return Err(format!(
                "is not laid out as an array of `{name}`; pass a contiguous copy"
            ));
        }
        (self.strides.iter_mut()).for_each(|stride| *stride /= count as isize);
        Ok(())
    }

    /// Refuses a `bool` that is not 0 or 1, and an `i64` that is negative where it stands for a `usize`.
    ///
    /// # Safety
    /// It is on the host, and may be read.
    pub(super) unsafe fn check_values(&self, is_signed: bool) -> Result<(), &'static str> {
        let view = || {
            let steps = self.strides.iter().map(|it| it * self.ty.size() as isize);
            ByteView::new(self.address, self.ty, self.shape.iter().copied().zip(steps))
        };
        match self.ty.dtype {
            // SAFETY: the caller's promise.
            DType::Bool if unsafe { view().any_bits() > [1] } => {
                Err("holds a `bool` whose byte is neither 0 nor 1")
            }
            // SAFETY: the caller's promise.
            DType::Usize if is_signed && i64::from_ne_bytes(unsafe { view().any_bits() }) < 0 => {
                Err("must not be negative")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn footprint(&self) -> Footprint<'_> {
        Footprint {
            address: self.address.addr() as u64,
            size: self.ty.size(),
            unit: self.ty.size(),
            shape: &self.shape,
            strides: &self.strides,
        }
    }
}
