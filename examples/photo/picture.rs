//! Reading, generating and writing pictures.

use std::fmt::Display;
use std::io::Cursor;
use std::path::Path;

use fused_kernel::ndarray::Array3;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage};

/// Eight bits a channel, in sRGB.
pub(crate) struct Picture {
    /// `[height, width, 3]`.
    pub(crate) rgb: Array3<u8>,
    /// The alpha value of each pixel, in row-major order.
    alpha: Option<Vec<u8>>,
}

impl Picture {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        let image = decode(path).map_err(|error| one_line("read", path, error))?;
        let alpha =
            (image.has_alpha()).then(|| image.to_rgba8().pixels().map(|pixel| pixel[3]).collect());
        let shape = (image.height() as usize, image.width() as usize, 3);
        let rgb = Array3::from_shape_vec(shape, image.into_rgb8().into_raw())
            .map_err(|error| one_line("read", path, error))?;
        Ok(Self { rgb, alpha })
    }

    /// Hills under a low sun.
    pub(crate) fn sunset() -> Self {
        let rgb = Array3::from_shape_fn((1080, 1920, 3), |(row, column, channel)| {
            let (x, y) = (column as f32 / 1080.0, row as f32 / 1080.0);
            let from_sun = (x - 1.15).hypot(y - 0.42);
            let glow = 0.5 * (-6.0 * from_sun).exp() + ((0.06 - from_sun) * 150.0).clamp(0.0, 1.0);
            let sky = [0.12, 0.22, 0.45][channel] + y * [1.1, 0.4, -0.2][channel];
            let mut value = sky + glow * [1.0, 0.8, 0.4][channel];
            for hill in [1.0f32, 2.0, 3.0] {
                let ridge = 0.45
                    + 0.13 * hill
                    + 0.05 * (x * (5.0 - hill) + 2.0 * hill).sin()
                    + 0.008 * (x * 23.0 + hill).sin();
                let cover = ((y - ridge) * 700.0).clamp(0.0, 1.0);
                value += cover * ([0.4, 0.27, 0.33][channel] / hill - value);
            }
            (value * 255.0) as u8
        });
        Self { rgb, alpha: None }
    }

    /// Writes the format that the extension names. Encodes first, so that a failure leaves an existing file whole.
    pub(crate) fn save(&self, path: &Path) -> Result<(), String> {
        let bytes = ImageFormat::from_path(path).and_then(|format| self.encode(format));
        let bytes = bytes.map_err(|error| one_line("write", path, error))?;
        std::fs::write(path, bytes).map_err(|error| one_line("write", path, error))
    }

    fn encode(&self, format: ImageFormat) -> ImageResult<Vec<u8>> {
        let (height, width, _) = self.rgb.dim();
        let pixel =
            |x, y| Rgb([0, 1, 2].map(|channel| self.rgb[(y as usize, x as usize, channel)]));
        let mut image = DynamicImage::from(RgbImage::from_fn(width as u32, height as u32, pixel));
        if let Some(alpha) = &self.alpha {
            let mut rgba = image.into_rgba8();
            rgba.pixels_mut()
                .zip(alpha)
                .for_each(|(pixel, &alpha)| pixel[3] = alpha);
            image = rgba.into();
        }
        let mut bytes = Cursor::new(Vec::new());
        image.write_to(&mut bytes, format)?;
        Ok(bytes.into_inner())
    }
}

/// Detects the format from the content rather than the name, and applies the EXIF orientation.
fn decode(path: &Path) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::open(path)?
        .with_guessed_format()?
        .into_decoder()?;
    // Limit memory, since a small file's header can claim any size.
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn one_line(verb: &str, path: &Path, error: impl Display) -> String {
    let reason = error.to_string();
    format!(
        "cannot {verb} {}: {}",
        path.display(),
        reason.trim().replace('\n', " ")
    )
}
