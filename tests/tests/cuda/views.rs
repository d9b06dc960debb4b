//! Device arrays and views, against ndarray's.

use fused_kernel::Error;
use fused_kernel::cuda::cudarc::driver::DevicePtr;
use fused_kernel::ndarray::{Array1, Array2, Array3, ArrayD, Axis, NewAxis, concatenate, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{noise, stream};

use crate::kernels::axpby;

fn read(view: DeviceView<'_, f32>) -> ArrayD<f32> {
    let stream = stream();
    stream
        .download(&axpby::on(&stream).map(1.0, view, 0.0, 0.0).unwrap())
        .unwrap()
}

#[test]
fn views_select_what_ndarray_does() {
    let x: Array3<f32> = noise((4, 5, 6), 1);
    let device = stream().upload(&x).unwrap();
    for cuts in [
        s![1..3, ..;-2, 1..;2],
        s![..;-1, -2.., ..-1;-4],
        s![2..2, .., ..],
        s![.., 4..;9, 6..],
    ] {
        assert_eq!(
            read(device.view().slice(cuts).unwrap()),
            x.slice(cuts).into_dyn()
        );
    }
    let cuts = s![-1, NewAxis, .., 2];
    assert_eq!(
        read(device.view().slice(cuts).unwrap()),
        x.slice(cuts).into_dyn()
    );
    assert_eq!(read(device.view().t()), x.t().into_dyn());
    assert_eq!(
        read(device.view().permute(&[1, 2, 0]).unwrap()),
        x.view().permuted_axes([1, 2, 0]).into_dyn()
    );
    assert_eq!(
        read(device.view().reshape(&[20, 6]).unwrap()),
        x.to_shape((20, 6)).unwrap().into_dyn()
    );
    assert_eq!(
        read(device.view().strided(119, &[2, 5], &[0, -6]).unwrap()).index_axis(Axis(0), 1),
        x.slice(s![3, ..;-1, 5]).into_dyn()
    );
}

#[test]
fn views_that_do_not_fit_are_errors() {
    let mut x = stream().zeros::<f32>(&[4, 6]).unwrap();
    let refused = [
        (x.view().slice(s![..5, ..]).err(), "does not fit"),
        (x.view().slice(s![4, ..]).err(), "does not fit"),
        (x.view().slice(s![..]).err(), "each axis"),
        (x.view().permute(&[0, 0]).err(), "each axis once"),
        (x.view().reshape(&[5, 5]).err(), "number of elements"),
        (x.view().t().reshape(&[24]).err(), "standard layout"),
        (x.view().reshape(&[usize::MAX, 2]).err(), "limit"),
        (x.view().strided(1, &[4, 6], &[6, 1]).err(), "to 24"),
        (x.view().strided(2, &[4], &[-1]).err(), "element -1"),
        (
            x.view()
                .strided(0, &[3, 3], &[isize::MAX, isize::MIN])
                .err(),
            "reach",
        ),
        (x.view().strided(0, &[3], &[]).err(), "rank"),
        (
            x.view_mut().strided(0, &[4, 3], &[2, 1]).err(),
            "overlaps itself",
        ),
        (x.view_mut().strided(0, &[2], &[0]).err(), "overlaps itself"),
        (x.chunk::<3>(0).err(), "its length is 4"),
    ];
    for (error, expected) in refused {
        let message = error.expect(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn chunks_are_read_and_concatenations_written() {
    let stream = stream();
    let x: Array2<f32> = noise((5, 16), 2);
    let device = stream.upload(&x).unwrap();
    let mut out = stream.zeros::<f32>(&[5, 16]).unwrap();
    let ([a, b], [left, right]) = (
        device.chunk::<2>(1).unwrap(),
        out.chunk_mut::<2>(1).unwrap(),
    );
    axpby::on(&stream).map_into(1.0, &a, 1.0, &b, left).unwrap();
    axpby::on(&stream).map_into(1.0, a, -1.0, b, right).unwrap();
    let [a, b] = x.chunk::<2>(1).unwrap();
    assert_eq!(
        stream.download(&out).unwrap(),
        concatenate![Axis(1), &a + &b, &a - &b].into_dyn()
    );
}

#[test]
fn cudarc_slices_go_in_and_out() {
    let stream = stream();
    let ones = stream.clone_htod(&[1.0f32; 1025]).unwrap();
    let mut out = stream.alloc_zeros::<f32>(1030).unwrap();
    axpby::on(&stream)
        .map_into(
            2.0,
            ones.slice(1..),
            3.0,
            ones.slice(..1024),
            out.slice_mut(3..1027),
        )
        .unwrap();
    let out = DeviceArray::from_slice(out, &[2, 515]).unwrap();
    let doubled = axpby::on(&stream)
        .map(2.0, &out, 0.0, 0.0)
        .unwrap()
        .into_slice();
    let expected = Array1::from_shape_fn(1030, |i| if (3..1027).contains(&i) { 10.0 } else { 0.0 });
    assert_eq!(stream.clone_dtoh(&doubled).unwrap(), expected.to_vec());
    assert!(DeviceArray::from_slice(doubled, &[7]).is_err());
}

#[test]
fn raw_pointers_may_not_overlap_what_is_written() {
    let stream = stream();
    let buffer = stream.clone_htod(&[1.0f32; 24]).unwrap();
    let (address, _in_use) = buffer.device_ptr(&stream);
    let run = |from: [isize; 3], to: [isize; 3]| {
        // SAFETY: the buffer outlives the work, all of which is on its stream.
        let (input, output) = unsafe {
            (
                DeviceView::<f32>::from_raw(address, 24)?,
                DeviceViewMut::from_raw(address, 24)?,
            )
        };
        let input = input.strided(from[0] as usize, &[3, 3], &from[1..])?;
        axpby::on(&stream).map_into(
            2.0,
            input,
            0.0,
            0.0,
            output.strided(to[0] as usize, &[3, 3], &to[1..])?,
        )
    };
    for (from, to) in [
        ([0, 3, 1], [1, 3, 1]),
        ([0, 3, 1], [0, 1, 3]),
        ([0, 8, 1], [2, 8, 1]),
    ] {
        assert!(
            matches!(run(from, to), Err(Error::Argument(message)) if message.contains("may overlap `x`"))
        );
    }
    assert_eq!(stream.clone_dtoh(&buffer).unwrap(), [1.0; 24]);
    for (from, to) in [
        ([0, 3, 1], [0, 3, 1]),
        ([0, 3, 1], [9, 3, 1]),
        ([0, 8, 1], [3, 8, 1]),
        ([0, 6, 2], [1, 6, 2]),
    ] {
        run(from, to).unwrap();
    }
    assert_eq!(stream.clone_dtoh(&buffer).unwrap()[..2], [2.0, 4.0]);
    // SAFETY: it is refused.
    assert!(unsafe { DeviceView::<f32>::from_raw(address + 2, 1) }.is_err());
}
