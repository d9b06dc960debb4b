//! Kernels that read the neighbours of their element.

use fused_kernel::Checker;
use fused_kernel::ndarray::{Array1, Array2, Array3, Array4, arr1, arr2, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{
    assert_near, assert_same, like_plain, near_plain, noise, same_everywhere,
};

use crate::kernels::*;
use crate::layouts::{below, layouts};

/// Lines that are shorter than the border, shorter than a vector, and longer than several.
const SHAPES: [(usize, usize); 5] = [(1, 1), (2, 3), (5, 17), (3, 150), (70, 2)];

#[test]
fn ranges_give_the_coordinates_of_an_interior() {
    let (h, w) = (9, 41);
    for a in layouts(&noise::<f64, _>((h, w), 1)) {
        let b = like_plain(0, |on| {
            let mut b = Array2::from_elem((h, w), 7.0);
            let interior = b.slice_mut(s![1..h - 1, 1..w - 1]);
            let done = jacobi::on(on).map_into([1..h - 1, 1..w - 1], &a, interior);
            done.map(|()| b)
        });
        let expected = Array2::from_shape_fn((h, w), |(i, j)| {
            let is_inside = (1..h - 1).contains(&i) && (1..w - 1).contains(&j);
            if is_inside {
                jacobi([i, j], a.view())
            } else {
                7.0
            }
        });
        assert_same(&b.unwrap(), &expected);
    }
}

#[test]
fn a_loop_nest_runs_over_each_cube_of_a_batch() {
    for a in layouts(&noise::<f64, _>((2, 4, 5, 21), 2)) {
        like_plain(0, |on| {
            let mut b = Array4::from_elem(a.raw_dim(), 7.0);
            heat::on(on).map(&a, &mut b).map(|()| b)
        })
        .unwrap();
    }
}

#[test]
fn clamped_borders_hold_at_every_size_and_stride() {
    for shape in SHAPES {
        for image in layouts(&noise::<f32, _>(shape, 3)) {
            let blurred = like_plain(0, |on| blur::on(on).map(image.dim(), &image));
            let expected = Array2::from_shape_fn(shape, |(y, x)| blur([y, x], image.view()));
            assert_same(&blurred.unwrap(), &expected);
        }
        for image in layouts(&below(60, shape, 4).mapv(|value| value as u8)) {
            let edges = like_plain(0, |on| {
                let mut edges = Array2::zeros(shape);
                (sobel::on(on).map_into(.., &image, &mut edges)).map(|()| edges)
            });
            let expected = Array2::from_shape_fn(shape, |(y, x)| sobel([y, x], image.view()));
            assert_same(&edges.unwrap(), &expected);
        }
    }
}

#[test]
fn an_index_broadcasts_like_an_array_of_its_shape() {
    let courant = arr2(&[[0.25], [0.5], [1.0]]);
    for n in [1, 2, 19, 131] {
        let u = noise::<f32, _>(n, 5).to_vec();
        let moved = like_plain(0, |on| advect::on(on).map(n, &u, &courant));
        let at = |(row, i)| advect(i, u.as_slice().into(), courant[[row, 0]]);
        assert_same(&moved.unwrap(), &Array2::from_shape_fn((3, n), at));
    }
    // An index of one element is the same along the other arguments' axis.
    let (u, courant) = (arr1(&[1.0, 2.0, 4.0]), noise::<f32, _>(37, 6));
    let moved = like_plain(0, |on| advect::on(on).map(2..3, &u, &courant));
    assert_same(&moved.unwrap(), &courant.mapv(|c| advect(2, u.view(), c)));
    let nothing = like_plain(0, |on| advect::on(on).map(0, u.slice(s![..0]), 0.5));
    assert_eq!(nothing.unwrap().shape(), [0]);
}

#[test]
fn a_border_of_zeros_holds_in_narrow_storage_too() {
    let (x, taps) = (
        noise::<f32, _>((2, 4, 37), 7),
        noise::<f32, _>((2, 3, 3), 8),
    );
    for x in layouts(&x) {
        like_plain(0, |on| depthwise::on(on).map(x.dim(), &x, &taps)).unwrap();
        let [x, taps] = [&x, &taps].map(|array| array.mapv(f16::from_f32));
        let narrow = like_plain(0, |on| depthwise::on(on).map(x.dim(), &x, &taps));
        let [x, taps] = [&x, &taps].map(|array| array.mapv(f16::to_f32));
        let at = |(c, i, j)| f16::from_f32(depthwise([c, i, j], x.view(), taps.view()));
        assert_same(&narrow.unwrap(), &Array3::from_shape_fn(x.dim(), at));
    }
}

#[test]
fn neighbours_may_be_at_a_stride_or_anywhere() {
    for x in layouts(&noise::<f32, _>((2, 5, 71), 9)) {
        like_plain(0, |on| max_pool::on(on).map([2, 2, 35], &x)).unwrap();
    }
    let turn = [[0.9, 0.3, -1.5], [-0.3, 0.9, 4.25]];
    for image in layouts(&noise::<f32, _>((13, 29), 10)) {
        like_plain(0, |on| warp::on(on).map([11, 35], &turn, &image)).unwrap();
    }
}

#[test]
fn a_views_element_may_be_an_array() {
    let rgba = below(256, (6, 9, 4), 11).mapv(|value| value as u8);
    let [v, u] = [(6, 12), (9, 13)].map(|(len, seed)| below(len, 45, seed).mapv(|at| at as f32));
    let dense = layouts(&rgba.slice(s![.., .., ..3]));
    let images = dense.iter().map(|image| image.view());
    for image in images.chain([rgba.slice(s![.., .., ..3])]) {
        let pixels = like_plain(0, |on| nearest::on(on).map(&v, &u, image));
        let at = |(k, channel): (usize, usize)| rgba[[v[k] as usize, u[k] as usize, channel]];
        assert_same(&pixels.unwrap(), &Array2::from_shape_fn((45, 3), at));
    }
}

#[test]
fn a_shape_needs_no_array() {
    let seed = Seed::new(14, 0);
    let mean = near_plain(1e-6, |on| {
        quarter_circle::on(on).reduce(Mean, .., 4000, seed)
    });
    // Four standard deviations of the mean of 4000 samples.
    assert_near(&mean.unwrap(), &std::f32::consts::FRAC_PI_4, 0.026);
    let samples = same_everywhere(|on| quarter_circle::on(on).map(100, seed)).unwrap();
    let at = |index| quarter_circle(index, &mut Rng::new(seed, index as u64));
    assert_same(&samples, &Array1::from_shape_fn(100, at));
}

#[test]
fn the_checker_compares_stencils_and_shared_outputs() {
    let image = noise::<f32, _>((7, 33), 15);
    let exact = Checker::new(Parallel).ulps(0);
    let blurred = blur::on(&exact).map([1..7, 2..33], &image).unwrap();
    assert_eq!(blurred[[0, 0]], blur([1, 2], image.view()));
    let mut bins = [5, 0, 0];
    histogram::on(&exact).map(&[0, 2, 2], &mut bins).unwrap();
    assert_eq!(bins, [6, 0, 2]);
}
