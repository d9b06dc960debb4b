//! Indices, whole arrays, shared outputs and structs on a tape.

use fused_kernel::ndarray::{Array1, ArrayView1, ArrayViewMut1, array, s};
use fused_kernel::prelude::*;
use fused_kernel::tape::Tape;
use fused_kernel::{Error, fused};
use fused_kernel_tests::*;

#[fused_kernel(grad, reduce)]
pub(crate) fn squared_step(#[index] i: usize, u: ArrayView1<f64>) -> f64 {
    (u[i] - u[i - 1]).powi(2)
}

#[fused_kernel(grad)]
fn send(from: u32, to: u32, weight: f64, nodes: ArrayView1<f64>, mut sums: ArrayViewMut1<f64>) {
    sums[to as usize] += weight * nodes[from as usize];
}

#[fused_kernel]
fn keep_greatest(value: f64, mut peak: ArrayViewMut1<f64>) {
    peak[0] = peak[0].max(value);
}

#[test]
fn an_index_and_a_whole_array_are_recorded() {
    let values = array![1.0, 4.0, 6.0, 5.0, 9.0];
    let gradient = same_on_cpus(1e-12, |on| {
        let tape = Tape::new(on);
        let u = tape.variable(values.clone());
        let energy = squared_step::on(&tape).reduce(Sum, .., 1..5, &u).unwrap();
        // The second use adds to the first one's gradient, in part of the array.
        let tail = squared_step::on(&tape)
            .map(1..2, u.slice(s![3..]).unwrap())
            .unwrap();
        assert_eq!(energy.value()[[]], 30.0);
        tape.backward((energy, tail), &u)
            .unwrap()
            .get(&u)
            .unwrap()
            .clone()
    });
    assert_eq!(gradient, array![-6.0, 2.0, 6.0, -18.0, 16.0].into_dyn());
}

#[test]
fn a_shared_output_passes_its_gradient_to_every_term() {
    let (from, to) = (array![0_u32, 1, 2, 0], array![1_u32, 1, 0, 2]);
    let (by_weight, by_node) = same_on_cpus(1e-12, |on| {
        let tape = Tape::new(on);
        let (from, to) = (tape.constant(from.clone()), tape.constant(to.clone()));
        let (weight, nodes) = (
            tape.variable(array![1.0, 2.0, 3.0, 4.0]),
            tape.variable(array![5.0, 6.0, 7.0]),
        );
        let mut sums = tape.constant(Array1::<f64>::ones(3));
        send::on(&tape)
            .map(&from, &to, &weight, &nodes, &mut sums)
            .unwrap();
        send::on(&tape)
            .map(&to, &from, 1.0, &nodes, &mut sums)
            .unwrap();
        assert_eq!(sums.value(), array![35.0, 24.0, 26.0].into_dyn());
        let root = sums.with_cotangent(&tape.constant(array![1.0, 10.0, 100.0]));
        let grads = tape.backward(root, ..).unwrap();
        (
            grads.get(&weight).unwrap().clone(),
            grads.get(&nodes).unwrap().clone(),
        )
    });
    assert_eq!(by_weight, array![50.0, 60.0, 7.0, 500.0].into_dyn());
    assert_eq!(by_node, array![510.0, 31.0, 4.0].into_dyn());
}

#[test]
fn a_shared_output_that_would_lose_a_gradient_or_change_a_clone_is_refused() {
    let tape = Tape::new(Serial);
    let says = |result: Result<(), Error>, text| {
        assert!(
            matches!(&result, Err(Error::Argument(why)) if why.contains(text)),
            "{result:?}"
        );
    };
    let (nodes, mut variable) = (tape.variable(array![2.0]), tape.variable(array![0.0]));
    says(
        send::on(&tape).map(0, 0, 1.0, &nodes, &mut variable),
        "`sums` is a variable",
    );
    let mut sums = tape.constant(array![0.0]);
    let clone = sums.clone();
    says(
        send::on(&tape).map(0, 0, 1.0, &nodes, &mut sums),
        "has a clone or a view",
    );
    assert_eq!(clone.value()[0], 0.0);
    drop(clone);
    send::on(&tape).map(0, 0, 1.0, &nodes, &mut sums).unwrap();
    says(
        keep_greatest::on(&tape).map(3.0, &mut sums),
        "only `+=` and `-=` have a gradient",
    );
    assert_eq!(sums.value()[0], 2.0);
}

#[fused]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Ray {
    id: u8,
    length: f32,
    angle: f64,
}

#[fused_kernel(grad(t))]
fn extended(t: f64, ray: Ray) -> Ray {
    Ray {
        length: ray.length * t as f32,
        angle: ray.angle + t * t,
        ..ray
    }
}

#[fused_kernel(grad)]
fn arc(ray: Ray) -> f64 {
    f64::from(ray.length) * ray.angle * f64::from(ray.id)
}

#[test]
fn structs_are_constants_and_results_and_pass_gradients_on() {
    let ray = |id, length, angle| Ray { id, length, angle };
    let gradient = same_on_cpus(1e-12, |on| {
        let tape = Tape::new(on);
        let (t, rays) = (
            tape.variable(array![1.0, 2.0]),
            tape.constant(array![ray(1, 2.0, 3.0), ray(2, 0.5, 1.0)]),
        );
        let (many, one) = (
            extended::on(&tape).map(&t, &rays).unwrap(),
            extended::on(&tape).map(&t, ray(1, 1.0, 0.0)).unwrap(),
        );
        assert_eq!(
            tape.download(&many),
            Ok(array![ray(1, 2.0, 4.0), ray(2, 1.0, 5.0)].into_dyn())
        );
        let second = many.slice(s![1..]).unwrap();
        let roots = [&many, &second, &many, &one].map(|rays| arc::on(&tape).map(rays).unwrap());
        tape.backward(roots, &t).unwrap().get(&t).unwrap().clone()
    });
    // An arc is `id * length * t * (angle + t * t)`.
    assert_eq!(
        gradient,
        array![2.0 * 12.0 + 3.0, 3.0 * 13.0 + 12.0].into_dyn()
    );
}
