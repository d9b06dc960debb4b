use std::fs;

use image::{Rgb, RgbImage, Rgba, RgbaImage};

use super::*;

/// The same steps in f64, before rounding.
fn exact(value: u8, channel: usize) -> f64 {
    let c = f64::from(value) / 255.0;
    let linear = if c <= 0.04045 {
        c / 12.92
    } else {
        ((c + 0.055) / 1.055).powf(2.4)
    };
    let x = linear * f64::from(EXPOSURE) * f64::from(WHITE_BALANCE[channel]);
    let light = ((2.51 * x * x + 0.03 * x) / (2.43 * x * x + 0.59 * x + 0.14)).min(1.0);
    255.0
        * if light <= 0.0031308 {
            light * 12.92
        } else {
            1.055 * light.powf(1.0 / 2.4) - 0.055
        }
}

#[test]
fn every_value_of_every_channel_is_rounded_to_nearest_and_alpha_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["in.png", "out.png"].map(|name| folder.path().join(name));
    let ramp = RgbaImage::from_fn(256, 3, |x, y| {
        Rgba([x, x + 85 * y, 255 - x, x * y].map(|value| value as u8))
    });
    ramp.save(&paths[0]).unwrap();
    run(&paths).unwrap();

    let developed = image::open(&paths[1]).unwrap().into_rgba8();
    assert_eq!(developed.dimensions(), ramp.dimensions());
    for (before, after) in ramp.pixels().zip(developed.pixels()) {
        for channel in 0..3 {
            let error = f64::from(after[channel]) - exact(before[channel], channel);
            assert!(error.abs() < 0.501, "{before:?} became {after:?}");
        }
        assert_eq!(after[3], before[3]);
    }
}

#[test]
fn a_jpeg_is_read_whatever_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["really-a-jpeg.png", "out.png"].map(|name| folder.path().join(name));
    let grey = RgbImage::from_pixel(9, 5, Rgb([128; 3]));
    grey.save_with_format(&paths[0], image::ImageFormat::Jpeg)
        .unwrap();
    run(&paths).unwrap();

    let expected = Rgb([0, 1, 2].map(|channel| exact(128, channel).round() as u8));
    let developed = image::open(&paths[1]).unwrap();
    assert_eq!(developed, RgbImage::from_pixel(9, 5, expected).into());
}

#[test]
fn a_bad_file_gets_one_line_that_names_it_and_the_output_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    RgbImage::new(64, 64).save(at("good.png")).unwrap();
    fs::write(at("cut.png"), &fs::read(at("good.png")).unwrap()[..50]).unwrap();
    fs::write(at("text.jpg"), "not a picture").unwrap();
    fs::write(at("notes.txt"), "kept").unwrap();
    for (input, blamed) in [
        ("missing.png", "missing.png"),
        ("cut.png", "cut.png"),
        ("text.jpg", "text.jpg"),
        ("good.png", "notes.txt"),
    ] {
        let message = run(&[at(input), at("notes.txt")]).unwrap_err().to_string();
        assert!(
            message.contains(blamed) && !message.contains('\n'),
            "{message}"
        );
        assert_eq!(fs::read(at("notes.txt")).unwrap(), b"kept");
    }
    assert!(run(&[at("good.png")]).is_err());
}

#[test]
fn enhancing_steepens_an_edge_and_brings_the_median_to_middle_grey() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.png", "out.png"].map(|name| folder.path().join(name));
    let step = RgbImage::from_fn(40, 3, |x, _| Rgb([if x < 30 { 80 } else { 160 }; 3]));
    step.save(&input).unwrap();
    run(&["--enhance".into(), input, output.clone()]).unwrap();

    let developed = image::open(&output).unwrap().into_rgb8();
    let green = |x| developed[(x, 1)][1];
    // The filmic curve takes 0.18 to 0.267, which is 141 in sRGB. The borders are not edges.
    assert_eq!([green(0), green(28)], [141; 2]);
    assert_eq!(green(31), green(39));
    assert!(green(29) < green(28) - 20 && green(30) > green(31) + 5);
}
