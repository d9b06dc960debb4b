//! Bad input.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, Array3, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, noise};

use crate::kernels::*;

#[track_caller]
fn failed_at<T: std::fmt::Debug>(outcome: Result<T, Error>) -> usize {
    match outcome {
        Err(Error::Failed { index, cause, .. }) if cause.contains("out of bounds") => index,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn assert_shape_error<T: std::fmt::Debug>(outcome: Result<T, Error>, words: &[&str]) {
    match outcome {
        Err(Error::Shape(message)) if words.iter().all(|word| message.contains(word)) => {}
        other => panic!("{other:?} lacks one of {words:?}"),
    }
}

#[test]
fn a_read_out_of_range_fails_at_the_lowest_element_and_the_others_are_computed() {
    let a = noise::<f64, _>((6, 40), 1);
    for on in On::all() {
        // The right neighbour of the last column is the first to be missing.
        let mut b = Array2::from_elem((4, 39), 7.0);
        assert_eq!(
            failed_at(jacobi::on(on).map_into([1..5, 1..40], &a, &mut b)),
            38,
            "{on}"
        );
        let expected = |(i, j)| {
            if j == 38 {
                7.0
            } else {
                jacobi([i + 1, j + 1], a.view())
            }
        };
        assert_eq!(b, Array2::from_shape_fn((4, 39), expected), "{on}");

        // Indices that would be in range if they were cut to 32 bits, and a table with no entry at all.
        let image = Array3::<u8>::zeros((2, 2, 3));
        let far = [0.0, 1.0, 4_294_967_296.0, 1e30];
        assert_eq!(failed_at(nearest::on(on).map(0.0, &far, &image)), 2, "{on}");
        let empty = image.slice(s![..0, .., ..]);
        assert_eq!(failed_at(nearest::on(on).map(0.0, &far, empty)), 0, "{on}");
    }
}

#[test]
fn a_write_out_of_range_fails_and_touches_nothing_beyond_the_array() {
    let mut pixels = Array1::from_elem(200, 3u8);
    (pixels[77], pixels[150]) = (4, 255);
    let keys = noise::<f32, _>((3, 5), 2);
    for on in On::all() {
        let mut memory = [0; 300];
        assert_eq!(
            failed_at(histogram::on(on).map(&pixels, &mut memory[..4])),
            77,
            "{on}"
        );
        assert_eq!(memory[4..], [0; 296], "{on}");

        // The rows are one entry too short.
        let mut memory = Array2::from_elem((4, 8), f16::ONE);
        let outcome = cache_write::on(on).map(&keys, &[-1, 2, 0], memory.slice_mut(s![.., ..4]));
        assert_eq!(failed_at(outcome), 1, "{on}");
        assert!(
            memory
                .slice(s![.., 4..])
                .iter()
                .all(|entry| *entry == f16::ONE),
            "{on}"
        );
    }
}

#[test]
fn a_wrong_rank_or_shape_is_an_error_before_anything_is_written() {
    let (cube, image) = (Array3::<f32>::ones((2, 3, 4)), Array2::<f32>::ones((3, 4)));
    for on in On::all() {
        let mut out = Array2::zeros((3, 4));
        assert_shape_error(
            blur::on(on).map_into(.., &cube, &mut out),
            &["`image`", "[2, 3, 4]"],
        );
        assert_shape_error(blur::on(on).map_into(.., 1.0, &mut out), &["`image`"]);
        assert_shape_error(
            blur::on(on).map_into([3, 5], &image, &mut out),
            &["[3, 5]", "[3, 4]"],
        );
        assert_eq!(out.sum(), 0.0, "{on}");
        assert_shape_error(blur::on(on).map(.., &image), &["`..`"]);

        let mut bins = Array2::zeros((2, 4));
        assert_shape_error(
            histogram::on(on).map(&[1, 2], &mut bins),
            &["`bins`", "[2, 4]"],
        );
        assert_eq!(bins.sum(), 0, "{on}");
        let rgba = Array3::<u8>::zeros((2, 2, 4));
        assert_shape_error(
            nearest::on(on).map(0.0, 0.0, &rgba),
            &["`image`", "[2, 2, 4]"],
        );
    }
}

#[fused_kernel]
fn count_in_a_row(v: u8, bins: &mut [u32]) {
    bins[v as usize] += 1;
}

#[test]
fn a_row_that_many_elements_would_write_gets_the_shared_form() {
    for on in On::all() {
        let outcome = count_in_a_row::on(on).map(&[1, 2, 1], &mut [0; 4]);
        assert_shape_error(outcome, &["bins: ArrayViewMut1<u32>"]);
    }
}

/// On the host the borrow checker rules an overlap out, so it takes a GPU's raw pointers.
#[cfg(feature = "cuda")]
#[test]
fn a_shared_output_may_not_overlap_an_input() {
    use fused_kernel::cuda::cudarc::driver::DevicePtr;

    let stream = fused_kernel_tests::stream();
    let buffer = stream.clone_htod(&[1u32; 8]).unwrap();
    let (address, _in_use) = buffer.device_ptr(&stream);
    // SAFETY: the buffer outlives the work, all of which is on its stream.
    let (pixels, bins) = unsafe {
        (
            DeviceView::<u8>::from_raw(address + 28, 4).unwrap(),
            DeviceViewMut::<u32>::from_raw(address, 8).unwrap(),
        )
    };
    let outcome = histogram::on(&stream).map(pixels, bins);
    let is_refused =
        matches!(&outcome, Err(Error::Argument(message)) if message.contains("overlap"));
    assert!(is_refused, "{outcome:?}");
    assert_eq!(stream.clone_dtoh(&buffer).unwrap(), [1; 8]);
}
