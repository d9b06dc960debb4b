//! What errors say, and that they lose nothing.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array2, Array3, ArrayD, arr0, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, like_plain};

use crate::kernels::{add, blend, divide, pick, weigh};

#[fused_kernel]
fn grey([r, g, b]: [f32; 3]) -> f32 {
    r + g + b
}

const SPEND_LINE: u32 = line!() + 4;
#[fused_kernel]
fn spend(balance: &mut i32, amount: i32) {
    *balance -= amount;
    assert!(*balance >= 0, "overdrawn");
}

#[track_caller]
fn says<T: std::fmt::Debug>(expected: &str, call: impl Fn(On) -> Result<T, Error>) {
    for on in On::compiled() {
        assert_eq!(call(on).unwrap_err().to_string(), expected, "{on}");
    }
}

fn zeros(shape: &[usize]) -> ArrayD<f32> {
    ArrayD::zeros(shape)
}

#[test]
fn wrong_shapes_name_the_parameters() {
    says(
        "kernel `blend`: `x` [2, 3] and `y` [2] do not broadcast together",
        |on| blend::on(on).map(&zeros(&[2, 3]), &zeros(&[2])),
    );
    says(
        "kernel `weigh`: core dimension `n` is 768 in `x` [4, 768] but 512 in `w` [512]",
        |on| weigh::on(on).map(&zeros(&[4, 768]), &zeros(&[512]), 0.0),
    );
    says(
        "kernel `weigh`: `w` has shape [], but must end in [n]",
        |on| weigh::on(on).map(&zeros(&[4]), 1.0, 0.0),
    );
    says(
        "kernel `grey`: `argument_0` has shape [3, 4], but must end in [3]",
        |on| grey::on(on).map(&zeros(&[3, 4])),
    );
    says(
        "kernel `blend`: `x` has shape [3], but must have [2, 3], given `y` [2, 3]",
        |on| blend::on(on).update(&mut zeros(&[3]), &zeros(&[2, 3])),
    );
    says(
        "kernel `spend`: `balance` has shape [1], but must have [2], given `amount` [2]",
        |on| spend::on(on).map(&mut [5], &[1, 2]),
    );
    says(
        "kernel `blend`: `d_result` [2, 3] does not fit the inputs' broadcast shape [3]",
        |on| blend::on(on).vjp(&zeros(&[3]), 1.0, &zeros(&[2, 3])),
    );
}

#[test]
fn nothing_is_written_before_a_shape_error() {
    for on in On::all() {
        let (mut y, mut total) = (Array2::from_elem((2, 3), 7.0), [7.0; 3]);
        let result =
            weigh::on(on).map_into(&zeros(&[2, 3]), &zeros(&[3]), 0.0, (&mut y, &mut total));
        assert!(matches!(result, Err(Error::Shape(_))));
        assert!(y.iter().chain(&total).all(|&value| value == 7.0));
    }
}

#[test]
fn wrong_reductions_are_refused() {
    let x = zeros(&[2, 0]);
    says(
        "kernel `blend`: cannot reduce axis 2 of the broadcast shape [2, 0]",
        |on| blend::on(on).reduce(Sum, 2, &x, 1.0),
    );
    says("kernel `blend`: axis 0 is listed twice", |on| {
        blend::on(on).reduce(Sum, [0, 0], &x, 1.0)
    });
    says(
        "kernel `blend`: `Max` of nothing: axis 1 of the broadcast shape [2, 0] is empty",
        |on| blend::on(on).reduce(Max, .., &x, 1.0),
    );
    says(
        "kernel `divide`: `Mean` does not apply to `result`, of type `i32`; convert it in the kernel, with `as`",
        |on| divide::on(on).reduce(Mean, .., &[1], 1),
    );
}

#[test]
fn uneven_pieces_are_refused() {
    let x = [0u8; 4];
    assert_eq!(
        x.chunk::<3>(0).unwrap_err().to_string(),
        "cannot cut axis 0 of shape [4] into 3 equal pieces: its length is 4"
    );
    assert_eq!(
        x.split_sizes(0, [1, 2]).unwrap_err().to_string(),
        "cannot cut axis 0 of shape [4] into pieces of [1, 2]: its length is 4"
    );
    assert_eq!(
        x.chunk::<2>(1).unwrap_err().to_string(),
        "cannot cut axis 1 of shape [4]: there is no such axis"
    );
    assert!(x.chunk::<0>(0).is_err() && x.split_sizes(0, [usize::MAX, 5]).is_err());
}

#[test]
fn a_failure_gives_its_cause_line_and_index() {
    let (result, balance) = like_plain(0, |on| {
        let mut balance = array![[5, 5], [1, 5], [0, 0]].reversed_axes();
        let result = spend::on(on).map(&mut balance, 2);
        let expected = format!(
            "kernel `spend` failed at index 1: overdrawn ({}:{SPEND_LINE})",
            file!()
        );
        assert_eq!(result.as_ref().unwrap_err().to_string(), expected, "{on}");
        (result, balance)
    });
    assert!(result.is_err());
    assert_eq!(balance, array![[3, 1, 0], [3, 3, 0]]);
}

#[fused_kernel]
fn risky(x: &[i32], at: usize, by: i32) -> i32 {
    assert!(by != 7, "attempt to divide by zero");
    x[at] % by
}

#[test]
fn a_failure_has_the_kind_of_its_operation_whatever_it_says() {
    use fused_kernel::__private::FailureKind::*;
    for on in On::compiled() {
        let kind = |at, by| match risky::on(on).map(&[i32::MIN], at, by) {
            Err(Error::Failed { kind, .. }) => kind,
            other => panic!("{on}: {other:?}"),
        };
        let found = [kind(0, 0), kind(0, -1), kind(1, 1), kind(0, 7)];
        assert_eq!(found, [DivisionByZero, Overflow, OutOfBounds, Other]);
    }
}

#[test]
fn rows_and_reductions_fail_too() {
    let mut at = Array2::zeros((40, 2));
    (at[[17, 1]], at[[30, 0]]) = (3, 9);
    let (result, others) = like_plain(0, |on| {
        let mut y = Array2::zeros((40, 2));
        (
            pick::on(on).map_into(&[4.0, 5.0, 6.0], &at, &mut y),
            y.row(39).to_vec(),
        )
    });
    assert!(matches!(result, Err(Error::Failed { index: 17, .. })));
    assert_eq!(others, [4.0; 2]);
    let result = like_plain(0, |on| {
        divide::on(on).reduce(Sum, .., &[1, 2, i32::MIN], -1)
    });
    assert!(matches!(result, Err(Error::Failed { index: 2, .. })));
}

#[test]
fn sizes_past_the_limits_are_errors() {
    let message = "kernel `blend`: `x` has 65 axes, past the limit of 64";
    says(message, |on| blend::on(on).map(&zeros(&[1; 65]), 1.0));

    let one = arr0(1.0f32);
    // Two sides multiply to more than `usize` holds, and `memory(n)` is the address space over 2^n.
    let (side, memory) = (1usize << (usize::BITS / 2 + 8), |n: u32| {
        1usize << (usize::BITS - n)
    });
    let (tall, wide) = (
        one.broadcast((side, 1)).unwrap(),
        one.broadcast(side).unwrap(),
    );
    assert!(matches!(add::map(tall, wide), Err(Error::Limit(_))));
    assert!(matches!(
        add::map(one.broadcast(memory(2)).unwrap(), 1.0),
        Err(Error::Limit(_))
    ));
    #[cfg(target_pointer_width = "64")]
    assert!(
        matches!(add::map(one.broadcast(1 << 58).unwrap(), 1.0), Err(Error::OutOfMemory { bytes, .. }) if bytes == 1 << 60)
    );
    assert!(matches!(
        Serial.zeros::<f32>(&[side, 0, side]),
        Err(Error::Limit(_))
    ));

    // A row that is read in full is made dense first. One that the data indexes is read where it lies.
    #[fused_kernel::fused_kernel]
    fn total(x: &[f32]) -> f32 {
        x.iter().sum()
    }
    let mut picked = Array3::zeros((1, 1, 1));
    let row = one.broadcast(memory(3)).unwrap();
    assert!(matches!(
        total::map_into(row, &mut picked),
        Err(Error::OutOfMemory { .. })
    ));
    pick::map_into(row, &[memory(4)], &mut picked).unwrap();
    assert_eq!(picked.sum(), 1.0);
}

#[test]
fn the_plain_function_has_no_gradient() {
    let error = blend::on(Reference).vjp(&[1.0f32], 1.0, 1.0).unwrap_err();
    assert_eq!(
        error.to_string(),
        "kernel `blend`: `Reference` runs the plain function, which has no gradient"
    );
}
