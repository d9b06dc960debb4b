//! The steps that look beyond one pixel: an exposure from a histogram, and a sharpening stencil.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array3, ArrayViewMut1};
use fused_kernel::prelude::*;

use super::to_linear;

/// The linear light to which the exposure brings the median pixel.
const MIDDLE_GREY: f32 = 0.18;
/// Two stops either way, so that a night stays dark.
const EXPOSURES: [f32; 2] = [0.25, 4.0];
/// How many times its difference from its neighbours' mean is added to a pixel.
const SHARPENING: f32 = 1.5;

/// Counts a pixel in the bin of its luma, with Rec. 709's weights in 256ths.
#[fused_kernel]
fn count_luma(pixel: [u8; 3], mut bins: ArrayViewMut1<u32>) {
    let [red, green, blue] = pixel.map(usize::from);
    bins[(54 * red + 183 * green + 19 * blue) / 256] += 1;
}

/// Unsharp masking over the four nearest pixels. Beyond the border, the edge's pixels repeat.
#[fused_kernel]
fn sharpen(#[index] [y, x]: [usize; 2], image: ArrayView2<[u8; 3]>, amount: f32) -> [u8; 3] {
    let (height, width) = image.dim();
    let neighbours = [
        image[[y.saturating_sub(1), x]],
        image[[(y + 1).min(height - 1), x]],
        image[[y, x.saturating_sub(1)]],
        image[[y, (x + 1).min(width - 1)]],
    ];
    let pixel = image[[y, x]];
    std::array::from_fn(|channel| {
        let around: f32 = neighbours.iter().map(|near| f32::from(near[channel])).sum();
        let value = f32::from(pixel[channel]);
        (value + amount * (value - around / 4.0) + 0.5) as u8
    })
}

/// The exposure that brings the picture's median to middle grey.
fn metered_exposure<B: Backend>(backend: B, rgb: &B::Array<u8>) -> Result<f32, Error> {
    let mut bins = backend.zeros::<u32>(&[256])?;
    count_luma::on(backend).map(rgb, &mut bins)?;
    let bins = backend.download(&bins)?;

    let (pixels, mut darker) = (bins.sum(), 0);
    let median = bins.iter().position(|count| {
        darker += count;
        darker >= pixels.div_ceil(2)
    });
    let light = to_linear(median.unwrap_or(0) as f32 / 255.0);
    Ok((MIDDLE_GREY / light).clamp(EXPOSURES[0], EXPOSURES[1]))
}

/// The sharpened picture, and the exposure that its histogram calls for.
pub(crate) fn enhance_on<B: Backend>(
    backend: B,
    rgb: &Array3<u8>,
) -> Result<(Array3<u8>, f32), Error> {
    let (height, width, _) = rgb.dim();
    let rgb = backend.upload(rgb)?;
    let sharp = sharpen::on(backend).map([height, width], &rgb, SHARPENING)?;
    let exposure = metered_exposure(backend, &rgb)?;
    Ok((backend.download(&sharp)?.into_dimensionality()?, exposure))
}
