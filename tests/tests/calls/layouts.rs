//! Random shapes and strides, against ndarray's arithmetic.

use fused_kernel::ndarray::{ArrayD, Axis, Zip, stack};
use fused_kernel::prelude::*;
use fused_kernel::{Element, Error, bounds::Variant};
use fused_kernel_tests::{
    On, Outcome, assert_near, assert_same, like_plain, same_everywhere, same_on_cpus,
};
use proptest::prelude::*;

use crate::kernels::{add, blend, divide, running_sum, weigh};
use crate::strided::{Strided, config, shapes, strided, sum_to};

#[fused_kernel]
fn turn([a, b, c]: [u8; 3], z: &mut Complex<f32>) -> [[i16; 2]; 2] {
    *z = Complex::new(z.im, z.re + 1.0);
    [[a as i16, b as i16], [c as i16, -(a as i16)]]
}

fn adds<T>(shape: &[usize], [a, b, out]: &[Strided; 3])
where
    T: Element + Outcome + From<u8> + std::ops::Add<Output = T>,
    add: Variant<T>,
{
    let (a, b) = (a.broadcast::<T>(shape, &[]), b.broadcast::<T>(shape, &[]));
    let expected = &a + &b;
    let (fresh, given) = like_plain(0, |on| {
        let mut given = out.whole::<T>(shape);
        add::on(on).map_into(&a, &b, &mut given).unwrap();
        (add::on(on).map(&a, &b).unwrap(), given)
    });
    assert!(fresh.is_standard_layout());
    assert_same(&fresh, &expected);
    assert_same(&given, &expected.broadcast(shape).unwrap());
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn scalars_of_every_size_broadcast(shape in shapes(0..=4), layouts in [strided(), strided(), strided()]) {
        adds::<u8>(&shape, &layouts);
        adds::<i16>(&shape, &layouts);
        adds::<f32>(&shape, &layouts);
        adds::<f64>(&shape, &layouts);
    }

    #[test]
    fn narrow_arrays_are_updated(shape in shapes(0..=4), x in strided(), y in strided()) {
        let y = y.broadcast::<bf16>(&shape, &[]);
        let updated = like_plain(0, |on| {
            let mut x = x.whole::<bf16>(&shape);
            blend::on(on).update(&mut x, &y).map(|()| x)
        });
        let expected = x.whole::<f32>(&shape) * (y.mapv(bf16::to_f32) + 2.0);
        assert_same(&updated.unwrap().mapv(bf16::to_f32), &expected);
    }

    #[test]
    fn small_arrays_and_complex_numbers_interleave(shape in shapes(0..=3), [pixels, z, out] in [strided(), strided(), strided()]) {
        let pixels = pixels.broadcast::<u8>(&shape, &[3]);
        let start = || z.whole::<f32>(&shape).mapv(|re| Complex::new(re, 7.0));
        let (z, out) = like_plain(0, |on| {
            let (mut z, mut out) = (start(), out.whole::<i16>(&[&shape[..], &[2, 2]].concat()));
            turn::on(on).map_into(&pixels, &mut z, &mut out).unwrap();
            (z, out)
        });
        assert_same(&z, &start().mapv(|z| Complex::new(7.0, z.re + 1.0)));
        let channel = |k| pixels.index_axis(Axis(pixels.ndim() - 1), k).broadcast(&*shape).unwrap().mapv(i16::from);
        let join = |a: ArrayD<i16>, b: ArrayD<i16>| stack![Axis(shape.len()), a, b];
        assert_same(&out, &join(join(channel(0), channel(1)), join(channel(2), -channel(0))));
    }

    #[test]
    fn the_lowest_failure_is_reported_and_its_output_kept(shape in shapes(1..=4), [a, b, out] in [strided(), strided(), strided()]) {
        let (a, b) = (a.broadcast::<i32>(&shape, &[]) * 12, b.broadcast::<i32>(&shape, &[]));
        let (result, found) = same_everywhere(|on| {
            let mut out = out.whole::<i32>(&shape);
            (divide::on(on).map_into(&a, &b, &mut out), out)
        });
        let mut expected = out.whole::<i32>(&shape);
        Zip::from(&mut expected).and_broadcast(&a).and_broadcast(&b).for_each(|out, &a, &b| *out = a.checked_div(b).unwrap_or(*out));
        assert_same(&found, &expected);
        let failed = if let Err(Error::Failed { index, .. }) = result { Some(index) } else { None };
        prop_assert_eq!(failed, b.broadcast(&*shape).unwrap().iter().position(|&b| b == 0));
    }

    #[test]
    fn rows_broadcast(shape in shapes(1..=3), [x, w, shift] in [strided(), strided(), strided()]) {
        let (outer, row) = shape.split_at(shape.len() - 1);
        let (x, w, shift) = (x.whole::<f32>(&shape), w.broadcast::<f32>(outer, row), shift.broadcast::<f32>(outer, &[]));
        let expected = (&x * &w + shift.view().insert_axis(Axis(shift.ndim())), x.sum_axis(Axis(outer.len())));
        // Rust's sum of nothing is -0, and ndarray's +0.
        assert_near(&like_plain(0, |on| weigh::on(on).map(&x, &w, &shift).unwrap()), &expected, 0.0);

        let [x, w, shift] = [x, w, shift].map(|wide| wide.map(|&value| f16::from_f32(value)));
        let (y, total) = like_plain(0, |on| weigh::on(on).map(&x, &w, &shift).unwrap());
        assert_near(&(y.mapv(f16::to_f32), total), &expected, 0.0);
    }

    #[test]
    fn scans_run_in_place(shape in shapes(1..=3), x in strided()) {
        let mut expected = x.whole::<f32>(&shape);
        expected.accumulate_axis_inplace(Axis(shape.len() - 1), |before, total| *total += before);
        let found = like_plain(0, |on| {
            let mut x = x.whole::<f32>(&shape);
            running_sum::on(on).update(&mut x).map(|()| x)
        });
        assert_same(&found.unwrap(), &expected);
    }

    #[test]
    fn any_axes_are_reduced(shape in shapes(0..=4), [x, y, out] in [strided(), strided(), strided()], chosen in 0..16u8) {
        let (x, y) = (x.whole::<f32>(&shape), y.broadcast::<f32>(&shape, &[]));
        let axes: Vec<_> = (0..shape.len()).rev().filter(|axis| chosen >> axis & 1 == 1).collect();
        let expected = axes.iter().fold(&x * (&y + 2.0), |sum, &axis| sum.sum_axis(Axis(axis)));
        for on in On::all() {
            let mut given = out.whole::<f32>(expected.shape());
            blend::on(on).reduce_into(Sum, &axes, &x, &y, &mut given).unwrap();
            prop_assert_eq!(&given, &expected, "{}", on);
            prop_assert_eq!(&blend::on(on).reduce(Sum, &axes, &x, &y).unwrap(), &expected, "{}", on);
        }
    }

    #[test]
    fn gradients_are_summed_to_their_inputs(shape in shapes(0..=4), [x, y, dz, out] in [strided(), strided(), strided(), strided()]) {
        let (x, y) = (x.broadcast::<f32>(&shape, &[]), y.broadcast::<f32>(&shape, &[]));
        let dz = dz.whole::<f32>((&x + &y).shape());
        let expected = (sum_to(&dz * (&y + 2.0), x.shape()), sum_to(&dz * &x, y.shape()));
        assert_same(&same_on_cpus(0.0, |on| blend::on(on).vjp(&x, &y, &dz).unwrap()), &expected);

        let start = || (out.whole::<f32>(x.shape()), out.whole::<f32>(y.shape()));
        let added = same_on_cpus(0.0, |on| {
            let (mut dx, mut dy) = start();
            blend::on(on).vjp_add_into(&x, &y, &dz, (&mut dx, &mut dy)).unwrap();
            (dx, dy)
        });
        assert_same(&added, &(expected.0 + start().0, expected.1 + start().1));
    }

    #[test]
    fn gradients_of_rows_are_summed(shape in shapes(1..=3), [x, w, shift, dy] in [strided(), strided(), strided(), strided()]) {
        let (outer, row) = shape.split_at(shape.len() - 1);
        let (x, w, shift) = (x.whole::<f32>(&shape), w.broadcast::<f32>(outer, row), shift.broadcast::<f32>(outer, &[]));
        let dy = dy.whole::<f32>(&shape);
        let expected = (&dy * &w + 3.0, sum_to(&dy * &x, w.shape()), sum_to(dy.sum_axis(Axis(outer.len())), shift.shape()));
        assert_near(&same_on_cpus(0.0, |on| weigh::on(on).vjp(&x, &w, &shift, (&dy, 3.0)).unwrap()), &expected, 0.0);
    }
}
