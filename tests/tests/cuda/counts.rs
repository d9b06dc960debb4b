//! What launches execute and move, as the test driver counts it. `--nocapture` prints the figures.
//!
//! Bytes and launches are exact. Instructions are PTX's and not the machine's, so their bounds only guard against a rise.

use std::fs;

use fused_kernel::ndarray::Array1;
use fused_kernel::prelude::*;
use fused_kernel::{Element, Error};
use fused_kernel_tests::stream;
use fused_test_driver::{Counter, TestDriver};

use crate::centred_sums::{
    cross_entropy, layer_norm, log_sum_exp, moments, probabilities, standardise, statistics,
};
use crate::kernels::*;
use crate::large::{heat, slope};
use crate::scatter::wrapped;
use crate::stencils::blur;
use crate::test_driver;

/// Sums over a call's launches, for each element.
#[derive(Debug, Default)]
pub struct Counts {
    pub launches: usize,
    pub instructions: f64,
    pub loaded_bytes: f64,
    pub stored_bytes: f64,
    pub sectors: f64,
}

/// Counts a call on contiguous arrays, whose parameters must all be small.
pub fn count<T>(name: &str, elements: usize, call: impl FnOnce() -> Result<T, Error>) -> Counts {
    let driver = TestDriver::loaded().unwrap();
    let thread = std::thread::current().id();
    let file = format!("{}/counts-{thread:?}.jsonl", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&file, "").unwrap();
    driver.count_into(Some(&file));
    call().unwrap();
    driver.count_into(None);
    stream().synchronize().unwrap();

    let mut counts = Counts::default();
    for line in fs::read_to_string(file).unwrap().lines() {
        let field = |name: &str| -> f64 {
            let (_, rest) = line.split_once(&format!("\"{name}\": ")).unwrap();
            rest.split([',', '}']).next().unwrap().parse().unwrap()
        };
        assert!(
            line.starts_with("{\"entry\": \"") && field("parameter_bytes") <= 512.0,
            "{line}"
        );
        counts.launches += 1;
        counts.instructions += field("instructions") / elements as f64;
        counts.loaded_bytes += field("loaded_bytes") / elements as f64;
        counts.stored_bytes += field("stored_bytes") / elements as f64;
        counts.sectors += field("sectors") / elements as f64;
    }
    println!("{name}: {counts:.2?}");
    counts
}

impl Counts {
    /// Asserts the launches, and bounds on the instructions and on the bytes loaded for each element.
    #[track_caller]
    fn within(&self, launches: usize, instructions: f64, loaded_bytes: f64) {
        assert_eq!(self.launches, launches);
        assert!(self.instructions <= instructions, "{self:?}");
        assert!(self.loaded_bytes <= loaded_bytes, "{self:?}");
    }
}

fn zeros<T: Element>(shape: &[usize]) -> DeviceArray<T> {
    stream().zeros(shape).unwrap()
}

#[test]
fn elements_are_read_once_in_whole_sectors() {
    let Some(_) = test_driver() else { return };
    let gpu = &stream();
    for len in [4096, 4095] {
        let (n, x) = (8 * len, zeros::<f32>(&[8, len]));
        let counts = count("axpby", n, || axpby::on(gpu).map(2.0, &x, 3.0, &x));
        counts.within(1, 36.0, 8.0);
        assert!(counts.stored_bytes == 4.0 && counts.sectors * 32.0 < 12.1);
        count("slope", n, || slope::on(gpu).map([8, len], &x)).within(1, 40.0, 8.0);
    }
    // Eight lines of an odd length leave a thread only one vector, so it gathers biases for that alone.
    for (len, instructions, sector_bytes) in [(4096, 62.0, 6.1), (4095, 78.0, 20.6)] {
        let (x, bias) = (zeros::<bf16>(&[8, len]), zeros::<bf16>(&[len]));
        let counts = count("few lines", 8 * len, || bias_gelu::on(gpu).map(&x, &bias));
        counts.within(1, instructions, 4.0);
        assert!(counts.sectors * 32.0 < sector_bytes);
    }
    // At an odd length `x` and the result still move as vectors. A thread gathers its biases once, for all its lines.
    for (len, instructions, sector_bytes) in [(1024, 60.0, 6.1), (1023, 62.0, 8.5)] {
        let (n, x, bias) = (255 * len, zeros::<bf16>(&[255, len]), zeros::<bf16>(&[len]));
        let counts = count("bias_gelu", n, || bias_gelu::on(gpu).map(&x, &bias));
        counts.within(1, instructions, 4.0);
        assert!(counts.sectors * 32.0 < sector_bytes);
        let counts = count("its gradient", n, || bias_gelu::on(gpu).vjp(&x, &bias, &x));
        counts.within(2, 88.0, 6.3);
        assert!(counts.sectors * 32.0 < 8.8);
        let x = zeros::<f32>(&[255, len]);
        count("axpby", n, || axpby::on(gpu).map(2.0, &x, 3.0, &x)).within(1, 28.0, 8.0);
    }
}

#[test]
fn a_stencil_loads_each_neighbour_once_for_all_its_lanes() {
    let Some(_) = test_driver() else { return };
    for len in [512, 511] {
        let (gpu, image) = (&stream(), zeros::<bf16>(&[16, len]));
        count("blur", 16 * len, || blur::on(gpu).map([16, len], &image)).within(1, 73.0, 9.0);
    }
}

#[test]
fn short_rows_and_their_gradients_are_read_once() {
    let Some(_) = test_driver() else { return };
    let gpu = &stream();
    for (len, most) in [(4096, [49.0, 22.0, 76.0]), (4095, [61.0, 40.0, 104.0])] {
        let (n, x, w) = (16 * len, zeros::<bf16>(&[16, len]), zeros::<bf16>(&[len]));
        count("softmax", n, || softmax::on(gpu).map(&x)).within(1, most[0], 2.0);
        count("rms_norm", n, || rms_norm::on(gpu).map(&x, &w, 1e-5)).within(1, most[1], 4.0);
        // The weights' totals stay in registers, and a quarter of the rows leave one each.
        let counts = count("its gradient", n, || {
            rms_norm::on(gpu).vjp(&x, &w, 1e-5, &x)
        });
        counts.within(2, most[2], 7.01);
        assert!(counts.stored_bytes <= 3.125);
    }
}

#[test]
fn gradients_read_a_short_row_once_and_a_long_one_twice() {
    let Some(_) = test_driver() else { return };
    let gpu = &stream();
    for (len, reads, most) in [
        (4096, 1, [175.0, 104.0, 140.0]),
        (4095, 1, [210.0, 112.0, 155.0]),
        (12_288, 2, [206.0, 180.0, 260.0]),
    ] {
        let (n, x) = (4 * len, zeros::<f32>(&[4, len]));
        let (narrow, w) = (zeros::<bf16>(&[4, len]), zeros::<bf16>(&[len]));
        let (mut dx, passes) = (zeros::<bf16>(&[4, len]), reads as f64);
        // The weights' two totals are read once more, for every four rows.
        let (mut dw, mut db) = (zeros::<bf16>(&[len]), zeros::<bf16>(&[len]));
        count("layer_norm's gradient", n, || {
            layer_norm::on(gpu).vjp_into(&narrow, &w, &w, &narrow, (&mut dx, &mut dw, &mut db))
        })
        .within(reads + 1, most[0], passes * 6.02 + 2.0);
        count("cross-entropy's", n, || {
            cross_entropy::on(gpu).vjp(&x, 1, 1.0)
        })
        .within(reads, most[1], passes * 4.02);
        count("softmax's", n, || probabilities::on(gpu).vjp(&x, (&x, 1.0))).within(
            reads,
            most[2],
            passes * 8.02,
        );
    }
}

#[test]
fn a_sum_takes_two_launches() {
    let Some(_) = test_driver() else { return };
    let (gpu, x) = (&stream(), zeros::<f32>(&[256, 1024]));
    let n = 256 * 1024;
    count("sum", n, || product::on(gpu).reduce(Sum, .., &x, 1.0)).within(2, 14.0, 4.04);
    count("columns", n, || product::on(gpu).reduce(Sum, 0, &x, 1.0)).within(2, 15.0, 4.25);
    let (odd, n) = (zeros::<f32>(&[256, 1023]), 256 * 1023);
    let counts = count("odd columns", n, || {
        product::on(gpu).reduce(Sum, 0, &odd, 1.0)
    });
    counts.within(2, 18.0, 4.26);
    assert!(counts.sectors * 32.0 < 4.7);
}

#[test]
fn a_large_row_is_read_twice() {
    let Some(_) = test_driver() else { return };
    let (gpu, x) = (&stream(), zeros::<f32>(&[50_257]));
    count("vocabulary", 50_257, || softmax::on(gpu).map(&x)).within(2, 128.0, 8.1);
    count("log_sum_exp", 50_257, || log_sum_exp::on(gpu).map(&x)).within(2, 60.0, 4.1);
    count("moments", 50_257, || moments::on(gpu).map(&x)).within(2, 45.0, 4.1);
    count("statistics", 50_257, || statistics::on(gpu).map(&x, &x)).within(2, 116.0, 8.1);
    let mut y = zeros::<f32>(&[50_257]);
    count("in place", 50_257, || standardise::on(gpu).map(&mut y)).within(2, 83.0, 8.1);
    let (a, mut b) = (zeros::<f32>(&[40; 3]), zeros::<f32>(&[40; 3]));
    let counts = count("heat", 64_000, || heat::on(gpu).map(&a, &mut b));
    assert!(counts.launches <= 2 && heat::CUDA_SOURCE.contains("phases = 1"));
}

#[test]
fn scatter_costs_its_accesses() {
    let Some(_) = test_driver() else { return };
    let (gpu, n) = (&stream(), 1 << 17);
    let (pixels, mut bins) = (zeros::<u8>(&[n]), zeros::<u32>(&[256]));
    count("histogram", n, || {
        histogram::on(gpu).map(&pixels, &mut bins)
    })
    .within(1, 21.0, 1.01);

    let (ids, dy) = (zeros::<u32>(&[4]), zeros::<f32>(&[4, 256]));
    let [small, large] = [100, 10_000].map(|rows| {
        let (table, mut sum) = (zeros::<f32>(&[rows, 256]), zeros::<f32>(&[rows, 256]));
        let add = || wrapped::on(gpu).vjp_add_into(&ids, &table, &dy, &mut sum);
        count("a table of sums", 1024, add)
    });
    large.within(3, small.instructions, small.loaded_bytes);
}

#[test]
fn a_row_scatter_reads_each_term_once_and_writes_each_row_once() {
    let Some(_) = test_driver() else { return };
    let gpu = &stream();
    // Distinct rows, the same at an odd length in a larger table, and one row that gets all the terms.
    for (rows, step, len, most) in [
        (64, 1, 2048, [30.0, 6.5, 2.03]),
        (250, 3, 2047, [55.0, 9.5, 2.03]),
        (2, 0, 2048, [18.0, 2.7, 0.13]),
    ] {
        let ids = gpu
            .upload(&Array1::from_shape_fn(64, |i| i as u32 * step))
            .unwrap();
        let [table, mut sum, dy] = [rows, rows, 64].map(|rows| zeros::<bf16>(&[rows, len]));
        let add = || embedding::on(gpu).vjp_add_into(&ids, &table, &dy, &mut sum);
        let counts = count("embedding's gradient", 64 * len, add);
        // Each thread also loads 40 bytes of keys and addresses for 16 columns, which its whole warp shares.
        counts.within(4, most[0], 6.7);
        assert!(
            counts.sectors * 32.0 <= most[1] && counts.stored_bytes <= most[2],
            "{counts:?}"
        );
    }
}

#[test]
fn results_come_from_a_pool_that_keeps_its_memory() {
    let Some(driver) = test_driver() else { return };
    let (gpu, x) = (&stream(), zeros::<f32>(&[64]));
    let before = driver.count(Counter::TransientAllocations);
    gpu.download(&axpby::on(gpu).map(1.0, &x, 1.0, &x).unwrap())
        .unwrap();
    assert_eq!(product::on(gpu).reduce(Sum, .., &x, 1.0), Ok(0.0));
    assert_eq!(driver.count(Counter::TransientAllocations), before);
}
