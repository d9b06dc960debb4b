//! Remembers recent plans, since making one takes longer than a small call's arithmetic.
//!
//! The slots are static, and a caller that finds its slot in use plans for itself. So nothing here
//! allocates or waits.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use crate::call::{Call, CallKind, HostMemory};
use crate::cpu::plan::Plan;

const SLOTS: usize = 64;
const KEY_WORDS: usize = 96;

/// Everything about a call that its validity and its plan depend on.
pub(super) struct Key(SmallVec<[usize; KEY_WORDS]>);

impl Key {
    #[inline]
    pub(super) fn new() -> Self {
        Self(SmallVec::new())
    }

    /// Describes the call, unless that takes too many words.
    #[inline]
    pub(super) fn describe(&mut self, call: &Call<'_, '_, HostMemory>) -> Option<&[usize]> {
        let (kind, axes) = match call.kind {
            CallKind::Map => (0, &[][..]),
            CallKind::Update => (1, &[][..]),
            CallKind::Vjp { add } => (2 + usize::from(add), &[][..]),
            CallKind::Reduce(reduction, None) => (4 + 2 * reduction as usize, &[][..]),
            CallKind::Reduce(reduction, Some(axes)) => (5 + 2 * reduction as usize, axes),
            CallKind::Combine(_) => return None,
        };
        let words = call.args.iter().map(|arg| 1 + 2 * arg.shape().len());
        let len = 3 + axes.len() + words.sum::<usize>();
        if len > KEY_WORDS {
            return None;
        }
        let mut next = self.0.as_mut_ptr();
        // SAFETY: `len` counts the words below, and they fit.
        let mut push = |word| unsafe {
            next.write(word);
            next = next.add(1);
        };
        let head = [ptr::from_ref(call.kernel).addr(), kind, axes.len()];
        head.iter().chain(axes).for_each(|&word| push(word));
        for arg in &*call.args {
            let ty = arg.ty().dtype as u8 * 2 + u8::from(arg.ty().complex);
            let bytes = [
                arg.kind() as u8,
                ty,
                u8::from(arg.unit() == 1),
                arg.shape().len() as u8,
            ];
            push(u32::from_le_bytes(bytes) as usize);
            for (&len, &stride) in arg.shape().iter().zip(arg.strides()) {
                push(len);
                push(stride as usize);
            }
            for (&len, &start) in arg.shape().iter().zip(arg.starts()) {
                push(len);
                push(start);
            }
        }
        // SAFETY: that many words are written, since an argument has a stride or a start for each axis.
        unsafe { self.0.set_len(len) };
        Some(&self.0)
    }
}

#[repr(align(128))]
struct CacheSlot {
    busy: AtomicBool,
    entry: UnsafeCell<Entry>,
}

/// All zeros at first, so that the slots take no room in the binary.
struct Entry {
    /// The length of the key; 0 if there is no plan.
    len: usize,
    key: [usize; KEY_WORDS],
    plan: MaybeUninit<Plan>,
}

// SAFETY: only the thread that has set `busy` touches the entry.
unsafe impl Sync for CacheSlot {}

/// The sole use of the slot for a key.
pub(super) struct Claim<'k> {
    slot: &'static CacheSlot,
    key: &'k [usize],
}

impl<'k> Claim<'k> {
    /// Claims the slot, unless it is in use.
    #[inline]
    pub(super) fn new(key: &'k [usize]) -> Option<Self> {
        // SAFETY: zeros are a slot that is not busy and has no key, and so needs no plan.
        static CACHE: [CacheSlot; SLOTS] = unsafe { std::mem::zeroed() };
        let mix = |hash: u64, &word: &usize| hash.rotate_left(7) ^ word as u64;
        let hash = key.iter().fold(0, mix).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let slot = &CACHE[(hash >> (u64::BITS - SLOTS.ilog2())) as usize];
        (!slot.busy.swap(true, Acquire)).then(|| Self { slot, key })
    }

    /// The plan for the key, if the slot has it.
    #[inline]
    pub(super) fn plan(&self) -> Option<&Plan> {
        // SAFETY: this claim has set `busy`, and an entry that has a key has a plan.
        unsafe {
            let entry = &*self.slot.entry.get();
            (entry.key[..entry.len] == *self.key).then(|| entry.plan.assume_init_ref())
        }
    }

    /// Keeps the plan for the key, unless it owns heap memory: the call that replaced it would have
    /// to free that, and may be one that must not.
    // Not `inline(always)`: without optimisation, its copies of the plan would be in the caller's frame while the call runs.
    #[inline]
    pub(super) fn store(self, plan: Plan) {
        if plan.owns_memory() {
            return;
        }
        // SAFETY: this claim has set `busy`, and is consumed, so no reference to the entry is left.
        let entry = unsafe { &mut *self.slot.entry.get() };
        if entry.len != 0 {
            // SAFETY: the entry has a key, and so a plan, which is replaced at once.
            unsafe { entry.plan.assume_init_drop() };
        }
        entry.plan.write(plan);
        entry.key[..self.key.len()].copy_from_slice(self.key);
        entry.len = self.key.len();
    }
}

impl Drop for Claim<'_> {
    #[inline]
    fn drop(&mut self) {
        self.slot.busy.store(false, Release);
    }
}
