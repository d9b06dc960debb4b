//! Varies one size of a job in small steps, to find the cliffs in our speed over the plain loops'.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use fused_kernel_benches::tables::{figure, ratio, table};

use crate::measure::{Row, measure};
use crate::{Job, Workload};

/// How often a sweep is run. Each contender's best time counts, so a busy moment makes no step.
const PASSES: usize = 3;

/// A job, and the values that one of its sizes takes.
pub struct Sweep {
    /// Its name on the command line, and in the table.
    pub name: &'static str,
    /// The least and the greatest argument of `make`.
    pub range: RangeInclusive<usize>,
    /// Makes the data.
    pub make: fn(usize) -> Box<dyn Job>,
}

impl Sweep {
    /// Every value up to 8, and then four for each doubling: 10, 12, 14, 16, 20, 24 and so on.
    pub(crate) fn values(&self) -> impl Iterator<Item = usize> {
        let next = |value: &usize| Some(value + ((1 << value.ilog2()) / 4).max(1));
        std::iter::successors(Some(*self.range.start()), next)
            .take_while(|value| self.range.contains(value))
    }

    /// A row for each value.
    pub(crate) fn measure(&self, seconds: f64) -> Result<Vec<Row>> {
        let pass = || -> Result<Vec<Row>> {
            let at = |size| {
                let (name, make) = (self.name, self.make);
                measure(&Workload { name, size, make }, size, seconds, None)
                    .with_context(|| format!("{name} at {size}"))
            };
            self.values().map(at).collect()
        };
        let mut best = pass()?;
        for _ in 1..PASSES {
            for (best, row) in best.iter_mut().zip(pass()?) {
                best.ours = best.ours.min(row.ours);
                for ((_, best), (_, time)) in best.rivals.iter_mut().zip(row.rivals) {
                    *best = best.min(time);
                }
            }
        }
        Ok(best)
    }
}

/// A line for each value of one sweep.
pub(crate) fn details(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let times = [row.ours]
            .into_iter()
            .chain(row.rivals.iter().map(|it| it.1));
        let cells = [row.size.to_string(), ratio(row.speedup())];
        Vec::from_iter(
            cells
                .into_iter()
                .chain(times.map(|time| figure(time * 1e6))),
        )
    };
    let rivals = rows[0].rivals.iter().map(|(rival, _)| rival.name);
    let header = Vec::from_iter(["size", "vs better", "ours"].into_iter().chain(rivals));
    let title = format!("{}, with microseconds for one call.", rows[0].workload);
    table(&title, &header, &Vec::from_iter(rows.iter().map(line)))
}

/// A line for each sweep, with its extremes and its largest step.
pub(crate) fn summary(sweeps: &[Vec<Row>]) -> String {
    let line = |rows: &Vec<Row>| {
        let by_speedup = |a: &&Row, b: &&Row| a.speedup().total_cmp(&b.speedup());
        let extremes = [
            rows.iter().min_by(by_speedup),
            rows.iter().max_by(by_speedup),
        ];
        let [least, most] = extremes.map(|row| row.expect("a sweep has values"));
        let (step, [before, after]) = largest_step(rows);
        vec![
            least.workload.to_owned(),
            format!("{} to {}", rows[0].size, rows[rows.len() - 1].size),
            format!("{} at {}", ratio(least.speedup()), least.size),
            ratio(most.speedup()),
            format!("{} from {} to {}", ratio(step), before.size, after.size),
            ratio(after.ours / before.ours),
        ]
    };
    let title = "Our speed over the better loop's, the largest step in that ratio between \
        neighbouring sizes, and the change in our own time there.";
    let header = [
        "sweep",
        "sizes",
        "least",
        "most",
        "largest step",
        "our time",
    ];
    table(title, &header, &Vec::from_iter(sweeps.iter().map(line)))
}

/// The greatest factor, up or down, between the ratios of two neighbouring rows; and those rows.
fn largest_step(rows: &[Row]) -> (f64, [&Row; 2]) {
    let steps = rows.windows(2).map(|pair| {
        let step = pair[1].speedup() / pair[0].speedup();
        (step.max(step.recip()), [&pair[0], &pair[1]])
    });
    (steps.max_by(|a, b| a.0.total_cmp(&b.0))).expect("a sweep has several values")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{LOOP, Rival, RivalKind};

    #[test]
    fn the_largest_step_may_lead_up_or_down() {
        let (name, kind) = (LOOP, RivalKind::Plain);
        let row = |(size, ours)| Row {
            workload: "scan",
            size,
            ours,
            rivals: vec![(Rival { name, kind }, 8.0)],
            peers: Vec::new(),
        };
        for (times, size) in [([4.0, 2.0, 8.0], 2), ([8.0, 2.0, 4.0], 1)] {
            let rows = Vec::from_iter((0..).zip(times).map(row));
            let (step, [_, after]) = largest_step(&rows);
            assert_eq!((step, after.size), (4.0, size));
        }
    }
}
