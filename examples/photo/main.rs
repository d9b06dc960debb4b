//! Develops a photograph in one fused pass: exposure, white balance and a filmic curve, in linear light.
//!
//! `cargo run --release --example photo -- IN OUT.png`, with `--features cuda` for the GPU.
//! `--enhance`, before the files, sharpens the picture and takes the exposure from its histogram.
//! With no arguments it enhances and develops a scene that it generates.

mod enhance;
mod picture;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use fused_kernel::ndarray::{Array3, ArrayD, Zip, aview1};
use fused_kernel::prelude::*;

use picture::Picture;

const EXPOSURE: f32 = 0.9;
/// Red, green and blue gains: a little warmer.
const WHITE_BALANCE: [f32; 3] = [1.08, 1.0, 0.88];

#[fused_fn]
fn to_linear(c: f32) -> f32 {
    if c <= 0.04045 {
        c / 12.92
    } else {
        ((c + 0.055) / 1.055).powf(2.4)
    }
}

#[fused_fn]
fn to_srgb(light: f32) -> f32 {
    if light <= 0.003_130_8 {
        light * 12.92
    } else {
        1.055 * light.powf(1.0 / 2.4) - 0.055
    }
}

/// One channel of one pixel. The curve is Krzysztof Narkowicz's fit to ACES.
#[fused_kernel]
fn develop(value: u8, exposure: f32, gain: f32) -> u8 {
    let x = to_linear(f32::from(value) / 255.0) * exposure * gain;
    let filmic = x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14);
    (to_srgb(filmic.clamp(0.0, 1.0)) * 255.0 + 0.5) as u8
}

/// The developed pixels, and the milliseconds that they took.
type Timed = (ArrayD<u8>, f64);

/// The same code runs on the CPU and on a GPU. The gains, of shape `[3]`, broadcast over `[height, width, 3]`.
fn develop_on<B: Backend>(
    backend: B,
    rgb: &Array3<u8>,
    exposure: f32,
) -> Result<Timed, fused_kernel::Error> {
    let rgb = backend.upload(rgb)?;
    let gains = backend.upload(&aview1(&WHITE_BALANCE))?;
    // The first call also starts the threads, or loads the GPU's code.
    let mut developed = develop::on(backend).map(&rgb, exposure, &gains)?;
    backend.download(&gains)?;

    let start = Instant::now();
    develop::on(backend).map_into(&rgb, exposure, &gains, &mut developed)?;
    // A GPU works asynchronously: this small copy waits for it.
    backend.download(&gains)?;
    let milliseconds = start.elapsed().as_secs_f64() * 1e3;
    Ok((backend.download(&developed)?, milliseconds))
}

/// `develop` is still an ordinary function.
fn develop_plain(rgb: &Array3<u8>, exposure: f32) -> Timed {
    let mut developed = rgb.clone();
    let start = Instant::now();
    Zip::from(&mut developed)
        .and_broadcast(&aview1(&WHITE_BALANCE))
        .for_each(|value, &gain| *value = develop(*value, exposure, gain));
    (developed.into_dyn(), start.elapsed().as_secs_f64() * 1e3)
}

/// The developed pixels, and a report of how they were made.
fn process<B: Backend>(
    backend: B,
    place: &str,
    rgb: &Array3<u8>,
    enhances: bool,
) -> Result<(Array3<u8>, String), fused_kernel::Error> {
    let enhanced = enhances
        .then(|| enhance::enhance_on(backend, rgb))
        .transpose()?;
    let (rgb, exposure) = enhanced
        .as_ref()
        .map_or((rgb, EXPOSURE), |(sharp, exposure)| (sharp, *exposure));
    let (fused, fused_time) = develop_on(backend, rgb, exposure)?;
    let (plain, plain_time) = develop_plain(rgb, exposure);
    let differences = fused.iter().zip(&plain).map(|(a, b)| a.abs_diff(*b));
    let (difference, speedup) = (differences.max().unwrap_or(0), plain_time / fused_time);
    let report = format!(
        "exposure     {exposure:8.2}\n\
         plain loop   {plain_time:8.2} ms\n\
         fused kernel {fused_time:8.2} ms  {speedup:.1}x as fast ({place})\n\
         largest difference between the two: {difference} of 255"
    );
    Ok((fused.into_dimensionality()?, report))
}

/// Processes the picture on a GPU if there is one, or else on the CPU.
fn process_anywhere(
    rgb: &Array3<u8>,
    enhances: bool,
) -> Result<(Array3<u8>, String), fused_kernel::Error> {
    #[cfg(feature = "cuda")]
    match fused_kernel::cuda::stream(0).and_then(|stream| process(&stream, "GPU", rgb, enhances)) {
        Ok(processed) => return Ok(processed),
        Err(reason) => println!("not using a GPU: {reason}"),
    }
    let threads = fused_kernel::rayon::current_num_threads();
    process(Parallel, &format!("CPU, {threads} threads"), rgb, enhances)
}

fn run(arguments: &[PathBuf]) -> Result<(), Box<dyn Error>> {
    let (enhances, files) = match arguments {
        [option, files @ ..] if option.as_os_str() == "--enhance" => (true, files),
        files => (files.is_empty(), files),
    };
    let (mut picture, output) = match files {
        [] => (Picture::sunset(), std::env::temp_dir().join("photo.png")),
        [input, output] => (Picture::open(input)?, output.clone()),
        _ => {
            return Err("expected `--enhance` if wanted, a PNG or JPEG to read and a PNG to write; or no arguments".into());
        }
    };
    let (developed, report) = process_anywhere(&picture.rgb, enhances)?;
    picture.rgb = developed;
    picture.save(&output)?;

    let (height, width, _) = picture.rgb.dim();
    println!("wrote {} ({width} x {height})\n{report}", output.display());
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if let Err(error) = run(&arguments) {
        eprintln!("photo: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
