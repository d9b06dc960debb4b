//! Planted faults, each beside the same run without it.

use crate::Gpu;
use crate::programs::gpu;
use fused_test_driver::Setting;

const POISON: i32 = 0xdbdb_dbdb_u32 as i32;

#[test]
fn overruns_and_misalignment() {
    let Some(gpu) = gpu() else { return };
    let buffers = [gpu.upload(&[1; 64]), gpu.upload(&[1; 64])];
    let [from, to] = buffers.each_ref().map(|buffer| gpu.address(buffer));
    let run = |name, threads, arguments: &[u64]| {
        gpu.launch(name, [1, threads], &Vec::from_iter(arguments.chunks(1)));
        gpu.stream.synchronize()
    };
    run("increment", 64, &[from, to]).unwrap();
    gpu.assert_fails(
        run("increment", 65, &[from, to]),
        700,
        "4 bytes at offset 256 of an allocation of 256",
    );
    gpu.assert_fails(run("increment", 1, &[from, to - 4]), 700, "offset -4");
    gpu.assert_fails(run("increment", 1, &[0, to]), 700, "address 0x0");
    run("copy4", 15, &[from + 16, to]).unwrap();
    gpu.assert_fails(
        run("copy4", 15, &[from + 4, to]),
        716,
        "misaligned access of 16 bytes",
    );
    run("small_arrays", 1, &[to, 3, 3]).unwrap();
    gpu.assert_fails(run("small_arrays", 1, &[to, 4, 3]), 700, "shared");
    gpu.assert_fails(
        run("small_arrays", 1, &[to, 3, 4]),
        700,
        "offset 16 of a variable of 16",
    );
    run("leaves_early", 64, &[to, 3]).unwrap();
    gpu.assert_fails(run("leaves_early", 64, &[to, 0]), 719, "63 of 64 threads");
    gpu.assert_fails(run("leaves_early", 64, &[to, 1]), 719, "31 of 32 threads");
    gpu.assert_fails(run("leaves_early", 64, &[to, 2]), 719, "trapped");
    drop(buffers);
    gpu.assert_fails(run("increment", 1, &[from, to]), 700, "after free");
}

#[test]
fn a_missing_barrier_shows_in_one_order() {
    let Some(gpu) = gpu() else { return };
    gpu.driver.set(Setting::Races, 0);
    // Across warps, then within one.
    for (threads, distance, barrier) in [(64, 32, 1), (32, 16, 2)] {
        let is_right = |reverse, barrier| {
            gpu.driver.set(Setting::Reverse, reverse);
            let out = gpu.upload(&[0; 64][..threads]);
            gpu.launch(
                "from_partner",
                [1, threads as u32],
                &[&[gpu.address(&out)], &[distance], &[barrier]],
            );
            gpu.download(&out)
                .into_iter()
                .eq((0..threads as i32).map(|i| i % distance as i32))
        };
        assert!(is_right(0, barrier) && is_right(1, barrier));
        assert!(is_right(0, 0) && !is_right(1, 0));
    }
}

#[test]
fn a_missing_wait_or_an_early_free_shows() {
    let Some(gpu) = gpu() else { return };
    let other = gpu.stream.context().new_stream().unwrap();
    for (waits_for_input, waits_to_free) in [(true, true), (false, true), (true, false)] {
        // SAFETY: this driver fills fresh memory.
        let [mut input, out] = [(); 2].map(|()| unsafe { gpu.stream.alloc::<i32>(1) }.unwrap());
        gpu.stream.synchronize().unwrap();
        gpu.stream.memcpy_htod(&[1], &mut input).unwrap();
        if waits_for_input {
            other.join(&gpu.stream).unwrap();
        }
        gpu.launch_on(
            &other,
            "increment",
            [1, 1],
            &[&[gpu.address(&input)], &[gpu.address(&out)]],
        )
        .unwrap();
        if waits_to_free {
            gpu.stream.join(&other).unwrap();
        }
        drop(input);
        match other.clone_dtoh(&out) {
            result if !waits_to_free => gpu.assert_fails(result, 700, "after free"),
            result => assert_eq!(
                result.unwrap(),
                [1 + if waits_for_input { 1 } else { POISON }]
            ),
        }
    }
}

#[test]
fn a_destroyed_stream_leaves_its_work_queued() {
    let Some(gpu) = gpu() else { return };
    let values = gpu.upload(&[1]);
    let other = gpu.stream.fork().unwrap();
    let address = [gpu.address(&values)];
    gpu.launch_on(&other, "increment", [1, 1], &[&address, &address])
        .unwrap();
    let done = other.record_event(None).unwrap();
    drop(other);
    assert_eq!(gpu.download(&values), [1]);
    gpu.stream.wait(&done).unwrap();
    assert_eq!(gpu.download(&values), [2]);
}

#[test]
fn per_thread_streams_are_ordered_only_through_the_default_stream() {
    let Some(gpu) = gpu() else { return };
    let context = gpu.stream.context();
    let (own, values) = (context.per_thread_stream(), gpu.upload(&[1]));
    gpu.stream.synchronize().unwrap();
    let address = [gpu.address(&values)];
    gpu.launch_on(&own, "increment", [1, 1], &[&address, &address])
        .unwrap();
    let elsewhere = std::thread::scope(|scope| scope.spawn(|| own.clone_dtoh(&values)).join());
    assert_eq!(elsewhere.unwrap().unwrap(), [1]);
    assert_eq!(context.default_stream().clone_dtoh(&values).unwrap(), [2]);
}

#[test]
fn what_is_unknown_is_an_error() {
    for (instruction, words) in [
        (
            "frobnicate.u32 %r0, %r0",
            "`frobnicate.u32 %r0, %r0`: unknown instruction",
        ),
        ("add.oddly.u32 %r0, %r0, 1", "unknown modifier `.oddly`"),
        ("mov.u32 %r0, %clock", "unknown name `%clock`"),
        ("add.u32 %r0, %r0", "expected 3 operands"),
    ] {
        let ptx = format!(
            ".version 9.0 .target sm_75 .entry k() {{ .reg .b32 %r<1>; {instruction}; }}\0"
        );
        let gpu = Gpu::load(ptx.as_bytes()).unwrap();
        gpu.assert_fails(gpu.launch_on(&gpu.stream, "k", [1, 1], &[]), 218, words);
    }
}
