//! Ordering, capture, loading, and what a launch costs and says when it cannot run.

use fused_kernel::Error;
use fused_kernel::cuda::cudarc::driver::CudaStream;
use fused_kernel::cuda::cudarc::driver::sys::{
    CUgraphInstantiate_flags, CUresult, CUstreamCaptureMode,
};
use fused_kernel::ndarray::{Array1, Array2, ArrayD, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::{assert_same, noise, stream};
use fused_test_driver::{Counter, Setting};
use std::sync::Arc;

use crate::kernels::{axpby, bias_gelu, product, quotient, rms_norm, tabled};
use crate::{costs, fresh_context, test_driver};

/// A stream in a context of its own, where nothing is loaded yet.
pub fn fresh_stream() -> Arc<CudaStream> {
    let context = fresh_context();
    // SAFETY: it has only this stream.
    unsafe { context.disable_event_tracking() };
    context.new_stream().unwrap()
}

fn generic<B: Backend>(backend: B, x: &Array2<f32>) -> Result<ArrayD<f32>, Error> {
    let x = backend.upload(x)?;
    let mut y = axpby::on(backend).map(2.0, &x, 1.0, 0.5)?;
    product::on(backend).update(&mut y, &x)?;
    backend.download(&y)
}

#[test]
fn one_function_serves_every_back_end() {
    let x = noise((9, 20), 1);
    assert_same(&generic(&stream(), &x), &generic(Reference, &x));
}

#[test]
fn an_input_that_is_dropped_outlives_its_use_on_another_stream() {
    let (a, b) = (stream(), stream().context().new_stream().unwrap());
    let ones = a.upload(&Array1::from_elem(4096, 1.0f32)).unwrap();
    let twos = axpby::on(&b).map(1.0, &ones, 1.0, 1.0).unwrap();
    drop(ones);
    let other = a.upload(&Array1::from_elem(4096, 7.0f32)).unwrap();
    let sums = axpby::on(&a).map(1.0, &twos, 1.0, &other).unwrap();
    assert!(b.download(&sums).unwrap().iter().all(|&v| v == 9.0));
}

#[test]
fn a_write_waits_for_a_read_on_another_stream() {
    let (a, b) = (stream(), stream().context().new_stream().unwrap());
    let mut x = a.upload(&array![1.0f32, 2.0]).unwrap();
    let copy = axpby::on(&b).map(1.0, x.view_mut(), 0.0, 0.0).unwrap();
    product::on(&a).update(&mut x, 10.0).unwrap();
    assert_eq!(a.download(&x).unwrap(), array![10.0, 20.0].into_dyn());
    assert_eq!(b.download(&copy).unwrap(), array![1.0, 2.0].into_dyn());
}

#[test]
fn arrays_keep_their_context_and_stay_in_it() {
    let own = fresh_stream();
    let context = Arc::downgrade(own.context());
    let y = axpby::on(&own).map(1.0, 2.0, 3.0, 4.0).unwrap();
    drop(own);
    let error = axpby::on(&stream()).map(1.0, &y, 1.0, 1.0).unwrap_err();
    assert_eq!(
        error.to_string(),
        "kernel `axpby`: `x` belongs to another CUDA context than the stream"
    );
    drop(y);
    assert!(context.upgrade().is_none());
}

#[test]
fn a_graph_replays_and_refuses_what_waits() {
    let stream = fresh_stream();
    let (mut x, n) = (
        stream.upload(&Array2::from_elem((300, 8), 1.0f32)).unwrap(),
        stream.zeros::<u8>(&[4]).unwrap(),
    );
    let (mut sums, mut looked_up) = (
        stream.zeros::<f32>(&[8]).unwrap(),
        stream.zeros::<f64>(&[4]).unwrap(),
    );
    let capture = |work: &mut dyn FnMut()| {
        stream
            .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
            .unwrap();
        work();
        stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)
            .unwrap()
            .unwrap()
    };
    let graph = capture(&mut || {
        product::on(&stream).update(&mut x, 2.0).unwrap();
        let refused = [
            (
                quotient::on(&stream).map(1, 1).err(),
                "can fail (unlucky at ",
            ),
            (
                product::on(&stream).reduce(Sum, .., &x, 1.0).err(),
                "to a scalar",
            ),
            (tabled::on(&stream).map(&n).err(), "`preload`"),
            (stream.download(&x).err(), "`download`"),
        ];
        for (error, why) in refused {
            let message = error.expect(why).to_string();
            assert!(
                message.contains(why) && message.ends_with("during graph capture"),
                "{message}"
            );
        }
        product::on(&stream)
            .reduce_into(Sum, 0, &x, 1.0, &mut sums)
            .unwrap();
    });
    assert_eq!(stream.download(&sums).unwrap()[0], 0.0);
    (0..3).for_each(|_| graph.launch().unwrap());
    assert_eq!(stream.download(&sums).unwrap()[7], 2400.0);

    tabled::on(&stream).preload().unwrap();
    capture(&mut || tabled::on(&stream).map_into(3, &mut looked_up).unwrap())
        .launch()
        .unwrap();
    assert_eq!(stream.download(&looked_up).unwrap()[3], tabled(3));
}

#[test]
fn a_module_is_loaded_once_for_each_context() {
    let Some(driver) = test_driver() else { return };
    let before = driver.count(Counter::ModuleLoads);
    for loads in 1..=2 {
        let stream = fresh_stream();
        axpby::on(&stream).preload().unwrap();
        assert_eq!(driver.count(Counter::ModuleLoads), before + loads);
        let y = axpby::on(&stream).map(1.0, 2.0, 3.0, 4.0).unwrap();
        assert_eq!(stream.download(&y).unwrap()[[]], 14.0);
        assert_eq!(driver.count(Counter::ModuleLoads), before + loads);
    }
}

#[test]
fn launches_allocations_and_waits() {
    let Some(driver) = test_driver() else { return };
    let stream = stream();
    let zeros = |shape: &[usize]| stream.zeros::<f32>(shape).unwrap();
    let (x, row, mut y) = (zeros(&[64, 128]), zeros(&[128]), zeros(&[64, 128]));
    assert_eq!(
        costs(driver, || bias_gelu::on(&stream)
            .map_into(&x, &row, &mut y)
            .unwrap()),
        [1, 0, 0]
    );
    assert_eq!(
        costs(driver, || rms_norm::on(&stream)
            .map_into(&x, &row, 1e-5, &mut y)
            .unwrap()),
        [1, 0, 0]
    );

    // The copy of the result counts as a wait too.
    assert_eq!(
        costs(driver, || assert_eq!(
            product::on(&stream).reduce(Sum, .., &row, 1.0),
            Ok(0.0)
        )),
        [1, 1, 2]
    );
}

#[test]
fn errors_say_what_was_built_and_what_was_found() {
    let Some(driver) = test_driver() else { return };
    let refusal = |setting, value| {
        let stream = fresh_stream();
        let before = driver.set(setting, value);
        let error = axpby::on(&stream).map(1.0, 2.0, 3.0, 4.0).unwrap_err();
        driver.set(setting, before);
        assert!(matches!(error, Error::NoGpu(_)), "{error}");
        error.to_string()
    };
    let old_gpu = refusal(Setting::Capability, 61);
    assert!(
        old_gpu.contains("built for sm_90, compute_90 by nvcc")
            && old_gpu.contains("(sm_61)")
            && old_gpu.contains("CUDAARCHS=61"),
        "{old_gpu}"
    );
    let old_driver = refusal(Setting::Version, 11040);
    assert!(
        old_driver.contains("driver for CUDA 11.4") && old_driver.contains("update the driver"),
        "{old_driver}"
    );
    assert!(
        refusal(
            Setting::LoadError,
            CUresult::CUDA_ERROR_INVALID_IMAGE as u64
        )
        .contains("CUDA_ERROR_INVALID_IMAGE")
    );
    assert!(
        matches!(fused_kernel::cuda::stream(5), Err(Error::NoGpu(message)) if message.contains("no GPU 5"))
    );
}

#[test]
fn an_allocation_that_fails_is_an_error() {
    let error = stream().zeros::<f64>(&[1 << 50]).unwrap_err();
    assert!(
        matches!(error, Error::OutOfMemory { bytes, .. } if bytes == 1 << 53),
        "{error}"
    );
}

#[fused_fn(opaque)]
fn on_the_host(x: f32) -> f32 {
    x + 1.0
}

#[fused_kernel]
fn host_only(x: f32) -> f32 {
    on_the_host(x)
}

macro_rules! define {
    ($name:ident) => {
        #[fused_kernel]
        fn $name(x: f32) -> f32 {
            x + 1.0
        }
    };
}
define!(unseen);

#[test]
fn kernels_without_gpu_code_give_the_remedy() {
    assert!(
        host_only::on(&stream())
            .map(1.0)
            .unwrap_err()
            .to_string()
            .contains("add `cuda = ")
    );
    assert!(
        unseen::on(&stream())
            .preload()
            .unwrap_err()
            .to_string()
            .contains("the build script did not find it")
    );
    assert_eq!(unseen::map(1.0), host_only::map(1.0));
}
