//! What may be passed, and that its types are inferred.

use fused_kernel::ndarray::{Array1, Array2, ArrayD, arr0, array};
use fused_kernel::prelude::*;
use fused_kernel::{Error, bounds::Data};
use fused_kernel_tests::{On, assert_same, like_plain};

use crate::kernels::{add, blend};

#[fused_kernel]
fn butterfly(a: f32, b: f32) -> (f32, f32) {
    (a + b, a - b)
}

#[fused_kernel]
fn step(p: &mut f32, copy: Option<&mut f64>, decay: Option<f32>) {
    *p -= decay.unwrap_or(1.0);
    if let Some(copy) = copy {
        *copy = *p as f64;
    }
}

#[fused_kernel(grad)]
fn biased(x: f32, bias: Option<f32>) -> f32 {
    if let Some(bias) = bias { x * bias } else { x }
}

/// Its names are those that the calls would like for their own.
#[fused_kernel(reduce, grad, types(B = [f32, f64], A = [f32, f64]))]
fn awkward(out: B, axes: A, r#type: B, cotangent: B, reduction: B, backend: B) -> B {
    out * axes as B + r#type + cotangent + reduction + backend
}

#[fused_kernel(types(Real = [f32, f64]), storage(f16))]
fn offset(x: Real, by: f32) -> (Real, Full) {
    (x + by as Real, x as f32)
}

#[test]
fn every_kind_of_host_array_is_an_argument() -> Result<(), Error> {
    let expected = array![3.0f32, 6.0].into_dyn();
    let (vector, owned) = (vec![1.0, 2.0], array![1.0, 2.0]);
    assert_eq!(blend::map(&vector, 1.0)?, expected);
    assert_eq!(blend::map(&vector[..], [1.0])?, expected);
    assert_eq!(blend::map(&[1.0, 2.0], &arr0(1.0))?, expected);
    assert_eq!(blend::map(&owned, 1.0)?, expected);
    assert_eq!(blend::map(&*owned, 1.0)?, expected);
    assert_eq!(blend::map(owned.view(), 1.0)?, expected);
    assert_eq!(blend::map(&owned.to_shared(), 1.0)?, expected);
    assert_eq!(add::map(1.5f32, 2.0)?, arr0(3.5).into_dyn());

    let (mut vector, mut owned, mut scalar) = (vec![0.0; 2], Array1::zeros(2), 0.0);
    blend::map_into(&[1.0f32, 2.0], 1.0, &mut vector)?;
    blend::map_into(&vector, 0.0, owned.view_mut())?;
    blend::map_into(2.0, 3.0, &mut scalar)?;
    assert_eq!(
        (vector, owned, scalar),
        (vec![3.0, 6.0], array![6.0, 12.0], 10.0f32)
    );
    Ok(())
}

#[test]
fn writing_to_a_shared_array_leaves_its_other_owner_alone() {
    let original = array![1, 2].into_shared();
    let mut shared = original.clone();
    add::update(&mut shared, 10).unwrap();
    assert_eq!(
        (original, shared),
        (array![1, 2].into_shared(), array![11, 12].into_shared())
    );
}

#[test]
fn several_outputs_are_a_tuple_or_an_array() {
    let found = like_plain(0, |on| {
        let (mut a, mut b, mut joined) = (vec![5.0, 7.0], array![1.0, 2.0], Array2::zeros((2, 2)));
        butterfly::on(on).map_into(&a, &b, joined.chunk_mut::<2>(0)?)?;
        butterfly::on(on).update(&mut a, &mut b)?;
        Ok((joined, butterfly::on(on).map(&a, &b)?))
    });
    assert_same(
        &found.unwrap(),
        &(
            array![[6.0f32, 9.0], [4.0, 5.0]],
            [10.0f32, 14.0],
            [2.0f32, 4.0],
        ),
    );
}

#[test]
fn options_are_present_or_absent() {
    let found = like_plain(0, |on| {
        let (mut p, mut copy) = ([10.0, 20.0], [0.0; 2]);
        step::on(on).map(&mut p, Absent, Absent)?;
        step::on(on).map(&mut p, Some(&mut copy), Some(2.0))?;
        step::on(on).map(&mut p, None::<&mut [f64]>, Some(&[3.0, 4.0]))?;
        Ok((p, copy))
    });
    assert_eq!(found, Ok(([4.0, 13.0], [7.0, 17.0])));
}

#[test]
fn an_absent_input_has_no_gradient() -> Result<(), Error> {
    let (dx, dbias) = biased::vjp(&[1.0, 2.0], Some(3.0), 1.0)?;
    assert_same(&(dx, dbias), &([3.0f32; 2], Some(arr0(3.0f32))));
    assert_eq!(biased::vjp(&[1.0, 2.0], Absent, 1.0)?.1, None);

    let mut dbias = 100f32;
    biased::vjp_add_into(&[1.0, 2.0], Some(3.0), &[1.0, 10.0], (Absent, &mut dbias))?;
    assert_eq!(dbias, 121.0);
    let refused = biased::vjp_into(1.0, Absent, 1.0, (Absent, &mut dbias)).unwrap_err();
    assert_eq!(
        refused.to_string(),
        "kernel `biased`: `bias` is absent, so it has no gradient"
    );
    Ok(())
}

#[test]
fn a_kernels_names_do_not_collide_with_those_of_its_calls() {
    assert_eq!(
        awkward::reduce(Sum, .., &[1.0f32, 2.0], &[3.0f64], 1.0, 1.0, 1.0, 1.0),
        Ok(17.0)
    );
}

#[test]
fn the_arguments_choose_type_and_storage() -> Result<(), Error> {
    let (wide, _): (ArrayD<f64>, ArrayD<f32>) = offset::map(&[1.0 + f64::EPSILON], 0.5)?;
    assert_eq!(wide[0], 1.5 + f64::EPSILON);
    // The scalar is not rounded to f16, in which it would be 2048 and the sum a tie.
    let (narrow, full) = offset::map(&[f16::ONE], 2048.25)?;
    assert_eq!((narrow[0], full[0]), (f16::from_f32(2050.0), 1.0f32));
    Ok(())
}

fn pipeline<B: Backend>(backend: B) -> Result<(ArrayD<f32>, f32), Error> {
    butterfly::on(backend).preload()?;
    let x: B::Array<f32> = backend.upload(&array![[1.0, 2.0], [3.0, 5.0]].t())?;
    let mut joined = backend.zeros::<f32>(&x.lengths())?;
    let [top, bottom] = x.chunk::<2>(0)?;
    butterfly::on(backend).map_into(top, bottom, joined.chunk_mut::<2>(0)?)?;
    blend::on(backend).update(&mut joined, -1.0)?;
    let total = blend::on(backend).reduce(Sum, .., &joined, 0.0)?;
    Ok((backend.download(&joined)?, total))
}

#[test]
fn code_can_be_generic_over_the_back_end() {
    let pool = fused_kernel_tests::pool(2);
    let expected = Ok((array![[3.0, 8.0], [-1.0, -2.0]].into_dyn(), 16.0));
    assert_eq!(pipeline(Parallel), expected);
    assert_eq!(pipeline(Serial), expected);
    assert_eq!(pipeline(Reference), expected);
    assert_eq!(pipeline(&pool), expected);
}

#[test]
fn slices_of_arrays_have_two_axes() {
    #[fused_kernel(reduce)]
    fn mixed([r, g, b]: [u8; 3], gain: u8) -> [u8; 2] {
        [r + g, b * gain]
    }
    let pixels = vec![[1, 2, 3], [4, 5, 6]];
    let found = fused_kernel_tests::same_everywhere(|on| {
        let mut out = vec![[0; 2]; 2];
        mixed::on(on).map_into(&pixels[..], &2, &mut out).unwrap();
        out.concat()
    });
    assert_eq!(found, [3, 6, 9, 12]);
    let totals = mixed::reduce(Sum, fused_kernel::ndarray::Axis(0), &pixels, 1).unwrap();
    assert_eq!(totals.as_slice().unwrap(), [12, 9]);
}

#[fused_kernel]
fn scale_and_bias(x: f32, by: f32, bias: Option<f32>) -> f32 {
    x * by + bias.unwrap_or(0.5)
}

/// A long line runs in two pieces, of which the second starts at a cache line of the output.
#[test]
fn an_absent_argument_stays_absent_along_a_long_line() {
    let (x, by) = (vec![[1.0f32; 2501]; 2], [[2.0f32], [3.0]]);
    for on in On::all() {
        let y = scale_and_bias::on(on).map(&x, &by, Absent).unwrap();
        assert_eq!(y.sum(), 2501.0 * (2.5 + 3.5), "{on}");
    }
}

#[test]
fn generic_code_knows_that_an_array_holds_elements() {
    use fused_kernel::bounds::{DataMut, Output};

    fn zeros_like<A: Data>(array: &A) -> fused_kernel::ndarray::ArrayD<A::Elem> {
        Serial.zeros(&array.lengths()).unwrap()
    }
    fn defaults<A: DataMut, O: Output>(_: &A, _: O) -> (A::Elem, O::Elem) {
        Default::default()
    }
    assert_eq!(zeros_like(&[[1_u8; 3]; 2]).shape(), [2, 3]);
    assert_eq!(defaults(&vec![1_i16], &mut 2.0_f32), (0, 0.0));
}
