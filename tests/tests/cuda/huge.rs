//! Indices and offsets past 2^32. The test driver runs only the last block of each grid.

use std::sync::Arc;

use fused_kernel::Error;
use fused_kernel::cuda::cudarc::driver::{CudaStream, DevicePtr};
use fused_kernel::ndarray::{Array1, Array2};
use fused_kernel::prelude::*;
use fused_test_driver::{Setting, TestDriver};

use crate::kernels::blend;
use crate::streams::fresh_stream;

/// Lets `work` write `len` zeros, and gives them back: on the test driver, only the last `end`.
fn written(
    len: usize,
    end: usize,
    work: impl FnOnce(&Arc<CudaStream>, DeviceViewMut<'_, u8>),
) -> Vec<u8> {
    let mut held = len;
    if let Some(driver) = TestDriver::loaded() {
        // With so many, each thread has one slot.
        driver.set(Setting::Multiprocessors, 1 << 24);
        driver.set(Setting::LastBlocks, 1);
        held = end;
    }
    let stream = fresh_stream();
    let bytes = stream.alloc_zeros::<u8>(held).unwrap();
    let start = bytes
        .device_ptr(&stream)
        .0
        .wrapping_sub((len - held) as u64);
    // SAFETY: a real GPU has all of it, and the test driver checks each access.
    work(
        &stream,
        unsafe { DeviceViewMut::from_raw(start, len) }.unwrap(),
    );
    stream.clone_dtoh(&bytes).unwrap()
}

#[test]
fn the_end_of_a_dense_array() {
    for len in [(1 << 31) + 1, (1 << 32) + 1, (1 << 32) + 4096 + 33] {
        let bytes = written(len, len % 4096, |stream, bytes| {
            blend::on(stream).update(bytes, 2).unwrap()
        });
        // A real GPU gives gigabytes, which an unoptimised loop over bytes would take minutes to check.
        assert!(bytes.chunks(4096).all(|it| [1; 4096].starts_with(it)));
    }
}

#[fused_kernel]
fn nonzero_sum(a: u8, b: u8) -> u8 {
    assert!(a + b != 0);
    a + b
}

#[test]
fn the_index_of_a_failure_in_a_broadcast() {
    let (height, width) = (43_001, 100_003);
    let column = Array2::from_shape_fn((height, 1), |(i, _)| u8::from(i != height - 1));
    let row = Array1::from_shape_fn(width, |j| 2 * u8::from(j != width - 2));
    let bytes = written(height * width, 256, |stream, bytes| {
        let (column, row) = (
            stream.upload(&column).unwrap(),
            stream.upload(&row).unwrap(),
        );
        let error = nonzero_sum::on(stream)
            .map_into(column, row, bytes.reshape(&[height, width]).unwrap())
            .unwrap_err();
        assert!(
            matches!(error, Error::Failed { index, .. } if index == height * width - 2),
            "{error}"
        );
    });
    assert!(bytes.ends_with(&[2, 2, 0, 2]));
}

#[fused_kernel]
fn lower_line(#[index] [y, x]: [usize; 2], image: ArrayView2<u8>) -> u8 {
    image[[y / 8 + 1, x]] + 1
}

#[test]
fn a_stencil_on_lines_that_are_gigabytes_apart() {
    // The first stride fits 32 bits with a sign, and the offset of the last line does not.
    for stride in [(1 << 31) - 1, (1 << 31) + 1] {
        written(2 * stride + 16, 16, |stream, bytes| {
            let image = bytes.view().strided(0, &[3, 16], &[stride as isize, 1]);
            let line = lower_line::on(stream).map([8..16, 0..16], image.unwrap());
            let line = stream.download(&line.unwrap()).unwrap();
            assert!(line.iter().all(|&it| it == 1));
        });
    }
}
