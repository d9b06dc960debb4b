//! Arithmetic on the fields of records. Padding is never read.

use half::{bf16, f16};

use crate::abi::{DType, Record, RecordField};

impl RecordField {
    /// The field's value in the record at `record`, if it is a float.
    ///
    /// # Safety
    /// The pointer is to a record that has this field, initialised.
    #[inline]
    pub(crate) unsafe fn float(&self, record: *const u8) -> Option<f64> {
        // SAFETY: the field is there, and has this type.
        unsafe {
            let field = record.add(self.offset);
            match self.dtype {
                DType::F32 => Some(field.cast::<f32>().read_unaligned().into()),
                DType::F64 => Some(field.cast::<f64>().read_unaligned()),
                DType::F16 => Some(field.cast::<f16>().read_unaligned().into()),
                DType::Bf16 => Some(field.cast::<bf16>().read_unaligned().into()),
                _ => None,
            }
        }
    }

    /// Stores `value`, rounded, in a float field. Any other field gets its value in a gradient.
    ///
    /// # Safety
    /// The pointer is to room for a record that has this field.
    #[inline]
    pub(crate) unsafe fn set(&self, record: *mut u8, value: f64) {
        let bits = match self.dtype {
            DType::F32 => (value as f32).to_bits().into(),
            DType::F64 => value.to_bits(),
            DType::F16 => f16::from_f32(value as f32).to_bits().into(),
            DType::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
            _ => self.zero,
        };
        // SAFETY: the field is there, and has this size.
        unsafe {
            let field = record.add(self.offset);
            match self.dtype.size() {
                1 => field.write(bits as u8),
                2 => field.cast::<u16>().write_unaligned(bits as u16),
                4 => field.cast::<u32>().write_unaligned(bits as u32),
                _ => field.cast::<u64>().write_unaligned(bits),
            }
        }
    }
}

impl Record {
    /// Sets the adjacent records in `bytes` to a gradient of zero.
    ///
    /// # Safety
    /// The pointer is valid for that many bytes, which are whole records.
    pub(crate) unsafe fn clear(&self, records: *mut u8, bytes: usize) {
        // SAFETY: each record is inside those bytes.
        unsafe {
            records.write_bytes(0, bytes);
            for field in self.fields.iter().filter(|field| field.zero != 0) {
                (0..bytes)
                    .step_by(self.size)
                    .for_each(|start| field.set(records.add(start), 0.0));
            }
        }
    }

    /// Adds the float fields of the adjacent records in `bytes` to those at `to`.
    ///
    /// # Safety
    /// Both pointers are to that many bytes of whole, initialised records.
    pub(super) unsafe fn add(&self, to: *mut u8, from: *const u8, bytes: usize) {
        for field in self.fields {
            for start in (0..bytes).step_by(self.size) {
                // SAFETY: the record is inside those bytes.
                unsafe {
                    let (to, from) = (to.add(start), from.add(start));
                    if let Some((old, term)) = field.float(to).zip(field.float(from)) {
                        field.set(to, old + term);
                    }
                }
            }
        }
    }
}
