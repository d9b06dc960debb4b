//! Random numbers: the stream, and its distributions.

use fused_kernel::ndarray::{Array1, Array2, ArrayD, Axis, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::{assert_same, like_plain, same_everywhere};

#[fused_kernel]
fn words(rng: &mut Rng) -> ([u32; 5], u64) {
    let words = [
        rng.bits::<u32>(),
        rng.bits::<u32>(),
        rng.bits::<u32>(),
        rng.bits::<u32>(),
        rng.bits::<u32>(),
    ];
    (words, rng.bits::<u64>())
}

#[fused_kernel(grad(x))]
fn dropout(x: f32, p: f32, rng: &mut Rng) -> f32 {
    if rng.uniform::<f32>() < p {
        0.0
    } else {
        x / (1.0 - p)
    }
}

#[fused_kernel]
fn uniforms(rng: &mut Rng, _like: u8) -> (f16, bf16, f32, f64) {
    (
        rng.uniform::<f16>(),
        rng.uniform::<bf16>(),
        rng.uniform::<f32>(),
        rng.uniform::<f64>(),
    )
}

#[fused_kernel]
fn normals(_like: u8, rng: &mut Rng) -> (f32, f64) {
    (rng.normal::<f32>(), rng.normal::<f64>())
}

const SAMPLES: usize = 100_000;

#[test]
fn the_first_words_are_philoxs_known_answer() {
    let (words, _) = like_plain(0, |on| words::on(on).map(Seed::new(0, 0)).unwrap());
    assert_eq!(
        words.as_slice().unwrap()[..4],
        [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]
    );
}

#[test]
fn an_element_draws_from_the_stream_of_its_index() {
    let seed = Seed::new(0x0123_4567_89ab_cdef, (5 << 32) + 9);
    let (found, long) = like_plain(0, |on| {
        let (mut found, mut long) = (
            ArrayD::zeros(&[5, 23, 3][..]).reversed_axes(),
            Array2::zeros((3, 23)),
        );
        words::on(on)
            .map_into(seed, (&mut found, &mut long))
            .unwrap();
        (found, long)
    });
    let (expected, expected_long) = words(&mut Rng::new(seed, 2 * 23 + 7));
    assert_same(
        &found.index_axis(Axis(0), 2).index_axis(Axis(0), 7),
        &expected,
    );
    assert_eq!(long[[2, 7]], expected_long);
}

#[test]
fn a_mask_depends_on_the_index_and_not_on_the_layout() {
    let (ones, seed) = (Array2::ones((64, 64)), Seed::new(3, 0));
    let (dense, transposed) = like_plain(0, |on| {
        let mut transposed = ones.clone().reversed_axes();
        dropout::on(on).update(&mut transposed, 0.5, seed).unwrap();
        (dropout::on(on).map(&ones, 0.5, seed).unwrap(), transposed)
    });
    assert_same(&dense, &transposed);
    for column in 0..63 {
        assert_ne!(transposed.column(column), transposed.column(column + 1));
    }
}

#[test]
fn the_gradient_sees_the_same_draws() {
    let (ones, seed) = (Array1::ones(64), Seed::new(11, 2));
    let (y, dx) = same_everywhere(|on| {
        (
            dropout::on(on).map(&ones, 0.5, seed),
            dropout::on(on).vjp(&ones, 0.5, seed, &ones),
        )
    });
    assert_eq!(y, dx);
    assert!((16..48).contains(&y.unwrap().iter().filter(|&&y| y == 0.0).count()));
}

#[test]
fn a_generator_advances_with_each_call() {
    let mut generator = Generator::new(8);
    let draws = [(); 3].map(|()| words::map(&mut generator).unwrap());
    assert_eq!(
        draws,
        [0, 1, 2].map(|offset| words::map(Seed::new(8, offset)).unwrap())
    );
    assert_ne!(draws[0], draws[1]);
    assert_eq!(generator, Generator::from(Seed::new(8, 3)));
    assert_ne!(draws[0], words::map(Seed::new(8, 1 << 32)).unwrap());
}

#[test]
fn every_distribution_is_the_same_everywhere() {
    let like = array![0u8].broadcast(67).unwrap().to_owned();
    like_plain(0, |on| {
        (
            uniforms::on(on).map(Seed::new(1, 2), &like),
            normals::on(on).map(&like, Seed::new(1, 2)),
        )
    })
    .0
    .unwrap();
}

/// Kolmogorov and Smirnov's statistic, for values that should be uniform on a grid of this step.
#[track_caller]
fn assert_uniform(values: impl Iterator<Item = f64>, step: f64) {
    let mut values: Vec<_> = values.collect();
    let neighbours: f64 = values
        .windows(2)
        .map(|pair| (pair[0] - 0.5) * (pair[1] - 0.5) * 12.0)
        .sum();
    assert!(
        neighbours.abs() < 4.0 * (SAMPLES as f64).sqrt(),
        "neighbours are correlated"
    );
    values.sort_by(f64::total_cmp);
    assert!(values[0] >= 0.0 && values[SAMPLES - 1] < 1.0);
    let gaps = values
        .iter()
        .enumerate()
        .map(|(rank, value)| (value - rank as f64 / SAMPLES as f64).abs());
    // A true sample passes 999 times in 1000.
    assert!(gaps.fold(0.0, f64::max) < 1.95 / (SAMPLES as f64).sqrt() + step);
}

#[test]
fn uniform_draws_are_uniform_and_below_one() {
    let (half, brain, single, double) = uniforms::map(Seed::new(21, 0), &vec![0; SAMPLES]).unwrap();
    assert_uniform(half.into_iter().map(f64::from), 1.0 / 2048.0);
    assert_uniform(brain.into_iter().map(f64::from), 1.0 / 256.0);
    assert_uniform(single.into_iter().map(f64::from), 0.0);
    assert_uniform(double.into_iter(), 0.0);
}

#[test]
fn normal_draws_are_normal() {
    let (single, double) = normals::map(&vec![0; SAMPLES], Seed::new(22, 0)).unwrap();
    for draws in [single.mapv(f64::from), double] {
        assert_uniform(
            draws
                .iter()
                .map(|x| 0.5 * erfc(-x * std::f64::consts::FRAC_1_SQRT_2)),
            0.0,
        );
        assert!((draws.mapv(|x| x.powi(4)).mean().unwrap() - 3.0).abs() < 0.15);
    }
}
