//! Graphs, images, settings and counters.

use crate::programs::{IMAGE, gpu};
use crate::{Gpu, compile};
use cudarc::driver::{CudaContext, sys};
use fused_test_driver::{Counter, Setting};

const GLOBAL: sys::CUstreamCaptureMode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
const FLAGS: sys::CUgraphInstantiate_flags =
    sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

#[test]
fn a_graph_runs_only_when_launched() {
    let Some(gpu) = gpu() else { return };
    let values = gpu.upload(&[10]);
    gpu.stream.begin_capture(GLOBAL).unwrap();
    let scratch = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    let [a, b] = [&values, &scratch].map(|buffer| [gpu.address(buffer)]);
    gpu.launch("increment", [1, 1], &[&a, &b]);
    let fork = gpu.stream.fork().unwrap();
    gpu.launch_on(&fork, "increment", [1, 1], &[&b, &a])
        .unwrap();
    gpu.stream.join(&fork).unwrap();
    drop(scratch);
    let graph = gpu.stream.end_capture(FLAGS).unwrap().unwrap();
    assert_eq!(gpu.download(&values), [10]);
    (0..3).for_each(|_| graph.launch().unwrap());
    assert_eq!(gpu.download(&values), [16]);
}

#[test]
fn capture_refuses_what_cannot_be_replayed() {
    let Some(gpu) = gpu() else { return };
    let (stream, mut values) = (&gpu.stream, gpu.upload(&[10]));
    let outside = stream.record_event(None).unwrap();
    for case in 0..4 {
        stream.begin_capture(GLOBAL).unwrap();
        match case {
            0 => gpu.assert_fails(stream.synchronize(), 900, "during capture"),
            1 => gpu.assert_fails(stream.context().synchronize(), 900, "during capture"),
            2 => gpu.assert_fails(stream.clone_dtoh(&values), 900, "during capture"),
            _ => gpu.assert_fails(stream.wait(&outside), 905, "from outside"),
        }
        gpu.assert_fails(stream.end_capture(FLAGS), 901, "spoiled");
    }
    stream.begin_capture(GLOBAL).unwrap();
    let fork = stream.fork().unwrap();
    fork.memset_zeros(&mut values).unwrap();
    gpu.assert_fails(stream.end_capture(FLAGS), 904, "not joined");
    gpu.assert_fails(
        stream.context().default_stream().begin_capture(GLOBAL),
        900,
        "default stream",
    );
}

#[test]
fn settings_plant_faults() {
    let (Some(gpu), Some(image)) = (gpu(), &*IMAGE) else {
        return;
    };
    for (setting, value, code, words) in [
        (Setting::Devices, 0, 100, "no device"),
        (Setting::Capability, 75, 209, "nothing for sm_75"),
        (Setting::Version, 11080, 222, "older than"),
        (Setting::LoadError, 200, 200, "set to fail"),
    ] {
        let before = gpu.driver.set(setting, value);
        gpu.assert_fails(Gpu::load(image), code, words);
        gpu.driver.set(setting, before);
    }
    let sass = compile("programs", &["sm_80"]).unwrap();
    gpu.assert_fails(Gpu::load(&sass), 209, "nothing for sm_90");
    gpu.driver.set(Setting::Capability, 86);
    gpu.assert_fails(Gpu::load(&sass), 801, "only PTX");
    gpu.driver.set(Setting::Memory, 100);
    gpu.stream.alloc_zeros::<u8>(100).unwrap();
    gpu.assert_fails(gpu.stream.alloc_zeros::<u8>(101), 2, "101 bytes");
    gpu.assert_fails(
        gpu.launch_on(&gpu.stream, "collatz", [0, 1], &[&[0]]),
        1,
        "grid",
    );
    gpu.assert_fails(
        gpu.launch_on(&gpu.stream, "absent", [1, 1], &[]),
        500,
        "`absent`",
    );
}

#[test]
fn threads_count_apart() {
    let Some(image) = &*IMAGE else { return };
    std::thread::scope(|scope| {
        for launches in 1..5 {
            scope.spawn(move || {
                let gpu = Gpu::load(image).unwrap();
                let values = gpu.upload(&[0]);
                (0..launches).for_each(|_| {
                    gpu.launch("increment", [1, 1], &[&[gpu.address(&values)][..]; 2])
                });
                let waits = gpu.driver.count(Counter::Synchronisations);
                assert_eq!(gpu.download(&values), [launches as i32]);
                let counters = [
                    Counter::Launches,
                    Counter::ModuleLoads,
                    Counter::Allocations,
                    Counter::Synchronisations,
                ];
                assert_eq!(
                    counters.map(|counter| gpu.driver.count(counter)),
                    [launches, 1, 1, waits + 1]
                );
            });
        }
    });
}

#[test]
fn the_primary_context_copies_with_and_without_pools() {
    let driver = fused_test_driver::install();
    for pools in [0, 1] {
        driver.set(Setting::Pools, pools);
        let context = CudaContext::new(0).unwrap();
        let stream = context.default_stream();
        // SAFETY: this driver fills fresh memory.
        let mut pinned = unsafe { context.alloc_pinned::<u32>(3) }.unwrap();
        let values = stream.clone_htod(&[1_u32, 2, 3]).unwrap().clone();
        context
            .new_stream()
            .unwrap()
            .memcpy_dtoh(&values, &mut pinned)
            .unwrap();
        assert_eq!(pinned.as_slice().unwrap(), [1, 2, 3]);
    }
}
