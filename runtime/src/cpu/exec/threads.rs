//! Shares numbered tasks between the calling thread and helpers from a pool.
//!
//! The caller starts at once, and waits only for helpers that have begun. So a pool that is busy,
//! asleep or nested costs nothing but its help.

use std::any::Any;
use std::cell::Cell;
use std::error::Error;
use std::iter;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cpu::plan::{SHARED_WORK, THREADED_WORK, WORK_PER_NANOSECOND};
use crate::error::lock;

/// The threads that a call may use.
#[derive(Clone, Copy, Debug)]
pub enum Threads<'p> {
    /// Only the caller.
    One,
    /// Those of rayon's current pool.
    Current,
    /// Those of this pool.
    Pool(&'p ThreadPool),
    /// Another library's fork-join threads, such as OpenMP's. Those spin between their jobs, and so
    /// would keep the cores from rayon's.
    Team {
        /// How many can work at once, the caller included.
        count: fn() -> usize,
        /// Calls the closure with each number below the given one, and returns once all those calls have.
        fork_join: fn(usize, &(dyn Fn(usize) + Sync)),
    },
}

/// Claims runs of tasks for one thread.
pub(super) type Claims<'c> = dyn Iterator<Item = Range<usize>> + 'c;

/// What each thread runs: it does the tasks that it claims.
pub(super) type Work<'w> = dyn Fn(&mut Claims<'_>) + Sync + 'w;

impl Threads<'_> {
    /// How many can work at once, the caller included.
    pub(super) fn count(self) -> usize {
        match self {
            Self::One => 1,
            _ if is_forked_child() => 1,
            Self::Current if rayon::current_thread_index().is_none() && !has_global_pool() => 1,
            Self::Current => rayon::current_num_threads(),
            Self::Pool(pool) => pool.current_num_threads(),
            Self::Team { count, .. } => count(),
        }
    }

    /// How many this much work pays for, if the others must first be woken, and if they are awake.
    #[inline]
    pub(super) fn counts_for(self, work: u64) -> [usize; 2] {
        if work < SHARED_WORK {
            return [1, 1];
        }
        let count = self.count() as u64;
        [THREADED_WORK, SHARED_WORK].map(|least| (work / (least / 2)).clamp(1, count) as usize)
    }

    /// How many this much work pays for now. Waking a thread costs the caller microseconds, but an idle
    /// one stays awake for a while. So calls that follow each other closely get threads for less work.
    #[inline]
    pub(super) fn count_for(self, work: u64) -> usize {
        thread_local!(static AWAKE_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) });
        let [asleep, awake] = self.counts_for(work);
        if awake == 1 {
            return 1;
        }
        // The call may take twice its estimate.
        let duration = Duration::from_nanos(work / (WORK_PER_NANOSECOND / 2));
        let now = Instant::now();
        match AWAKE_UNTIL.replace(now.checked_add(duration + STAYS_AWAKE)) {
            Some(until) if now < until => awake,
            _ => asleep,
        }
    }

    /// Does each task below `tasks` once, on at most `threads` threads. A panic on any of them is
    /// resumed here, once all have stopped. `cost` is for all tasks, in the unit of `Kernel::cost`.
    #[inline(always)]
    pub(super) fn share(self, threads: usize, tasks: usize, cost: u64, work: &Work<'_>) {
        match threads.min(tasks) {
            0 | 1 => work(&mut iter::once(0..tasks)),
            threads => self.share_with_helpers(threads, tasks, cost, work),
        }
    }

    /// As [`Self::share`], for tasks of unknown cost. The caller starts alone, and gets help if the
    /// tasks that are left would take long at its pace.
    pub(super) fn share_if_slow(self, threads: usize, tasks: usize, work: &Work<'_>) {
        if threads.min(tasks) < 2 {
            return work(&mut iter::once(0..tasks));
        }
        /// The tasks whose pace is taken for the call's, when it asks whether others are awake.
        const SAMPLE: usize = 5;
        let (start, mut done, mut left) = (Instant::now(), 0, 0);
        work(&mut iter::from_fn(|| {
            if done != 0 && done != tasks {
                let elapsed = start.elapsed().as_nanos() as u64;
                left = (elapsed * WORK_PER_NANOSECOND / done as u64)
                    .saturating_mul((tasks - done) as u64);
            }
            let claim = done..tasks.min(4 * done + 1);
            let is_slow = left >= THREADED_WORK || (done == SAMPLE && self.count_for(left) > 1);
            (!claim.is_empty() && !is_slow).then(|| {
                done = claim.end;
                claim
            })
        }));
        if done != tasks {
            self.share(threads, tasks - done, left, &|claims| {
                work(&mut claims.map(|claim| done + claim.start..done + claim.end));
            });
        }
    }

    fn share_with_helpers(self, threads: usize, tasks: usize, cost: u64, work: &Work<'_>) {
        let boundary = |share: usize| (tasks as u128 * share as u128 / threads as u128) as usize;
        let share = |share| Share {
            next: AtomicUsize::new(boundary(share)),
            end: boundary(share + 1),
        };
        let sharing = Arc::new(Sharing {
            // SAFETY: only the lifetime changes. Helpers use it only while `state` counts them, and
            // `Closing` keeps this function from returning until it counts none.
            work: unsafe { std::mem::transmute::<*const Work<'_>, *const Work<'static>>(work) },
            shares: (0..threads).map(share).collect(),
            longest: (CLAIM_WORK / (cost / tasks as u64).max(1)).max(1) as usize,
            state: AtomicUsize::new(0),
            caller: thread::current(),
            panic: Mutex::new(None),
        });
        let closing = Closing(&sharing);
        match self {
            Self::Team { fork_join, .. } => fork_join(threads, &|home| sharing.help(home)),
            _ => self.spawn_helpers(threads, &sharing),
        }
        work(&mut sharing.claims(0));
        drop(closing);
        if let Some(panic) = lock(&sharing.panic).take() {
            panic::resume_unwind(panic);
        }
    }

    fn spawn_helpers(self, threads: usize, sharing: &Arc<Sharing>) {
        let pending = self.pending();
        for home in 1..threads {
            // A pool that is busy with other things must not collect helpers without end.
            if pending.load(Relaxed) >= PENDING_PER_THREAD * threads {
                break;
            }
            pending.fetch_add(1, Relaxed);
            let sharing = Arc::clone(sharing);
            let help = move || {
                pending.fetch_sub(1, Relaxed);
                sharing.help(home);
            };
            match self {
                Self::Pool(pool) => pool.spawn(help),
                _ => rayon::spawn(help),
            }
        }
    }

    /// Counts the helpers that are queued on this pool, and on the few that share its slot.
    fn pending(self) -> &'static AtomicUsize {
        static SLOTS: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];
        match self {
            Self::Pool(pool) => &SLOTS[1 + std::ptr::from_ref(pool).addr() % 31],
            _ => &SLOTS[0],
        }
    }
}

/// About how long one of rayon's threads looks for work before it sleeps.
const STAYS_AWAKE: Duration = Duration::from_micros(20);
/// The most helpers that may be queued on a pool, for each thread that a call wants.
const PENDING_PER_THREAD: usize = 4;
/// The most work in one claim: some 80 microseconds. A claim is an atomic update, which waits for the
/// thread's pending stores, so short tasks are claimed together.
const CLAIM_WORK: u64 = 1 << 23;

/// The tasks that one thread starts with. Neighbours in memory thus stay on one core, call after call.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Share {
    /// Takes at most a third of what is left, so that the threads end together.
    fn claim(&self, longest: usize) -> Option<Range<usize>> {
        let end = |first: usize| first + (self.end - first).div_ceil(3).min(longest);
        let advance = |next: usize| (next < self.end).then(|| end(next));
        let first = self.next.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(first..end(first))
    }
}

/// What the caller of [`Threads::share`] and its helpers have in common.
struct Sharing {
    work: *const Work<'static>,
    shares: Box<[Share]>,
    /// The most tasks in one claim.
    longest: usize,
    /// `CLOSED`, and the number of helpers at work.
    state: AtomicUsize,
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

const CLOSED: usize = 1 << (usize::BITS - 1);

// SAFETY: `work` points to a closure that is `Sync`.
unsafe impl Send for Sharing {}
// SAFETY: `work` points to a closure that is `Sync`, and the other fields are `Sync`.
unsafe impl Sync for Sharing {}

impl Sharing {
    fn claims(&self, home: usize) -> impl Iterator<Item = Range<usize>> {
        let (before, after) = self.shares.split_at(home);
        let shares = after.iter().chain(before);
        shares.flat_map(|share| iter::from_fn(|| share.claim(self.longest)))
    }

    fn abandon(&self) {
        for share in &self.shares {
            share.next.fetch_max(share.end, Relaxed);
        }
    }

    fn help(&self, home: usize) {
        let enter = |state| (state & CLOSED == 0).then_some(state + 1);
        if self.state.fetch_update(Acquire, Relaxed, enter).is_err() {
            return;
        }
        // SAFETY: `state` counts this helper, so the caller's closure is alive.
        let work = || unsafe { (*self.work)(&mut self.claims(home)) };
        // Unwinding out of `rayon::spawn` would abort the process.
        if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(work)) {
            self.abandon();
            lock(&self.panic).get_or_insert(panic);
        }
        if self.state.fetch_sub(1, Release) == CLOSED + 1 {
            self.caller.unpark();
        }
    }
}

/// Turns away the helpers that have not begun and waits for the others, even during a panic.
struct Closing<'j>(&'j Sharing);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        // About as long as a task takes, which is less than it takes to sleep and wake.
        const SPINS: usize = 2000;
        if thread::panicking() {
            self.0.abandon();
        }
        self.0.state.fetch_or(CLOSED, AcqRel);
        let mut spins = 0;
        while self.0.state.load(Acquire) != CLOSED {
            spins += 1;
            if spins < SPINS {
                std::hint::spin_loop();
            } else {
                thread::park();
            }
        }
    }
}

/// Starts rayon's global pool, and tells whether it runs. If its threads cannot start, rayon
/// panics at every use of it.
fn has_global_pool() -> bool {
    static RUNS: OnceLock<bool> = OnceLock::new();
    *RUNS.get_or_init(|| {
        // On a target without threads, only rayon's own start-up falls back to the calling one.
        let start = || ThreadPoolBuilder::new().build_global();
        let failed = !cfg!(target_family = "wasm") && start().is_err_and(|e| e.source().is_some());
        // An earlier attempt by other code may have failed, which only a panic reveals.
        !failed && panic::catch_unwind(rayon::current_num_threads).is_ok()
    })
}

/// Whether this process is the child of a `fork`. It has none of its parent's threads, but may have inherited a lock that one of them held.
fn is_forked_child() -> bool {
    static FORKED: AtomicBool = AtomicBool::new(false);
    #[cfg(unix)]
    {
        static WATCHING: AtomicBool = AtomicBool::new(false);
        extern "C" fn in_child() {
            FORKED.store(true, Relaxed);
        }
        // Racing threads may each register the handler, which does no harm.
        if !WATCHING.load(Acquire) && !cfg!(miri) {
            // SAFETY: the handler only stores to an atomic.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            WATCHING.store(true, Release);
        }
    }
    FORKED.load(Relaxed)
}
