//! Arrays that start or end at a page which may not be touched.

use std::{ptr, slice};

use fused_kernel::ndarray::{ArrayViewMut2, s};
use fused_kernel::prelude::*;
use fused_kernel::{Element, bounds::Variant};
use fused_kernel_tests::On;

use crate::{add, normalise, scale};

const BYTES: usize = 1 << 16;

/// Memory between two such pages.
struct Guarded(*mut u8);

impl Guarded {
    fn new() -> Self {
        // SAFETY: it maps fresh memory, and opens the middle third.
        unsafe {
            let all = libc::mmap(
                ptr::null_mut(),
                3 * BYTES,
                libc::PROT_NONE,
                libc::MAP_PRIVATE | libc::MAP_ANON,
                -1,
                0,
            );
            assert_ne!(all, libc::MAP_FAILED);
            assert_eq!(
                libc::mprotect(all.add(BYTES), BYTES, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            Self(all.add(BYTES).cast())
        }
    }

    /// A matrix against the first guard, or the second.
    fn matrix<T: Element>(
        &mut self,
        shape: (usize, usize),
        at_end: bool,
        value: T,
    ) -> ArrayViewMut2<'_, T> {
        // SAFETY: the memory is this value's own, and holds only numbers.
        let all = unsafe { slice::from_raw_parts_mut(self.0.cast::<T>(), BYTES / size_of::<T>()) };
        let start = if at_end {
            all.len() - shape.0 * shape.1
        } else {
            0
        };
        let mut matrix = ArrayViewMut2::from_shape(shape, &mut all[start..]).unwrap();
        matrix.fill(value);
        matrix
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: `new` mapped it.
        unsafe { libc::munmap(self.0.sub(BYTES).cast(), 3 * BYTES) };
    }
}

fn each_case(mut test: impl FnMut(On, (usize, usize), bool)) {
    for on in On::cpus() {
        for rows in [1, 3, 17, 67] {
            for columns in [1, 2, 3, 4, 17, 67] {
                test(on, (rows, columns), false);
                test(on, (rows, columns), true);
            }
        }
    }
}

fn adds<T: Element + From<u8>>()
where
    add: Variant<T>,
{
    let (mut input, mut output) = (Guarded::new(), Guarded::new());
    each_case(|on, (rows, columns), at_end| {
        let x = input.matrix((rows, columns), at_end, T::from(1));
        let mut y = output.matrix((columns, rows), at_end, T::from(0));
        add::on(on)
            .map_into(x.t(), x.column(columns - 1), &mut y)
            .unwrap();
        add::on(on)
            .update(y.view_mut().reversed_axes(), x.slice(s![..;-1, ..;-1]))
            .unwrap();
        assert!(y.iter().all(|&y| y == T::from(3)));
        let mut y = output.matrix((rows, columns), at_end, T::from(0));
        add::on(on).map_into(&x, &x, &mut y).unwrap();
        add::on(on)
            .update(y.column_mut(columns - 1), x.column(0))
            .unwrap();
        assert_eq!(y[[rows - 1, columns - 1]], T::from(3));
    });
}

#[test]
fn no_layout_touches_memory_outside_its_array() {
    adds::<u8>();
    adds::<i16>();
    adds::<f32>();
    adds::<f64>();
}

#[test]
fn nor_do_rows_sums_and_conversions() {
    let (mut input, mut output) = (Guarded::new(), Guarded::new());
    each_case(|on, (rows, columns), at_end| {
        let x = input.matrix((rows, columns), at_end, 0.0f32);
        let mut y = output.matrix((rows, columns), at_end, 0.0);
        normalise::on(on).map_into(&x, &mut y).unwrap();
        assert!(y.iter().all(|&y| y == 1.0 / columns as f32));

        let x = input.matrix((rows, columns), at_end, f16::ONE);
        let mut sums = output.matrix((1, columns), at_end, f16::ONE);
        scale::on(on)
            .vjp_add_into(&x, x.row(0), &x, (Absent, sums.row_mut(0)))
            .unwrap();
        assert!(sums.iter().all(|sum| sum.to_f32() == 1.0 + rows as f32));
    });
}
