//! Code that is generic over the traits of arrays.

use fused_kernel::bounds::{ArrayMemory, Data, DataMut, Output};
use fused_kernel::ndarray::{ArrayD, array};
use fused_kernel::prelude::*;
use fused_kernel::{Element, Error, HostMemory};

#[fused_kernel]
fn product(a: f32, b: f32) -> f32 {
    a * b
}

#[test]
fn associated_types_belong_to_the_trait_that_is_named() {
    fn zero<A: Data>(_: &A) -> <A as Data>::Elem {
        Default::default()
    }
    fn square<A, O>(x: &A, out: O) -> Result<<O as Output>::Elem, Error>
    where
        A: Data<Memory = HostMemory, Elem = f32>,
        O: Output<Memory = <A as Data>::Memory, Elem = f32>,
    {
        product::map_into(x, x, out).map(|()| 1.0)
    }
    let mut out = [0.0; 2];
    assert_eq!(zero(&[3_u8]), 0);
    assert_eq!(square(&[2.0, 3.0], &mut out).unwrap(), 1.0);
    assert_eq!(out, [4.0, 9.0]);
}

#[test]
fn what_can_be_chunked_is_data() {
    fn half_shape<A: Chunk + ?Sized>(x: &A) -> (Vec<usize>, A::Elem) {
        let [left, _] = x.chunk::<2>(0).unwrap();
        (left.lengths(), Default::default())
    }
    fn shape_of(x: &(impl DataMut + ?Sized)) -> Vec<usize> {
        x.lengths()
    }
    fn fill_first<A: ChunkMut<Memory = HostMemory, Elem = f32> + ?Sized>(x: &mut A) -> Vec<usize> {
        let [left, _] = x.chunk_mut::<2>(0).unwrap();
        product::map_into(2.0, 3.0, left).unwrap();
        shape_of(x)
    }
    assert_eq!(half_shape(&[1_i16, 2, 3, 4][..]), (vec![2], 0));
    let mut x = array![1.0, 1.0];
    assert_eq!(fill_first(&mut x), [2]);
    assert_eq!(x, array![6.0, 1.0]);
}

#[test]
fn a_back_ends_arrays_and_views_can_be_chunked() {
    fn halves<B: Backend>(on: B, x: &B::Array<f32>) -> Result<ArrayD<f32>, Error> {
        let [left, right] = x.chunk::<2>(0)?;
        let mut out = on.zeros::<f32>(&x.lengths())?;
        let [first, _] = out.chunk_mut::<2>(0)?;
        product::on(on).map_into(&left, &right, first)?;
        on.download(&out)
    }
    fn pieces<M: ArrayMemory, T: Element>(view: M::View<'_, T>) -> Vec<usize> {
        view.chunk::<2>(0).unwrap()[0].lengths()
    }
    let x = array![1.0, 2.0, 3.0, 4.0].into_dyn();
    assert_eq!(
        halves(Serial, &x).unwrap(),
        array![3.0, 8.0, 0.0, 0.0].into_dyn()
    );
    assert_eq!(pieces::<HostMemory, f32>(x.view()), [2]);
}
