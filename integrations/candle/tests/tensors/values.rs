//! Each kind of call, type and layout.

use fused_kernel::prelude::*;
use fused_kernel_candle::Candle;
use fused_kernel_candle::candle_core::{DType, Device, Result, Tensor};

use crate::kernels::*;
use crate::{DEVICE, LAYOUTS, assert_close, elements, in_f64, noise, sent, tensor};

#[test]
fn the_tensors_pick_the_variant_at_any_strides() -> Result<()> {
    for dtype in [DType::F32, DType::F64, DType::F16, DType::BF16] {
        for arrange in LAYOUTS {
            let x = arrange(&noise(&[3, 5, 19], 1, dtype))?;
            let y = arrange(&noise(&[5, 1], 2, dtype))?;
            let got = lever::on(Candle).map(sent(&x), sent(&y), 0.1)?;
            assert!(got.device().same_device(&DEVICE) && !got.track_op());
            assert_eq!(got.dtype(), dtype);
            assert_close(&got, &composed_lever(&in_f64(&x), &in_f64(&y), 0.1)?);
        }
    }
    Ok(())
}

#[test]
fn each_integer_type_is_a_variant() -> Result<()> {
    for dtype in [DType::U8, DType::U32, DType::I16, DType::I32, DType::I64] {
        let x = Tensor::new(&[3u8, 200, 100], &Device::Cpu)?.to_dtype(dtype)?;
        let got = capped::on(Candle).map(sent(&x), 150)?;
        assert_eq!(
            (got.dtype(), elements(&got)),
            (dtype, vec![3.0, 150.0, 100.0])
        );
    }
    let large = capped::on(Candle).map(tensor(&[i64::MAX]), i64::MAX - 1)?;
    assert_eq!(large.to_vec1::<i64>()?, [i64::MAX - 1]);
    Ok(())
}

#[test]
fn a_mask_is_any_byte_and_a_usize_is_an_i64() -> Result<()> {
    let (keep, x) = (tensor(&[0u8, 1, 2, 255]), tensor(&[5f32, 6.0, 7.0, 0.5]));
    let (y, agrees, count) = masked::on(Candle).map(&keep, &x, Absent)?;
    assert_eq!(y.to_vec1::<f32>()?, [0.0, 6.0, 7.0, 0.5]);
    assert_eq!(agrees.to_vec1::<u8>()?, [0, 1, 1, 0]);
    assert_eq!(count.to_vec1::<i64>()?, [0, 1, 1, 1]);
    let (y, ..) = masked::on(Candle).map(&keep, 1.0, Some(&x))?;
    assert_eq!(y.to_vec1::<f32>()?, [5.0, 1.0, 1.0, 1.0]);
    Ok(())
}

#[test]
fn a_whole_array_is_read_at_any_strides() -> Result<()> {
    let rows = Tensor::new(&[4i64, 0, 4], &Device::Cpu)?;
    for arrange in LAYOUTS {
        let table = arrange(&noise(&[5, 7], 0, DType::F32))?;
        let got = look_up::on(Candle).map(sent(&rows.unsqueeze(1)?), 2..7, sent(&table))?;
        assert_close(
            &got,
            &table.contiguous()?.embedding(&rows)?.narrow(1, 2, 5)?,
        );
    }
    Ok(())
}

#[test]
fn without_tensors_the_scalars_pick_the_variant_and_the_caller_the_device() -> Result<()> {
    let on_cpu = ramp::on(Candle).map(3, 0.1)?;
    assert!(on_cpu.device().is_cpu());
    assert_eq!(on_cpu.to_vec1::<f64>()?, [0.0, 0.1, 0.2]);
    ramp::on(&*DEVICE).preload()?;
    let placed = ramp::on(&*DEVICE).map(1..3, 0.5f32)?;
    assert!(placed.device().same_device(&DEVICE));
    assert_eq!(placed.to_vec1::<f32>()?, [0.5, 1.0]);
    Ok(())
}

#[test]
fn random_numbers_are_those_of_any_back_end() -> Result<()> {
    let (x, mut generator) = ([1f32; 64], Generator::new(7));
    for _ in 0..2 {
        let wanted = dropout::on(Reference).map(&x, generator.seed())?;
        let got = dropout::on(Candle).map(tensor(&x), &mut generator)?;
        assert_eq!(got.to_vec1::<f32>()?, wanted.as_slice().unwrap());
    }
    Ok(())
}

#[test]
fn reductions_give_tensors_of_a_wide_type() -> Result<()> {
    for (dtype, wide) in [(DType::BF16, DType::F32), (DType::F64, DType::F64)] {
        let x = noise(&[4, 6, 5], 3, dtype);
        let (all, x) = (composed_lever(&in_f64(&x), &in_f64(&x), 1.0)?, sent(&x));
        let total = lever::on(Candle).reduce(Sum, .., &x, &x, 1.0)?;
        assert_eq!(total.dtype(), wide);
        assert_close(&total, &all.sum_all()?);
        let mut most = lever::on(Candle).reduce(Max, 1, &x, &x, 1.0)?;
        assert_close(&most, &all.max(1)?);
        lever::on(Candle).reduce_into(Mean, 1, &x, &x, 1.0, &mut most)?;
        assert_close(&most, &all.mean(1)?);
    }
    Ok(())
}

#[test]
fn combine_finds_the_peaks() -> Result<()> {
    let x = noise(&[3, 40], 4, DType::F32);
    let (heights, places) = peak::on(Candle).combine(1, sent(&x), ..)?;
    assert_close(&heights, &x.max(1)?);
    assert_close(&places, &x.argmax(1)?);
    let (highest, _) = peak::on(Candle).combine(.., sent(&x), ..)?;
    assert_close(&highest, &x.max_all()?);
    Ok(())
}

#[test]
fn derivatives_can_be_called_directly() -> Result<()> {
    let line = Line {
        slope: 2.0,
        offset: 1.0,
    };
    let (x, height) = (tensor(&[1f32, 2.0]), squared_height::on(Candle));
    let (y, tangent) = height.jvp(&x, line, 0.5)?;
    assert_eq!(
        [elements(&y), elements(&tangent)],
        [[9.0, 25.0], [6.0, 10.0]]
    );
    assert_eq!(elements(&height.jacobian(&x, line)?.1), [12.0, 20.0]);
    let mut gradient = height.vjp(&x, line, 1.0)?;
    height.vjp_add_into(&x, line, &x, &mut gradient)?;
    assert_eq!(elements(&gradient), [24.0, 60.0]);
    Ok(())
}

#[test]
fn empty_tensors_give_empty_results() -> Result<()> {
    let x = sent(&noise(&[3, 4], 0, DType::F32));
    for empty in [x.narrow(0, 3, 0)?, x.narrow(1, 4, 0)?] {
        let mut y = lever::on(Candle).map(&empty, 1.0, 1.0)?;
        assert_eq!(y.dims(), empty.dims());
        lever::on(Candle).update(&mut y, &empty, 1.0)?;
        let total = lever::on(Candle).reduce(Sum, .., &empty, 1.0, 1.0)?;
        assert_eq!(elements(&total), [0.0]);
    }
    Ok(())
}
