//! Shared outputs.

use fused_kernel::ndarray::{Array1, Array2, ArrayViewMut1, arr1};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_same, like_plain, near_plain, noise};

use crate::kernels::*;
use crate::layouts::{below, layouts};

#[test]
fn a_histogram_adds_to_what_its_bins_held() {
    for (len, distinct) in [(0, 1), (1, 256), (700, 1), (700, 3), (3000, 256)] {
        let pixels = below(distinct, len, 1).mapv(|value| value as u8);
        let count = |bin| pixels.iter().filter(|v| usize::from(**v) == bin).count() as u32;
        for layout in 0..3 {
            let bins = like_plain(0, |on| {
                let bins = &mut layouts(&Array1::from_elem(256, 10))[layout];
                (histogram::on(on).map(&pixels, &mut *bins)).map(|()| bins.clone())
            });
            assert_same(
                &bins.unwrap(),
                &Array1::from_shape_fn(256, |bin| 10 + count(bin)),
            );
        }
    }
}

#[test]
fn each_shared_output_has_its_own_way_to_combine() {
    let (values, radii) = (
        noise::<f64, _>((30, 41), 2),
        noise::<f64, _>(41, 3).abs() / 2.0,
    );
    let (_, count, _) = near_plain(1e-12, |on| {
        let (mut sum, mut count, mut peak) = ([1.0; 7], [0; 7], [1.9; 7]);
        let done = by_ring::on(on).map(&values, &radii, &mut sum, &mut count, &mut peak);
        done.map(|()| (sum, count, peak))
    })
    .unwrap();
    assert_eq!(count.iter().sum::<u32>(), 30 * 41);
}

#[test]
fn stores_leave_other_places_alone_and_on_the_cpu_the_last_one_stays() {
    let keys = noise::<f32, _>((40, 21), 4);
    let write = |on: On, slots: &Array1<i64>| {
        let mut cache = Array2::from_elem((64, 24), f16::ONE);
        (cache_write::on(on).map(&keys, slots, &mut cache)).map(|()| cache)
    };
    let distinct = Array1::from_shape_fn(40, |k| (k as i64 * 27) % 64 - 3);
    like_plain(0, |on| write(on, &distinct)).unwrap();

    let colliding = below(3, 40, 5).mapv(i64::from);
    for on in On::cpus() {
        assert_same(&write(on, &colliding), &write(On::Reference, &colliding));
    }
}

#[fused_fn]
fn deposit(grid: &mut ArrayViewMut2<Complex<f64>>, at: [usize; 2], charge: Complex<f64>) {
    grid[at] -= charge;
}

/// Every way to spell an update.
#[fused_kernel(types(T = [f32, i16]))]
fn spellings(
    #[index] i: usize,
    cell: u32,
    value: T,
    mut grid: ArrayViewMut2<Complex<f64>>,
    mut lows: ArrayViewMut1<[T; 2]>,
    mut bytes: ArrayViewMut1<u8>,
    mut by_parity: ArrayViewMut1<[usize; 2]>,
    peaks: Option<ArrayViewMut2<T>>,
) -> usize {
    deposit(
        &mut grid,
        [i % 2, cell as usize],
        Complex::new(1.0, i as f64),
    );
    lows[cell as usize % 2][1] = value.min(lows[cell as usize % 2][1]);
    if let Some(byte) = bytes.get_mut(cell as usize) {
        *byte = byte.wrapping_add(3).wrapping_sub(i as u8);
    }
    by_parity[0][i % 2] += i;
    if let Some(mut peaks) = peaks {
        for peak in peaks.row_mut(cell as usize) {
            *peak = (*peak).max(value);
        }
    }
    grid.len() + i
}

#[test]
fn an_update_may_be_spelled_in_any_way() {
    let (cells, values) = (below(5, 150, 6), noise::<f32, _>(150, 7));
    macro_rules! run {
        ($on:expr, $values:expr, $first:expr, $peaks:expr) => {{
            let (mut grid, mut lows) = (Array2::zeros((2, 5)), vec![[$first; 2]; 2]);
            let (mut bytes, mut by_parity) = (arr1(&[1, 2, 3]), vec![[1; 2]]);
            let on = spellings::on($on);
            let sizes = on.map(
                ..,
                &cells,
                $values,
                &mut grid,
                &mut lows,
                &mut bytes,
                &mut by_parity,
                $peaks,
            );
            (sizes.unwrap(), grid, lows, bytes, by_parity)
        }};
    }
    like_plain(0, |on| {
        let mut peaks = Array2::zeros((5, 3));
        (run!(on, &values, 0.5f32, Some(&mut peaks)), peaks)
    });
    let values = values.mapv(|value| (value * 1e4) as i16);
    let (.., by_parity) = like_plain(0, |on| run!(on, &values, 7i16, Absent));
    assert_eq!(by_parity, [[1 + 74 * 75, 1 + 75 * 75]]);
}
