//! Arrays that pass between streams, threads and GPUs. The test driver runs work as late as it may,
//! so a missing wait gives a stale value or a use after free.

use std::sync::Arc;
use std::thread;

use fused_kernel::Error;
use fused_kernel::cuda::cudarc::driver::{CudaContext, CudaStream};
use fused_kernel::ndarray::Array1;
use fused_kernel::prelude::*;

use crate::kernels::product;
use crate::{fresh_context, spare_gpu};

type Stream = Arc<CudaStream>;

fn ones(stream: &Stream) -> Result<DeviceArray<f32>, Error> {
    stream.upload(&Array1::from_elem(4, 1.0))
}

#[track_caller]
fn assert_all(stream: &Stream, array: &DeviceArray<f32>, value: f32) {
    assert_eq!(
        stream.download(array),
        Ok(Array1::from_elem(4, value).into_dyn())
    );
}

/// Runs `test` on each way to come by two streams of one context. `other` makes the second.
fn on_each_pair(test: impl Fn(&Stream, &dyn Fn() -> Stream) -> Result<(), Error>) {
    let side = |context: &Arc<CudaContext>| context.new_stream().unwrap();
    let context = fresh_context();
    test(&context.default_stream(), &|| side(&context)).unwrap();
    test(&side(&context), &|| context.default_stream()).unwrap();
    test(&context.per_thread_stream(), &|| side(&context)).unwrap();

    let gpu = spare_gpu();
    let handle = || fused_kernel::cuda::stream(gpu).unwrap();
    test(&handle(), &|| side(handle().context())).unwrap();
    test(&side(handle().context()), &handle).unwrap();
}

#[test]
fn a_read_waits_for_a_write_on_another_stream() {
    on_each_pair(|home, other| {
        let other = other();
        let twos = product::on(home).map(&ones(home)?, 2.0)?;
        assert_all(&other, &product::on(&other).map(&twos, 3.0)?, 6.0);
        assert_all(&other, &product::on(home).map(&twos, 2.0)?, 4.0);
        assert_all(&other, &home.zeros(&[4])?, 0.0);
        Ok(())
    });
}

#[test]
fn the_work_of_a_dropped_stream_is_still_waited_for() {
    on_each_pair(|home, other| {
        let mut x = ones(home)?;
        product::on(&other()).update(&mut x, 2.0)?;
        assert_all(home, &x, 2.0);

        let mut slice = ones(home)?.into_slice();
        product::on(&other()).update(&mut slice, 3.0)?;
        assert_eq!(home.clone_dtoh(&slice)?, [3.0; 4]);
        Ok(())
    });
}

#[test]
fn a_write_or_a_free_waits_for_every_reader() {
    for frees in [false, true] {
        on_each_pair(|home, other| {
            let (mut x, readers) = (ones(home)?, [other(), other(), home.clone()]);
            let results = readers
                .each_ref()
                .map(|reader| product::on(reader).map(&x, 2.0));
            if frees {
                drop(x);
            } else {
                product::on(home).update(&mut x, 100.0)?;
            }
            home.synchronize()?;
            for (reader, result) in readers.iter().zip(results) {
                assert_all(reader, &result?, 2.0);
            }
            Ok(())
        });
    }
}

#[test]
fn a_read_by_cudarc_is_not_forgotten() -> Result<(), Error> {
    let home = fresh_context().default_stream();
    let other = home.context().new_stream()?;
    let mut x = ones(&home)?;
    let copy = other.clone_dtod(&x.as_slice())?;
    product::on(&home).map(&x, 2.0)?;
    product::on(&home).update(&mut x, 100.0)?;
    home.synchronize()?;
    assert_eq!(other.clone_dtoh(&copy)?, [1.0; 4]);
    Ok(())
}

#[test]
fn a_per_thread_stream_is_another_stream_on_each_thread() -> Result<(), Error> {
    let own = fresh_context().per_thread_stream();
    let (x, zeros) = (ones(&own)?, own.zeros(&[4])?);
    thread::scope(|scope| scope.spawn(|| assert_all(&own, &zeros, 0.0)).join()).unwrap();
    let twos = product::on(&own).map(&x, 2.0)?;
    thread::spawn(move || drop(x)).join().unwrap();
    thread::scope(|scope| scope.spawn(|| assert_all(&own, &twos, 2.0)).join()).unwrap();
    Ok(own.synchronize()?)
}

#[test]
fn an_array_may_be_dropped_on_a_thread_without_a_context() -> Result<(), Error> {
    let stream = fresh_context().default_stream();
    let x = ones(&stream)?;
    let twos = product::on(&stream).map(&x, 2.0)?;
    thread::spawn(move || drop(x)).join().unwrap();
    assert_all(&stream, &twos, 2.0);
    Ok(())
}

#[test]
fn an_array_may_be_dropped_while_another_context_is_current() -> Result<(), Error> {
    let [stream, foreign] = [(); 2].map(|()| fresh_context().default_stream());
    let x = ones(&stream)?;
    let twos = product::on(&stream).map(&x, 2.0)?;
    let _makes_it_current = ones(&foreign)?;
    drop(x);
    assert_all(&stream, &twos, 2.0);
    Ok(())
}
