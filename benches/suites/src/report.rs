//! The results as Markdown.

use fused_kernel_benches::geometric_mean;
use fused_kernel_benches::tables::{figure, ratio, table};

use crate::RivalKind;
use crate::measure::{Growth, Row};

const MEAN: &str = "**geometric mean**";

impl Row {
    /// Every contender but the kernel. A peer appears once for each of its forms.
    fn others(&self) -> impl Iterator<Item = (&str, f64)> {
        let rivals = self.rivals.iter().map(|(rival, time)| (rival.name, *time));
        rivals.chain(self.peers.iter().map(|(peer, time)| (&**peer, *time)))
    }

    /// Our speed over that of the fastest contender that does not use fused-kernel; NaN without one.
    pub(crate) fn speedup(&self) -> f64 {
        let plain = (self.rivals.iter()).filter(|(rival, _)| rival.kind == RivalKind::Plain);
        let times = (plain.map(|rival| rival.1)).chain(self.peers.iter().map(|peer| peer.1));
        times.fold(f64::NAN, f64::min) / self.ours
    }

    /// Our time over the forward call's; NaN without one.
    fn over_forward(&self) -> f64 {
        let forward = (self.rivals.iter()).find(|(rival, _)| rival.kind == RivalKind::Forward);
        forward.map_or(f64::NAN, |(_, time)| self.ours / time)
    }
}

fn mean_speedup<'a>(rows: impl Iterator<Item = &'a Row>) -> String {
    let speedups = rows.map(Row::speedup).filter(|speedup| !speedup.is_nan());
    ratio(geometric_mean(&Vec::from_iter(speedups)))
}

/// A line for each workload, with every contender's time.
pub(crate) fn beside_peers(rows: &[Row]) -> String {
    let mut names = Vec::new();
    for (name, _) in rows.iter().flat_map(Row::others) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let line = |row: &Row| {
        let best = |name: &&str| {
            let forms = row.others().filter(|other| other.0 == *name);
            forms.map(|other| other.1).fold(f64::NAN, f64::min)
        };
        let times = [row.ours].into_iter().chain(names.iter().map(best));
        let ratios = [row.speedup(), row.over_forward()].map(ratio);
        let cells = [row.workload.to_owned()].into_iter().chain(ratios);
        Vec::from_iter(cells.chain(times.map(|time| figure(time * 1e6))))
    };
    let first = ["workload", "vs fastest", "time over forward", "ours"];
    let header = [&first[..], &names].concat();
    let mut mean = vec![MEAN.to_owned(), mean_speedup(rows.iter())];
    mean.resize(header.len(), String::new());
    let lines = Vec::from_iter(rows.iter().map(line).chain([mean]));
    let title = "Our speed over the fastest other contender's, and then microseconds for one call.";
    table(title, &header, &lines)
}

/// A line for each workload, and a column for each size. `rows` has the same sizes for each workload.
pub(crate) fn by_size(rows: &[Row]) -> String {
    let workloads = Vec::from_iter(rows.chunk_by(|a, b| a.workload == b.workload));
    let sizes = workloads.first().copied().unwrap_or_default();
    let size_name = |row: &Row| match row.size.is_power_of_two() {
        true => format!("2^{}", row.size.ilog2()),
        false => row.size.to_string(),
    };
    let titles = Vec::from_iter(sizes.iter().map(size_name));
    let header = Vec::from_iter(["job"].into_iter().chain(titles.iter().map(String::as_str)));
    let line = |rows: &&[Row]| {
        let cells = rows.iter().map(|row| ratio(row.speedup()));
        Vec::from_iter([rows[0].workload.to_owned()].into_iter().chain(cells))
    };
    let means = (sizes.iter()).map(|at| mean_speedup(rows.iter().filter(|r| r.size == at.size)));
    let mean = Vec::from_iter([MEAN.to_owned()].into_iter().chain(means));
    let lines = Vec::from_iter(workloads.iter().map(line).chain([mean]));
    let title = "Our speed over the better loop's, by the number of elements.";
    table(title, &header, &lines)
}

/// Nothing, if growth was not measured.
pub(crate) fn growth(growths: &[Growth]) -> String {
    if growths.is_empty() {
        return String::new();
    }
    let line = |growth: &Growth| {
        let times = [growth.ours, growth.plain].map(ratio);
        let bytes = growth.bytes.map(|bytes| bytes.div_ceil(1000).to_string());
        [&[growth.workload.to_owned()][..], &times, &bytes].concat()
    };
    let title = "At ten times the size: the growth in time, and the most that we allocate at once.";
    let header = ["workload", "ours", "loop", "KB before", "KB after"];
    table(title, &header, &Vec::from_iter(growths.iter().map(line)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rival;

    #[test]
    fn the_ratio_is_against_the_fastest_contender_that_is_not_ours() {
        let rival = |name, kind, time| (Rival { name, kind }, time);
        let row = Row {
            workload: "scan",
            size: 1,
            ours: 2e-6,
            rivals: vec![
                rival("loop", RivalKind::Plain, 8e-6),
                rival("forward", RivalKind::Forward, 1e-6),
            ],
            peers: vec![("JAX".into(), 9e-6), ("JAX".into(), 6e-6)],
        };
        let line = "| scan               |      3.00x |             2.00x | 2.00 | 8.00 |    1.00 | 6.00 |";
        assert_eq!(beside_peers(&[row]).lines().nth(4), Some(line));
    }
}
