//! The checker on indices, whole arrays, shared outputs and structs.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fused_kernel::ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, array, s};
use fused_kernel::prelude::*;
use fused_kernel::{Checker, Error, fused};
use fused_kernel_tests::*;

#[fused]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Sample {
    column: u8,
    value: f64,
}

/// The library's `exp` and std's differ in a last bit here and there.
#[fused_kernel]
fn sampled(#[index] [y, x]: [usize; 2], table: ArrayView1<Sample>, by: Sample) -> Sample {
    Sample {
        column: x as u8 + by.column,
        value: (table[y].value * x as f64).exp() * by.value,
    }
}

#[test]
fn a_report_gives_coordinates_and_the_field_of_a_struct() {
    let table = noise::<f64, _>(80, 1).mapv(|value| Sample { column: 0, value });
    let (table, by) = (
        table.slice(s![..;-2]),
        Sample {
            column: 1,
            value: 1.0,
        },
    );
    for on in On::compiled() {
        let found = sampled::on(&Checker::new(on))
            .map([5..40, 0..30], table, by)
            .unwrap();
        assert_eq!(found[[0, 7]].column, 8);
    }
    let checker = Checker::new(Serial).ulps(0);
    let error = sampled::on(&checker)
        .map([5..40, 0..30], table, by)
        .unwrap_err();
    assert!(
        error.to_string().contains("at byte 8 of the `Sample`"),
        "{error}"
    );
    let report = checker.worst().unwrap();
    let coordinates = vec![5.0 + report.index[0] as f64, report.index[1] as f64];
    assert_eq!(
        report.inputs,
        [("index", coordinates), ("by", vec![1.0, 1.0])]
    );
}

#[fused_kernel(storage(f16))]
fn deposit(bin: u32, mass: f32, mut bins: ArrayViewMut1<f32>) {
    bins[bin as usize] += mass;
}

static CALLS: AtomicU32 = AtomicU32::new(0);

/// Gives the kernel, which is the second to call it, another value than the plain function.
#[fused_fn(opaque)]
fn fickle(x: f32) -> f32 {
    x + f32::from(CALLS.fetch_add(1, Relaxed) == 1)
}

#[fused_kernel]
fn deposit_wrongly(mass: f32, mut bins: ArrayViewMut1<f32>) {
    bins[1] += fickle(mass);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn float_additions_may_be_reordered_but_not_wrong() {
    // A running total of so many terms drifts by thousands of ULP.
    let bins = Array2::from_shape_fn((300, 400), |(_, at)| at as u32 % 2);
    let (checker, mut total) = (Checker::new(Parallel), array![1.0_f32, 0.0]);
    deposit::on(&checker).map(&bins, 0.1, &mut total).unwrap();
    assert!(checker.worst().unwrap().ulps > 64, "{:?}", checker.worst());
    let strict = deposit::on(&Checker::new(Parallel).ulps(4)).map(&bins, 0.1, &mut total);
    assert!(matches!(strict, Err(Error::Mismatch(_))), "{strict:?}");
    deposit::on(&checker)
        .map(&bins, 0.1, &mut Array1::<f16>::default(2))
        .unwrap();

    let wrong = deposit_wrongly::on(&checker)
        .map(0.5, &mut [0.0, 2.0])
        .unwrap_err();
    assert_eq!(
        wrong.to_string().split(" (").next(),
        Some("kernel `deposit_wrongly`: `bins` at [1] is 3.5, and the plain function gives 2.5")
    );
    let outside = deposit::on(&checker).map(&[0, 2], 1.0, &mut [0.0_f32; 2]);
    assert!(
        matches!(outside, Err(Error::Failed { index: 1, .. })),
        "{outside:?}"
    );
}

#[cfg(feature = "cuda")]
mod on_a_gpu {
    use super::*;

    #[fused_kernel]
    fn claim(#[index] i: usize, rng: &mut Rng, mut owners: ArrayViewMut1<u32>) {
        owners[i % 3] = rng.bits::<u32>();
    }

    #[fused_fn(opaque, cuda = "x + 1000")]
    fn differs(x: u32) -> u32 {
        x
    }

    #[fused_kernel]
    fn claim_wrongly(owner: u32, mut owners: ArrayViewMut1<u32>) {
        owners[0] = differs(owner);
    }

    #[test]
    fn any_one_of_several_stores_may_stay() {
        let stream = stream();
        let checker = Checker::new(&stream);
        let driver = fused_test_driver::TestDriver::loaded();
        let order = driver.map(|driver| driver.set(fused_test_driver::Setting::Reverse, 1));
        let claimed = claim::on(&checker).map(700, Seed::new(1, 0), &mut [0; 4]);
        driver
            .zip(order)
            .map(|(driver, order)| driver.set(fused_test_driver::Setting::Reverse, order));
        assert_eq!(claimed, Ok(()));
        // The test driver then runs the first element last.
        assert!(driver.is_none() || checker.worst().unwrap().ulps > 0);

        let wrong = claim_wrongly::on(&checker).map(&[1, 2, 3], &mut [0]);
        assert!(matches!(wrong, Err(Error::Mismatch(_))), "{wrong:?}");
    }
}
