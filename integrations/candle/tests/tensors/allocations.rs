//! That tensors on the CPU are not copied, and that a graph is freed with its results.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fused_kernel::rayon::ThreadPoolBuilder;
use fused_kernel_candle::Candle;
use fused_kernel_candle::candle_core::{DType, Device, Result, Tensor, Var};

use crate::kernels::*;

thread_local! {
    /// The bytes that this thread has allocated, and those that it has freed.
    static BYTES: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

struct Counting;

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let [allocated, freed] = BYTES.get();
        BYTES.set([allocated + layout.size(), freed]);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        let [allocated, freed] = BYTES.get();
        BYTES.set([allocated, freed + layout.size()]);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const SIDE: usize = 512;

/// How many squares of `f64`s the work allocates and frees, to the nearest whole one.
fn squares<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, [usize; 2])> {
    let (before, size) = (BYTES.get(), SIDE * SIDE * size_of::<f64>());
    let result = work()?;
    Ok((
        result,
        [0, 1].map(|i| (BYTES.get()[i] - before[i] + size / 2) / size),
    ))
}

#[test]
fn only_results_are_allocated() -> Result<()> {
    let one_thread = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    one_thread.install(|| {
        let square = || Tensor::zeros((SIDE, SIDE), DType::F64, &Device::Cpu);
        let (variable, mut plain) = (Var::from_tensor(&square()?)?, square()?.t()?);
        let x = variable.t()?;
        let ((), bytes) = squares(|| Ok(lever::on(Candle).update(&mut plain, x.detach(), 1.0)?))?;
        assert_eq!(bytes, [0, 0]);

        let (results, bytes) = squares(|| Ok(many::on(Candle).map(&x, &x, &plain, &x, &x, 1.0)?))?;
        // Two results of `f64`s, and half a square of `u32`s, which is rounded up.
        assert_eq!(bytes, [3, 0]);
        let ((), [allocated, freed]) = squares(|| results.0.backward().map(drop))?;
        assert_eq!(allocated, freed);
        let free = || {
            drop(results);
            Ok(())
        };
        assert_eq!(squares(free)?.1, [0, 3]);

        // For the root, candle makes its gradient. For the variable, it makes zeros and a sum.
        let y = lever::on(Candle).map(&variable, &plain, 0.0)?;
        assert_eq!(squares(|| y.backward())?.1[0], 3 + 1);
        Ok(())
    })
}
