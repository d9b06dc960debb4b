//! Calls that write tensors in place, and the locks of their storages.

use std::thread;

use fused_kernel_candle::Candle;
use fused_kernel_candle::candle_core::{Result, Tensor, Var};

use crate::kernels::*;
use crate::{DEVICE, assert_refused, elements, tensor};

#[test]
fn a_view_is_written_where_it_lies() -> Result<()> {
    let base = tensor(&[[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    lever::on(Candle).update(&mut base.narrow(1, 1, 1)?, 2.0, 0.5)?;
    assert_eq!(elements(&base), [1.0, 8.5, 3.0, 4.0, 50.5, 6.0]);
    lever::on(Candle).map_into(
        1.0,
        tensor(&[7f32, 8.0]),
        0.0,
        &mut base.t()?.narrow(0, 1, 2)?,
    )?;
    assert_eq!(elements(&base), [1.0, 7.0, 7.0, 4.0, 8.0, 8.0]);

    let mut rows = tensor(&[[3f32, -3.0], [0.5, 0.5]]);
    rms_norm::on(Candle).update(&mut rows, tensor(&[1f32, 2.0]), 0.0)?;
    assert_eq!(elements(&rows), [1.0, -2.0, 1.0, 2.0]);
    Ok(())
}

#[test]
fn parts_of_one_storage_may_be_read_and_written_if_they_are_apart() -> Result<()> {
    let state = tensor(&[[1f32, 2.0, 3.0], [10.0, 20.0, 30.0]]);
    let column = |at| state.narrow(1, at, 1);
    descend::on(Candle).map(&mut column(0)?, &mut column(1)?, column(2)?)?;
    assert_eq!(elements(&state), [0.0, 4.0, 3.0, 0.0, 40.0, 30.0]);
    Ok(())
}

#[test]
fn an_overlap_is_refused_and_nothing_is_written() -> Result<()> {
    let (x, mut other) = (tensor(&[1f32, 2.0, 3.0]), tensor(&[0f32; 3]));
    let step = descend::on(Candle);
    assert_refused(
        step.map(&mut other, &mut x.clone(), &x),
        "`momentum` is written, but may overlap `gradient`",
    );
    assert_refused(
        step.map(&mut x.narrow(0, 0, 2)?, &mut x.narrow(0, 1, 2)?, 1.0),
        "`momentum` is written, but may overlap `weight`",
    );
    assert_refused(
        lever::on(Candle).map_into(&x, 1.0, 1.0, &mut x.clone()),
        "may overlap `x`",
    );
    assert_refused(
        step.map(&mut x.narrow(0, 0, 1)?.broadcast_as(3)?, &mut other, 1.0),
        "`weight` is written, but repeats its elements",
    );
    assert_eq!(
        [elements(&x), elements(&other)],
        [[1.0, 2.0, 3.0], [0.0; 3]]
    );
    Ok(())
}

#[test]
fn a_shared_output_keeps_what_it_held() -> Result<()> {
    let base = tensor(&[100f32, 200.0, 300.0]);
    let (segments, x) = (tensor(&[1u32, 0, 1]), tensor(&[1f32, 2.0, 3.0]));
    segment_sums::on(Candle).map(segments, x, &mut base.narrow(0, 1, 2)?)?;
    assert_eq!(elements(&base), [100.0, 204.0, 310.0]);
    Ok(())
}

#[test]
fn an_optimiser_updates_a_variable() -> Result<()> {
    let (weight, mut momentum) = (Var::new(&[0f32, 5.0], &DEVICE)?, tensor(&[0f32; 2]));
    let line = Line {
        slope: 1.0,
        offset: -2.0,
    };
    for _ in 0..30 {
        let loss = squared_height::on(Candle).map(&weight, line)?;
        let gradient = loss.backward()?.remove(&weight).unwrap();
        descend::on(Candle).map(&weight, &mut momentum, gradient.detach())?;
    }
    assert!(elements(&weight).iter().all(|it| (it - 2.0).abs() < 1e-3));
    Ok(())
}

/// Taken in the order of the arguments, or twice for one storage, the locks would soon deadlock.
#[test]
fn threads_may_share_tensors_in_any_order() {
    let (a, b) = (tensor(&[0f32; 8]), tensor(&[0f32; 8]));
    let rounds = if DEVICE.is_cpu() { 2000 } else { 20 };
    let write = |first: &Tensor, second: &Tensor| {
        for _ in 0..rounds {
            descend::on(Candle)
                .map(&mut first.clone(), &mut second.clone(), 0.0)
                .unwrap();
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| write(&a, &b));
        scope.spawn(|| write(&b, &a));
        for _ in 0..rounds {
            assert_eq!(
                elements(&lever::on(Candle).map(&a, &a, &b).unwrap()),
                [0.0; 8]
            );
        }
    });
}
