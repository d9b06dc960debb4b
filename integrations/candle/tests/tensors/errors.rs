//! Wrong types, shapes and devices.

use fused_kernel::Error;
use fused_kernel_candle::Candle;
use fused_kernel_candle::candle_core::op::BackpropOp;
use fused_kernel_candle::candle_core::{CpuStorage, DType, Device, Result, Storage, Tensor};

use crate::kernels::*;
use crate::{DEVICE, assert_refused, noise, sent, tensor};

#[test]
fn a_wrong_type_names_the_parameter() -> Result<()> {
    let of = |dtype| sent(&noise(&[4], 0, dtype));
    let (wide, narrow) = (of(DType::F32), of(DType::BF16));
    assert_refused(
        lever::on(Candle).map(&narrow, &wide, 0.0),
        "kernel `lever`: `y` takes `bf16`, not `f32`, since `x` is `bf16`",
    );
    assert_refused(
        rms_norm::on(Candle).map(of(DType::F16), &wide, 0.0),
        "`x` takes `f32` or `bf16`, not `f16`",
    );
    assert_refused(
        lever::on(Candle).map_into(&wide, 1.0, 0.0, &mut of(DType::F64)),
        "takes `f32`, not `f64`",
    );
    assert_refused(
        lever::on(Candle).reduce_into(
            fused_kernel::Reduction::Sum,
            0,
            &narrow,
            1.0,
            0.0,
            &mut narrow.get(0)?.copy()?,
        ),
        "takes `f32`, not `bf16`",
    );
    assert_refused(
        look_up::on(Candle).map(tensor(&[0u32]), 1, wide.unsqueeze(0)?),
        "`row` takes `i64`, not `u32`",
    );
    assert_refused(
        capped::on(Candle).map(tensor(&[1u8]), 256),
        "`cap` takes `u8`, not the number 256",
    );
    assert_refused(
        lever::on(Candle).map(of(DType::F8E4M3), 1.0, 0.0),
        "`x` holds `f8e4m3`, which no kernel takes",
    );
    assert_refused(
        quantised::on(Candle).map(&wide),
        "has the type `i8`, which no tensor holds",
    );
    Ok(())
}

#[test]
fn our_errors_keep_their_class_and_convert_to_candles() {
    let (x, weight) = (tensor(&[[1f32; 3]; 2]), tensor(&[1f32; 2]));
    let normalise = || rms_norm::on(Candle).map(&x, &weight, 0.0);
    assert!(matches!(normalise(), Err(Error::Shape(_))));
    assert_refused(
        (|| -> Result<_> { Ok(normalise()?) })(),
        "but 2 in `weight`",
    );
    for row in [2, -1] {
        let failed = look_up::on(Candle).map(tensor(&[[0i64], [row]]), 3, &x);
        assert!(matches!(failed, Err(Error::Failed { index: 3, .. })));
    }
}

#[test]
fn a_tensor_that_is_larger_than_its_storage_is_refused() {
    let storage = Storage::Cpu(CpuStorage::F32(vec![1.0; 5]));
    let mut x = Tensor::from_storage(storage, (2, 3), BackpropOp::none(), false);
    assert_refused(
        lever::on(Candle).map(&x, 1.0, 0.0),
        "`x` does not fit its storage",
    );
    assert_refused(
        lever::on(Candle).update(&mut x, 1.0, 0.0),
        "`x` does not fit its storage",
    );
}

#[test]
fn a_shape_past_the_address_space_is_refused() -> Result<()> {
    let x = tensor(1f32).broadcast_as((1 << 40, 1 << 40))?;
    assert!(matches!(
        lever::on(Candle).map(x, 1.0, 0.0),
        Err(Error::Limit(_))
    ));
    Ok(())
}

#[test]
fn tensors_of_two_devices_are_refused() -> Result<()> {
    if DEVICE.is_cpu() {
        eprintln!("skipped: candle has no second device without CUDA");
        return Ok(());
    }
    let on_host = Tensor::new(&[1f32], &Device::Cpu)?;
    assert_refused(
        lever::on(Candle).map(sent(&on_host), &on_host, 0.0),
        "`y` is on Cpu, but `x` is on Cuda",
    );
    assert_refused(
        lever::on(&*DEVICE).map(&on_host, 1.0, 0.0),
        "`x` is on Cpu, but the call is on Cuda",
    );
    Ok(())
}
