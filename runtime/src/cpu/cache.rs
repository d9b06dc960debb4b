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

use super::schedule::Schedule;
use crate::call::{Call, CallKind, HostMemory};
use crate::error::Error;

const SLOTS: usize = 64;
const KEY_WORDS: usize = 96;

/// Everything about a call that its validity and its schedule depend on.
pub(super) struct Key(SmallVec<[usize; KEY_WORDS]>);

impl Key {
    #[inline]
    pub(super) fn new() -> Self {
        Self(SmallVec::new())
    }

    /// Describes the call, unless that takes too many words.
    #[inline]
    pub(super) fn describe(&mut self, call: &Call<'_, '_, HostMemory>) -> Option<&[usize]> {
        let (op, axes) = match call.kind {
            CallKind::Map => (0, None),
            CallKind::Update => (1, None),
            CallKind::Vjp { add } => (2 + usize::from(add), None),
            CallKind::Reduce(reduction, axes) => (
                4 + 2 * reduction as usize + usize::from(axes.is_some()),
                axes,
            ),
        };
        let axes = axes.unwrap_or_default();
        let len = 3
            + axes.len()
            + call
                .args
                .iter()
                .map(|arg| 1 + 2 * arg.shape().len())
                .sum::<usize>();
        if len > KEY_WORDS {
            return None;
        }
        let mut next = self.0.as_mut_ptr();
        // SAFETY: `len` counts the words below, and they fit.
        let mut push = |word| unsafe {
            next.write(word);
            next = next.add(1);
        };
        [ptr::from_ref(call.kernel).addr(), op, axes.len()]
            .into_iter()
            .chain(axes.iter().copied())
            .for_each(&mut push);
        for arg in &*call.args {
            let kind = arg.ty().dtype as u8 * 2 + u8::from(arg.ty().complex);
            push(
                u32::from_le_bytes([arg.kind() as u8, kind, arg.unit(), arg.shape().len() as u8])
                    as usize,
            );
            for (axis, &len) in arg.shape().iter().enumerate() {
                push(len);
                push(arg.strides()[axis] as usize);
            }
        }
        // SAFETY: that many words are written.
        unsafe { self.0.set_len(len) };
        Some(&self.0)
    }
}

#[repr(align(128))]
struct Slot {
    busy: AtomicBool,
    entry: UnsafeCell<Entry>,
}

/// All zeros at first, so that the slots take no room in the binary.
struct Entry {
    /// The length of the key; 0 if there is no schedule.
    len: usize,
    key: [usize; KEY_WORDS],
    schedule: MaybeUninit<Schedule>,
}

// SAFETY: only the thread that has set `busy` touches the entry.
unsafe impl Sync for Slot {}

/// The sole use of one slot.
pub(super) struct Claim(&'static Slot);

impl Claim {
    /// The slot for this key, unless it is in use.
    #[inline]
    pub(super) fn new(key: &[usize]) -> Option<Self> {
        static CACHE: [Slot; SLOTS] = [const {
            Slot {
                busy: AtomicBool::new(false),
                entry: UnsafeCell::new(Entry {
                    len: 0,
                    key: [0; KEY_WORDS],
                    schedule: MaybeUninit::zeroed(),
                }),
            }
        }; SLOTS];
        let mixed = key
            .iter()
            .fold(0u64, |hash, &word| hash.rotate_left(7) ^ word as u64);
        let slot = &CACHE
            [(mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SLOTS.ilog2())) as usize];
        (!slot.busy.swap(true, Acquire)).then(|| Self(slot))
    }

    /// The schedule for the key, from `make` unless the slot has it. One that owns heap memory is
    /// left in `spare`, or a later call would have to free that.
    #[inline]
    pub(super) fn schedule<'s>(
        &'s mut self,
        key: &[usize],
        spare: &'s mut Option<Schedule>,
        make: impl FnOnce(&mut Option<Schedule>) -> Result<&Schedule, Error>,
    ) -> Result<&'s Schedule, Error> {
        // SAFETY: this claim has set `busy`.
        let entry = unsafe { &mut *self.0.entry.get() };
        if entry.key[..entry.len] != *key {
            let owns_memory = make(spare)?.owns_memory();
            let Some(schedule) = spare.take_if(|_| !owns_memory) else {
                return Ok(spare.as_ref().expect("`make` fills it"));
            };
            if entry.len != 0 {
                // SAFETY: the entry has a key, and so a schedule, which is replaced at once.
                unsafe { entry.schedule.assume_init_drop() };
            }
            entry.schedule.write(schedule);
            entry.key[..key.len()].copy_from_slice(key);
            entry.len = key.len();
        }
        // SAFETY: the entry has a key, and so a schedule.
        Ok(unsafe { entry.schedule.assume_init_ref() })
    }
}

impl Drop for Claim {
    #[inline]
    fn drop(&mut self) {
        self.0.busy.store(false, Release);
    }
}
