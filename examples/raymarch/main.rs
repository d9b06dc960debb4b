//! Ray-marches a scene into a PNG, with the structs, traits and operators of ordinary Rust.
//!
//! `cargo run --release --example raymarch -- OUT.png`, with `--features cuda` for the GPU.

mod scene;
mod vector;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use fused_kernel::ndarray::ArrayD;
use fused_kernel::{fused, prelude::*};

use scene::{Ball, Ring, Scene};
use vector::Vec3;

#[fused]
#[derive(Clone, Copy)]
struct Camera {
    eye: Vec3,
    target: Vec3,
    /// The picture's height and width, in pixels.
    size: [u32; 2],
}

/// The colour of one pixel: the mean of four rays, with a gamma of 2.
#[fused_kernel]
fn render(#[index] [row, column]: [usize; 2], camera: Camera, scene: Scene) -> [u8; 3] {
    let [height, width] = camera.size.map(|pixels| pixels as f32);
    let forward = (camera.target - camera.eye).unit();
    let right = Vec3::UP.cross(forward).unit();
    let mut total = Vec3::default();
    for corner in 0..4 {
        let across = (column as f32 + 0.25 + 0.5 * (corner % 2) as f32 - 0.5 * width) / height;
        let down = (row as f32 + 0.25 + 0.5 * (corner / 2) as f32) / height - 0.5;
        let direction = forward * 1.4 + right * across + right.cross(forward) * down;
        total += scene.light(camera.eye, direction.unit());
    }
    let Vec3 { x, y, z } = total.map(|light| 255.0 * (0.25 * light).sqrt() + 0.5);
    [x as u8, y as u8, z as u8]
}

fn still_life(size: [u32; 2]) -> (Camera, Scene) {
    let (eye, target) = (Vec3::new(0.6, 2.2, -5.5), Vec3::new(0.2, 0.7, 0.0));
    let ball = Ball {
        centre: Vec3::new(-0.9, 1.0, 0.4),
        radius: 1.0,
    };
    let ring = Ring {
        centre: Vec3::new(1.3, 0.3, -0.5),
        radius: 0.8,
        thickness: 0.3,
    };
    let sun = Vec3::new(0.7, 0.65, -0.3).unit();
    (Camera { eye, target, size }, Scene { ball, ring, sun })
}

/// The pixels, of shape `[height, width, 3]`. The same code runs on the CPU and on a GPU.
fn render_on<B: Backend>(backend: B, size: [u32; 2]) -> Result<ArrayD<u8>, fused_kernel::Error> {
    let (camera, scene) = still_life(size);
    let shape = size.map(|pixels| pixels as usize);
    backend.download(&render::on(backend).map(shape, camera, scene)?)
}

/// Renders on a GPU if there is one, or else on the CPU, and also says which.
fn render_anywhere(size: [u32; 2]) -> Result<(ArrayD<u8>, &'static str), fused_kernel::Error> {
    #[cfg(feature = "cuda")]
    match fused_kernel::cuda::stream(0).and_then(|stream| render_on(&stream, size)) {
        Ok(pixels) => return Ok((pixels, "GPU")),
        Err(reason) => println!("not using a GPU: {reason}"),
    }
    Ok((render_on(Parallel, size)?, "CPU"))
}

fn run(arguments: &[PathBuf], [height, width]: [u32; 2]) -> Result<(), Box<dyn Error>> {
    let output = match arguments {
        [] => std::env::temp_dir().join("raymarch.png"),
        [output] if output.extension().is_some_and(|ending| ending == "png") => output.clone(),
        _ => return Err("expected the name of a PNG to write, or no arguments".into()),
    };
    let start = Instant::now();
    let (pixels, place) = render_anywhere([height, width])?;
    let milliseconds = start.elapsed().as_secs_f64() * 1e3;
    image::save_buffer(
        &output,
        &Vec::from_iter(pixels),
        width,
        height,
        image::ColorType::Rgb8,
    )
    .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!(
        "wrote {} ({width} x {height}), rendered in {milliseconds:.0} ms on the {place}",
        output.display()
    );
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if let Err(error) = run(&arguments, [540, 960]) {
        eprintln!("raymarch: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_holds_what_the_plain_function_gives() {
        let (folder, size) = (tempfile::tempdir().unwrap(), [9, 16]);
        let path = [folder.path().join("scene.png")];
        run(&path, size).unwrap();
        let (picture, (camera, scene)) =
            (image::open(&path[0]).unwrap().into_rgb8(), still_life(size));
        for (column, row, pixel) in picture.enumerate_pixels() {
            let plain = render([row as usize, column as usize], camera, scene);
            let is_close = std::iter::zip(pixel.0, plain).all(|(a, b)| a.abs_diff(b) <= 1);
            assert!(is_close, "{pixel:?} against {plain:?} at ({row}, {column})");
        }
        let ([red, _, blue], [sky_red, _, sky_blue]) = (picture[(10, 5)].0, picture[(0, 0)].0);
        assert!(
            red > blue && sky_blue > sky_red,
            "the ring is orange, and the sky blue"
        );
        assert!(run(&[folder.path().join("scene.txt")], size).is_err());
    }
}
