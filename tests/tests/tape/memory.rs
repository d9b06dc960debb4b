//! How much memory a tape holds, by the allocator's count.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fused_kernel::Error;
use fused_kernel::ndarray::ArrayD;
use fused_kernel::prelude::*;
use fused_kernel::tape::{Grads, Tape, Var};

use crate::kernels::*;

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(change: isize) {
    let (now, most) = BYTES.get();
    BYTES.set((now + change, most.max(now + change)));
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const LEN: usize = 1 << 17;

/// How many arrays of `LEN` numbers `work` adds, to the nearest: in the end, and at most.
fn arrays_added<R>(work: impl FnOnce() -> Result<R, Error>) -> ([isize; 2], R) {
    let (before, _) = BYTES.get();
    BYTES.set((before, before));
    let result = work().unwrap();
    let added =
        <[isize; 2]>::from(BYTES.get()).map(|bytes| (bytes - before) as f64 / (8 * LEN) as f64);
    (added.map(|arrays| arrays.round() as isize), result)
}

fn ones() -> ArrayD<f64> {
    ArrayD::ones(vec![LEN])
}

fn chain(tape: &Tape<Serial>, weights: &[Var<f64>]) -> Result<Var<f64>, Error> {
    let first = product::on(tape).map(&weights[0], 0.5)?;
    let last = weights[1..]
        .iter()
        .try_fold(first, |y, w| product::on(tape).map(y, w))?;
    product::on(tape).reduce(Mean, .., last, 1.0)
}

#[test]
fn a_training_loop_holds_the_same_bytes_after_every_step() -> Result<(), Error> {
    let (tape, mut grads) = (Tape::new(Serial), Grads::new());
    let mut weights = [(); 3].map(|()| tape.variable(ArrayD::ones(vec![100])));
    let mut held = [0; 40];
    for bytes in &mut held {
        tape.backward_into(chain(&tape, &weights)?, &weights, &mut grads)?;
        for w in &mut weights {
            let gradient = grads.get(w)?;
            descend::on(Serial).map(w.value_mut()?, gradient, 1.0)?;
        }
        *bytes = BYTES.get().0;
    }
    assert!(held[2..].iter().all(|&bytes| bytes == held[1]), "{held:?}");
    assert!(weights[0].value()[0] < 0.9);
    Ok(())
}

#[test]
fn arrays_are_freed_as_soon_as_they_are_dead() {
    let tape = Tape::new(Serial);
    let weights = [(); 6].map(|()| tape.variable(ones()));
    assert_eq!(
        arrays_added(|| tape.without_recording(|| chain(&tape, &weights))).0,
        [0, 2]
    );
    assert_eq!(arrays_added(|| chain(&tape, &weights).map(drop)).0, [0, 6]);

    let (added, loss) = arrays_added(|| chain(&tape, &weights));
    assert_eq!(added, [6, 6]);
    // One cotangent and the next, and no gradient that is not asked for.
    assert_eq!(arrays_added(|| tape.backward(&loss, &weights[0])).0, [1, 2]);
    assert_eq!(arrays_added(|| tape.backward(&loss, &weights)).0, [6, 7]);
    // Each gradient takes the place of a result.
    assert_eq!(arrays_added(|| tape.backward(loss, &weights)).0, [0, 2]);
}

#[test]
fn gradients_are_written_in_place() -> Result<(), Error> {
    let tape = Tape::new(Serial);
    let (x, y) = (tape.variable(ones()), tape.variable(ones()));
    let loss = product::on(&tape).reduce(Sum, .., &x, &y)?;
    let mut grads = tape.backward(&loss, ..)?;
    assert_eq!(
        arrays_added(|| tape.backward_add_into(&loss, .., &mut grads)).0,
        [0, 0]
    );
    assert_eq!(
        arrays_added(|| tape.backward_into(&loss, .., &mut grads)).0,
        [0, 0]
    );

    let wide = tape.variable(ArrayD::<f64>::ones(vec![LEN / 64, 128]));
    let [left, right] = wide.chunk::<2>(1)?;
    let loss = product::on(&tape).reduce(Sum, .., left, right)?;
    assert_eq!(arrays_added(|| tape.backward(&loss, &wide)).0, [2, 2]);
    Ok(())
}

#[test]
fn many_uses_of_a_whole_array_share_one_gradient() {
    let tape = Tape::new(Serial);
    let table = tape.variable(ones());
    let step = |at: usize| crate::arrays::squared_step::on(&tape).map(at..at + 50, &table);
    let roots: Vec<_> = (1..20).map(|at| step(at * 1000).unwrap()).collect();
    assert_eq!(arrays_added(|| tape.backward(roots, &table)).0, [1, 1]);
}
