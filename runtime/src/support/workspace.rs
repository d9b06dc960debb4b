//! Working memory for sums, which keeps a call's stack from growing with their number.

use std::mem::MaybeUninit;

const LINE: usize = 64;

/// One cache line, which is as aligned as any vector.
#[repr(C, align(64))]
pub struct Line([u8; LINE]);

/// `KIB` kibibytes of a stack frame.
pub type Stack<const KIB: usize> = MaybeUninit<[[Line; 1024 / LINE]; KIB]>;

/// Uninitialised memory: a fixed amount of the stack, or the heap where that is too little.
pub struct Workspace<'s> {
    stack: &'s mut [MaybeUninit<Line>],
    heap: Vec<Line>,
}

impl<'s> Workspace<'s> {
    /// A workspace that allocates only for more than `stack` holds.
    #[inline(always)]
    pub fn new<const KIB: usize>(stack: &'s mut Stack<KIB>) -> Self {
        let lines = size_of_val(stack) / LINE;
        Self {
            // SAFETY: these are the same lines, which may be uninitialised.
            stack: unsafe { std::slice::from_raw_parts_mut(stack.as_mut_ptr().cast(), lines) },
            heap: Vec::new(),
        }
    }

    /// Room for `bytes`, aligned to a cache line and valid until the next call.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> *mut u8 {
        let lines = bytes.div_ceil(LINE);
        if lines <= self.stack.len() {
            return self.stack.as_mut_ptr().cast();
        }
        self.heap.reserve_exact(lines);
        self.heap.as_mut_ptr().cast()
    }
}
