//! Marked items of another crate. With `cuda`, this crate's build script must find their source.

use fused_kernel::ndarray::Array3;
use fused_kernel::prelude::*;
use fused_kernel_tests::*;
use fused_test_library::colour::Rgb as Colour;

#[fused_kernel]
fn exposure(pixels: &[[u8; 3]], dimmed: usize) -> f32 {
    let mut total: Colour = pixels.iter().map(|codes| Colour::new(*codes)).sum();
    total[dimmed] *= 0.5;
    fused_test_library::tone(total.luminance())
}

#[test]
fn a_library_serves_the_kernels_of_another_crate() {
    let pixels = Array3::from_shape_fn((3, 21, 3), |(row, at, channel)| {
        (row * 90 + at * 7 + channel) as u8
    });
    like_plain(0, |on| exposure::on(on).map(&pixels, &[0, 1, 2]).unwrap());
    let failure = same_everywhere(|on| exposure::on(on).map(&pixels, 3)).unwrap_err();
    assert!(failure.to_string().contains("out of bounds"), "{failure}");
}
