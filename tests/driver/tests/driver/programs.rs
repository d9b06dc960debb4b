//! State spaces, control flow and cooperation, in both orders.

use crate::{Gpu, Image, compile};
use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use fused_test_driver::Setting;
use std::sync::LazyLock;

pub(crate) static IMAGE: LazyLock<Option<Image>> =
    LazyLock::new(|| compile("programs", &["compute_80"]));

pub(crate) fn gpu() -> Option<Gpu> {
    IMAGE.as_ref().map(|image| Gpu::load(image).unwrap())
}

/// The output of a kernel that ends its parameters with one, in each order.
fn outputs<T: DeviceRepr + ValidAsZeroBits>(
    gpu: &Gpu,
    name: &str,
    shape: [u32; 2],
    before: &[&[u64]],
    length: usize,
) -> [Vec<T>; 2] {
    [0, 1].map(|reverse| {
        gpu.driver.set(Setting::Reverse, reverse);
        let out = gpu.stream.alloc_zeros(length).unwrap();
        gpu.launch(name, shape, &[before, &[&[gpu.address(&out)]]].concat());
        gpu.download(&out)
    })
}

#[test]
fn parameters_tables_and_calls() {
    let Some(gpu) = gpu() else { return };
    let table: Vec<u64> = (0..400).map(|i| i * i + 1000).collect();
    let inner = |i: usize| (table[i + i % 8] * (i as u64 % 8)) as i64;
    let squares = [0, 1, 4, -9, 16];
    let wanted = Vec::from_iter((0..300).map(|i| {
        let outer = if i % 3 == 0 {
            inner(i + 1)
        } else {
            inner(i) - i as i64
        };
        outer + squares[i % 5] + [2, 3, 5, 7, 0, 0, 0, 0][i % 8] + squares[2 + i % 3]
    }));
    assert_eq!(
        outputs::<i64>(&gpu, "spaces", [3, 100], &[&table], 300),
        [&wanted[..]; 2]
    );
    let backwards = Vec::from_iter(table.iter().copied().rev());
    assert_eq!(
        outputs::<u64>(&gpu, "by_value", [4, 100], &[&table], 400),
        [&backwards[..]; 2]
    );
}

#[test]
fn lanes_part_and_join() {
    let Some(gpu) = gpu() else { return };
    let next = |&n: &u64| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let steps = Vec::from_iter(
        (1..=20_000).map(|n| std::iter::successors(Some(n), next).count() as u32 - 1),
    );
    assert_eq!(steps[26], 111);
    assert_eq!(
        outputs::<u32>(&gpu, "collatz", [100, 200], &[], 20_000),
        [&steps[..]; 2]
    );
    let jumps = [5, 7, 9].repeat(100_000);
    assert_eq!(
        outputs::<u32>(&gpu, "jump", [1000, 300], &[], 300_000),
        [&jumps[..]; 2]
    );
}

#[test]
fn shuffles_votes_and_barriers() {
    let Some(gpu) = gpu() else { return };
    let wanted = Vec::from_iter((0..64).flat_map(|i: i32| {
        let warp = i / 32 * 32..i / 32 * 32 + 32;
        [
            if i % 8 < 3 { i } else { i - 3 },
            if i % 32 > 26 { i } else { i + 5 },
            i ^ 9,
            i / 16 * 16 + 2,
            warp.clone()
                .filter(|i| i % 3 == 0)
                .fold(0, |mask, i| mask | 1 << (i % 32)),
            if i < 32 { 2 } else { 1 },
            if i % 2 == 1 {
                warp.filter(|i| i % 2 == 1).sum()
            } else {
                2 - warp.end
            },
            13,
            1,
            1,
        ]
    }));
    assert_eq!(
        outputs::<i32>(&gpu, "warps", [1, 64], &[], 640),
        [&wanted[..]; 2]
    );
}

#[test]
fn atomics_show_the_order() {
    let Some(gpu) = gpu() else { return };
    let wanted = [199, 0].map(|last| [199 * 100, 5 - 199, 400, 200 % 7, last]);
    assert_eq!(outputs::<i64>(&gpu, "atomics", [2, 100], &[], 5), wanted);
}

#[test]
fn the_last_blocks_can_run_alone() {
    let Some(gpu) = gpu() else { return };
    gpu.driver.set(Setting::LastBlocks, 2);
    assert_eq!(
        outputs::<u32>(&gpu, "jump", [3, 2], &[], 6),
        [[0, 0, 9, 5, 7, 9]; 2]
    );
}
