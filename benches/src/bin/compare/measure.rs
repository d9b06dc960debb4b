//! Times the contenders of one workload, in alternating rounds.

use anyhow::Result;
use fused_kernel_benches::best_seconds;
use ndarray::Array1;

use crate::check::{check, expected};
use crate::workloads::{Job, Way, Workload};
use fused_kernel_benches::data::blank;
use fused_kernel_benches::heap;
use fused_kernel_benches::peers::Peers;

pub(crate) const ROUNDS: usize = 3;
/// Below this many elements a call's overhead is what counts, and the only rival is the plain loop.
pub(crate) const LARGE: usize = 1 << 16;

/// Each contender's best time for one call, in seconds.
pub(crate) struct Row {
    pub(crate) workload: &'static Workload,
    pub(crate) size: usize,
    pub(crate) ways: Vec<(Way, f64)>,
    pub(crate) peers: Vec<(String, f64)>,
    /// The time of a `memcpy` with the same memory traffic: it reads and writes half as many bytes
    /// as the inputs and outputs hold.
    pub(crate) copy: f64,
}

impl Row {
    /// A row in which every time is still infinite.
    pub(crate) fn new(
        workload: &'static Workload,
        size: usize,
        ways: Vec<Way>,
        peers: Vec<String>,
    ) -> Self {
        Self {
            workload,
            size,
            ways: ways.into_iter().map(|way| (way, f64::INFINITY)).collect(),
            peers: peers
                .into_iter()
                .map(|peer| (peer, f64::INFINITY))
                .collect(),
            copy: f64::INFINITY,
        }
    }

    /// Times each peer for one round, and keeps its best time.
    pub(crate) fn time_peers(&mut self, peers: &mut Peers, budget: f64) -> Result<()> {
        // After the first round, a peer this far behind cannot become the fastest.
        let hopeless = 3.0 * self.fastest_peer().map_or(f64::INFINITY, |peer| peer.1);
        for (form, (_, best)) in self.peers.iter_mut().enumerate() {
            if *best <= hopeless {
                *best = best.min(peers.time(form, budget)?);
            }
        }
        // A peer's idle threads spin for a while, on the cores that the next contender needs.
        std::thread::sleep(std::time::Duration::from_millis(50));
        Ok(())
    }

    /// The contender's best time, or NaN if it was not timed.
    pub(crate) fn seconds(&self, way: Way) -> f64 {
        let found = self.ways.iter().find(|(timed, _)| *timed == way);
        found.map_or(f64::NAN, |&(_, seconds)| seconds)
    }

    pub(crate) fn fastest_peer(&self) -> Option<&(String, f64)> {
        self.peers.iter().min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// How many times as fast as the fastest peer; NaN without peers.
    pub(crate) fn speedup(&self, way: Way) -> f64 {
        self.fastest_peer()
            .map_or(f64::NAN, |peer| peer.1 / self.seconds(way))
    }
}

pub(crate) fn measure(
    workload: &'static Workload,
    size: usize,
    budget: f64,
    peers: Option<&mut Peers>,
) -> Result<Row> {
    let job = &mut *(workload.make)(size);
    let expected = expected(workload.name, job)?;
    let mut ways = vec![Way::Fused];
    if size >= LARGE {
        ways.extend([Way::FastMath, Way::ZipRayon]);
    }
    ways.iter()
        .try_for_each(|&way| check(&expected, job, way))?;
    ways.push(Way::Zip);
    if size >= LARGE && job.allocates() {
        job.run(Way::Allocating)?;
        ways.push(Way::Allocating);
    }
    let mut peers = peers.filter(|_| size >= LARGE);
    let forms = match &mut peers {
        Some(peers) => peers.load(workload.name, &job.inputs(), &expected)?,
        None => Vec::new(),
    };

    let mut copy = Roofline::new(job);
    let mut row = Row::new(workload, size, ways, forms);
    let budget = if size >= LARGE { budget } else { budget / 5.0 };
    for _ in 0..ROUNDS {
        for (way, best) in &mut row.ways {
            *best = best.min(best_seconds(budget, || job.run(*way)));
        }
        if size >= LARGE {
            row.copy = row.copy.min(copy.best_seconds(budget));
        }
        if let Some(peers) = &mut peers {
            row.time_peers(peers, budget)?;
        }
    }
    Ok(row)
}

/// `memcpy` on every thread.
struct Roofline([Array1<f32>; 2]);

impl Roofline {
    fn new(job: &dyn Job) -> Self {
        Self([(); 2].map(|()| blank(job.bytes() / 8)))
    }

    fn best_seconds(&mut self, budget: f64) -> f64 {
        let [from, to] = self
            .0
            .each_mut()
            .map(|array| array.as_slice_mut().expect("it is dense"));
        let share = from.len().div_ceil(rayon::current_num_threads());
        let mut copy = || {
            rayon::in_place_scope(|scope| {
                let mut shares = from.chunks(share).zip(to.chunks_mut(share));
                let own = shares.next();
                shares.for_each(|(from, to)| scope.spawn(|_| to.copy_from_slice(from)));
                own.map(|(from, to)| to.copy_from_slice(from))
            })
        };
        best_seconds(budget, &mut copy)
    }
}

/// The kernel's time in seconds and its working memory in bytes, at one size and at ten times that.
pub(crate) struct Growth {
    pub(crate) workload: &'static Workload,
    pub(crate) seconds: [f64; 2],
    pub(crate) bytes: [usize; 2],
}

pub(crate) fn growth(workload: &'static Workload, size: usize, budget: f64) -> Result<Growth> {
    let mut jobs = [size, 10 * size].map(workload.make);
    let (mut seconds, mut bytes) = ([f64::INFINITY; 2], [0; 2]);
    for _ in 0..ROUNDS {
        for (which, job) in jobs.iter_mut().enumerate() {
            let (outcome, peak) = heap::peak_during(|| job.run(Way::Fused));
            outcome?;
            bytes[which] = bytes[which].max(peak);
            seconds[which] = seconds[which].min(best_seconds(budget, || job.run(Way::Fused)));
        }
    }
    Ok(Growth {
        workload,
        seconds,
        bytes,
    })
}
