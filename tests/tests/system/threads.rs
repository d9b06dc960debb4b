//! Who does the work, and what happens when that goes wrong.

use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use fused_kernel::prelude::*;
use fused_kernel::rayon::prelude::*;
use fused_kernel::rayon::{ThreadPool, ThreadPoolBuilder};

use crate::scale;

/// Enough work for threads.
const LEN: usize = 1 << 20;

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|_| "pooled".to_owned())
        .build()
        .unwrap()
}

fn doubles(backend: impl Backend<Memory = fused_kernel::HostMemory>) -> bool {
    let mut x = vec![1.5f32; LEN];
    scale::on(backend).update(&mut x, 2.0).is_ok() && x.iter().all(|&x| x == 3.0)
}

/// The threads that have come to each meeting.
static MEETINGS: [(Mutex<Option<HashSet<ThreadId>>>, Condvar); 4] =
    [const { (Mutex::new(None), Condvar::new()) }; 4];

/// Waits until two threads have come. At meeting 1 the pool's thread then panics, and at meeting 2 the caller.
#[fused_fn(opaque)]
fn meet(meeting: u8) -> u8 {
    let (met, changed) = &MEETINGS[usize::from(meeting)];
    let mut met = met.lock().unwrap();
    met.get_or_insert_default().insert(thread::current().id());
    changed.notify_all();
    let alone = |met: &mut Option<HashSet<ThreadId>>| met.as_ref().unwrap().len() < 2;
    let timed_out = changed
        .wait_timeout_while(met, Duration::from_secs(60), alone)
        .unwrap()
        .1
        .timed_out();
    assert!(!timed_out, "no second thread came");
    match (meeting, thread::current().name() == Some("pooled")) {
        (1, true) => panic!("in the pool"),
        (2, false) => panic!("in the caller"),
        _ => 1,
    }
}

#[fused_kernel]
fn meeting(here: bool, meeting: u8) -> u8 {
    if here { meet(meeting) } else { 0 }
}

#[fused_kernel]
fn meeting_in_a_row(here: &[bool]) -> u32 {
    here.iter()
        .map(|&here| if here { meet(3) as u32 } else { 0 })
        .sum()
}

/// Both ends, which no one thread can have claimed while it waits at the first.
fn ends(len: usize) -> Vec<bool> {
    (0..len).map(|i| i == 0 || i == len - 1).collect()
}

#[test]
fn a_pool_helps_its_caller() {
    assert_eq!(
        meeting::on(&pool(2)).map(&ends(4 * LEN), 0).unwrap().sum(),
        2
    );
}

#[test]
fn one_huge_row_uses_the_pool() {
    assert_eq!(
        meeting_in_a_row::on(&pool(2))
            .map(&ends(8 * LEN))
            .unwrap()
            .sum(),
        2
    );
}

#[test]
fn a_panic_on_any_thread_reaches_the_caller() {
    let pool = pool(2);
    for (number, message) in [(1, "in the pool"), (2, "in the caller")] {
        let panic = panic::catch_unwind(AssertUnwindSafe(|| {
            meeting::on(&pool).map(&ends(4 * LEN), number)
        }))
        .unwrap_err();
        assert_eq!(panic.downcast_ref::<&str>(), Some(&message));
        assert!(doubles(&pool));
    }
}

#[test]
fn a_busy_pool_holds_no_one_up() {
    let pool = pool(2);
    let (started, wait) = mpsc::channel();
    let releases = [(); 2].map(|()| {
        let (started, (release, blocked)) = (started.clone(), mpsc::channel::<()>());
        pool.spawn(move || {
            started.send(()).unwrap();
            blocked.recv().unwrap_err();
        });
        wait.recv().unwrap();
        release
    });
    assert!((0..12).all(|_| doubles(&pool)));
    drop(releases);
}

#[test]
fn many_callers_and_nested_pools() {
    let (outer, inner) = (pool(3), pool(2));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(doubles(Parallel) && doubles(&inner)));
        }
        assert!(outer.install(|| {
            (0..6)
                .into_par_iter()
                .all(|_| doubles(Parallel) && doubles(&outer) && doubles(&inner))
        }));
    });
}

#[cfg(unix)]
#[test]
fn a_forked_child_finishes() {
    for _ in 0..10 {
        assert!(doubles(Parallel));
        // SAFETY: the child only allocates, computes and exits; the alarm ends it if it hangs.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                libc::_exit(i32::from(!doubles(Parallel)));
            }
            let mut status = -1;
            assert_eq!(libc::waitpid(child, &raw mut status, 0), child);
            assert_eq!(status, 0);
        }
    }
}

/// Runs itself in a process whose threads ask for more stack than there is address space.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn the_caller_works_alone_if_no_thread_can_start() {
    if thread::Builder::new().spawn(|| ()).is_err() {
        return assert!(doubles(Parallel) && doubles(Parallel));
    }
    assert!(std::env::var_os("NO_THREADS").is_none(), "a thread started");
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["no_thread_can_start", "--test-threads=1", "--nocapture"])
        .env("RUST_MIN_STACK", (1u64 << 60).to_string())
        .env("NO_THREADS", "1")
        .output()
        .unwrap();
    let [out, errors] = [&child.stdout, &child.stderr].map(|text| String::from_utf8_lossy(text));
    // No panic may be caught either, since a program may be built to abort on one.
    assert!(
        out.contains("1 passed") && !errors.contains("panicked"),
        "{out}{errors}"
    );
}
