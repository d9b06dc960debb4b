//! Counts what the calling thread allocates, and finds writes past the end of its working memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fused_kernel::ndarray::{Array1, Array2, Array3, ArrayViewMut3, s};
use fused_kernel::prelude::*;

use crate::{normalise, scale};

thread_local! {
    static BYTES: Cell<usize> = const { Cell::new(0) };
    static OVERRUN: Cell<bool> = const { Cell::new(false) };
}

struct Counting;

/// The bytes that follow each allocation which is aligned to a cache line, as working memory is.
const CANARY: [u8; 64] = [0xa5; 64];

fn with_canary(layout: Layout) -> Option<Layout> {
    let padded = Layout::from_size_align(layout.size() + CANARY.len(), 64);
    padded.ok().filter(|_| layout.align() == 64)
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set(BYTES.get() + layout.size());
        // SAFETY: the size is not zero, and a padded allocation has room for the canary.
        unsafe {
            let address = System.alloc(with_canary(layout).unwrap_or(layout));
            if with_canary(layout).is_some() && !address.is_null() {
                *address.add(layout.size()).cast() = CANARY;
            }
            address
        }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: `alloc` made it with this padding, and wrote the canary.
        unsafe {
            if with_canary(layout).is_some()
                && CANARY != *address.add(layout.size()).cast::<[u8; 64]>()
            {
                OVERRUN.set(true);
            }
            System.dealloc(address, with_canary(layout).unwrap_or(layout));
        }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocated<T>(call: impl FnOnce() -> Result<T, fused_kernel::Error>) -> usize {
    let before = BYTES.get();
    call().unwrap();
    BYTES.get() - before
}

#[fused_fn]
fn mix(old: f32, new: f32, keep: f32) -> f32 {
    keep * old + (1.0 - keep) * new
}

#[fused_kernel]
fn unit_norm(bin: &mut Complex<f32>, level: &mut f32, keep: f32) {
    *level = mix(*level, bin.norm(), keep);
    *bin /= level.sqrt();
}

#[test]
fn serial_allocates_nothing_for_dense_arguments() {
    let (x, mut y) = (Array2::<f32>::ones((600, 481)), Array2::zeros((600, 481)));
    unit_norm::on(Serial).preload().unwrap();
    let (mut bins, mut levels, mut narrow) =
        ([Complex::new(1.0, 2.0); 481], [1.0; 481], [f16::ONE; 481]);
    assert_eq!(
        allocated(|| unit_norm::on(Serial).map(&mut bins, &mut levels, 0.9)),
        0
    );
    assert_eq!(allocated(|| scale::on(Serial).update(&mut narrow, 2.0)), 0);
    assert_eq!(allocated(|| scale::on(Serial).map_into(&x, 2.0, &mut y)), 0);
    assert_eq!(
        allocated(|| scale::on(Serial).map_into(&x, &levels, &mut y)),
        0
    );
    assert_eq!(allocated(|| scale::on(Serial).reduce(Sum, .., &x, &y)), 0);
    assert_eq!(
        allocated(|| scale::on(Serial).vjp_add_into(&x, 2.0, &x, (&mut y, &mut 0f32))),
        0
    );
    assert_eq!(allocated(|| normalise::on(Serial).map_into(&x, &mut y)), 0);
    assert!(allocated(|| scale::on(Serial).map(&x, 2.0)) >= 4 * x.len());
}

#[test]
fn working_memory_does_not_grow_with_the_arrays() {
    const LIMIT: usize = 64 << 10;
    let (x, mut y) = (
        Array2::<f32>::ones((1500, 1500)),
        Array2::zeros((1500, 1500)),
    );
    let (pairs, mut sums) = (
        x.view().into_shape_with_order((x.len() / 2, 2)).unwrap(),
        Array1::zeros(x.len() / 2),
    );
    assert!(allocated(|| scale::map_into(x.t(), x.slice(s![..;-1, ..]), &mut y)) < 4 * LIMIT);
    assert!(allocated(|| scale::reduce_into(Sum, 1, pairs, 2.0, &mut sums)) < LIMIT);
    assert!(allocated(|| normalise::map_into(x.t(), &mut y)) < 4 * LIMIT);
    // Partial sums over the outer axis are a small part of the input, and never more than 2 MiB.
    assert!(allocated(|| scale::reduce(Sum, 0, &x, 2.0)) < x.len() * 4 / 10);
}

#[fused_kernel]
fn head(x: &[f32]) -> f32 {
    x[0]
}

#[test]
fn the_plan_for_a_call_beyond_the_caches_allocates_nothing() {
    let (x, mut first) = (vec![0.0f32; 13 << 20], 1.0f32);
    head::on(Serial).preload().unwrap();
    for skipped in 0..100 {
        let call = || head::on(Serial).map_into(&x[skipped..], &mut first);
        assert_eq!(allocated(call), 0);
    }
    assert_eq!(first, 0.0);
}

#[fused_kernel(grad)]
fn weigh(x: &[f32], w: &[f32], #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i] * w[i];
    }
}

/// Working memory is shifted to lie in its cache lines as the output rows do.
#[test]
fn partial_sums_stay_inside_shifted_working_memory() {
    let (x, w) = (Array3::ones((2, 32, 4096)), Array3::ones((2, 1, 4096)));
    let (mut memory, mut by_w) = (vec![0.0f32; x.len() + 32], w.clone());
    let aligned = memory.as_ptr().align_offset(64);
    for shift in [0, 4, 8, 12] {
        let by_x = ArrayViewMut3::from_shape(x.dim(), &mut memory[aligned + shift..]).unwrap();
        let call = || weigh::on(Serial).vjp_into(&x, &w, 1.0, (by_x, &mut by_w));
        assert!(allocated(call) > 0, "the working memory is on the stack");
        assert!(!OVERRUN.get(), "shifted by {shift}");
        assert!(by_w.iter().all(|&sum| sum == 32.0));
    }
}
