//! Jobs whose indices and branches depend on the data.

use fused_kernel_suites::{Calls, Job, LOOP, for_each};
use ndarray::{Array1, Array2, Zip};

use crate::data::{matrix, sample};
use crate::rows::each_row;

mod kernels {
    use fused_kernel::prelude::*;

    #[fused_kernel]
    pub(super) fn take(i: u32, table: &[f64]) -> f64 {
        table[i as usize]
    }

    #[fused_kernel]
    pub(super) fn bucket(edges: &[f32], x: f32) -> usize {
        edges.partition_point(|edge| *edge < x)
    }

    #[fused_kernel]
    pub(super) fn top_k(
        x: &[f32],
        #[out]
        #[dim(k)]
        best: &mut [f32],
    ) {
        best.fill(f32::NEG_INFINITY);
        for &v in x {
            let mut j = best.len() - 1;
            if v > best[j] {
                while j > 0 && best[j - 1] < v {
                    best[j] = best[j - 1];
                    j -= 1;
                }
                best[j] = v;
            }
        }
    }

    #[fused_kernel]
    pub(super) fn sorted(x: &[u32], #[out] y: &mut [u32]) {
        y.copy_from_slice(x);
        y.sort_unstable();
    }

    #[fused_kernel]
    pub(super) fn argsort(x: &[f32], #[out] order: &mut [u32]) {
        for (i, place) in order.iter_mut().enumerate() {
            *place = i as u32;
        }
        order.sort_by(|&a, &b| x[a as usize].total_cmp(&x[b as usize]));
    }

    #[fused_kernel]
    pub(super) fn leaves_within(x: f32, radius: f32, splits: &[f32]) -> u32 {
        let (mut stack, mut depth, mut found) = ([0usize; 64], 1, 0);
        while depth > 0 {
            depth -= 1;
            let node = stack[depth];
            if node >= splits.len() {
                found += 1;
                continue;
            }
            if x - radius <= splits[node] {
                stack[depth] = 2 * node + 1;
                depth += 1;
            }
            if x + radius >= splits[node] {
                stack[depth] = 2 * node + 2;
                depth += 1;
            }
        }
        found
    }

    #[fused_kernel]
    pub(super) fn shortest_paths(#[dim(n, n)] mut d: ArrayViewMut2<i32>) {
        for k in 0..d.nrows() {
            for i in 0..d.nrows() {
                let to_k = d[[i, k]];
                for j in 0..d.ncols() {
                    d[[i, j]] = d[[i, j]].min(to_k + d[[k, j]]);
                }
            }
        }
    }
}

pub(super) fn take(n: usize) -> impl Job {
    take_from(n, 10_000)
}

pub(super) fn take_from(n: usize, entries: usize) -> impl Job {
    let indices = sample(1, n).mapv(|i: u32| i % entries as u32);
    Calls::<(_, Vec<f64>), Array1<f64>>::new(
        (indices, sample(2, entries).to_vec()),
        |(indices, _)| Array1::zeros(indices.len()),
        |(indices, table), out| kernels::take::map_into(indices, table, out),
    )
    .loops(|(indices, table), out, threads| {
        let zip = Zip::from(out).and(indices);
        for_each!(threads, zip, |out, &i| *out = kernels::take(i, table));
    })
}

/// A search takes about ten steps, so there are a sixteenth as many as the size.
pub(super) fn bucket(n: usize) -> impl Job {
    let edges = Vec::from_iter((0..1000).map(|i| i as f32 / 500.0 - 1.0));
    Calls::<(_, Array1<f32>), Array1<usize>>::new(
        (edges, sample(1, n.div_ceil(16))),
        |(_, x)| Array1::zeros(x.len()),
        |(edges, x), out| kernels::bucket::map_into(edges, x, out),
    )
    .loops(|(edges, x), out, threads| {
        let zip = Zip::from(out).and(x);
        for_each!(threads, zip, |out, &x| *out = kernels::bucket(edges, x));
    })
}

/// The best 8 of each of 32 rows.
pub(super) fn top_k(n: usize) -> impl Job {
    best_of_rows(matrix(n, n.div_ceil(32)), 8)
}

pub(super) fn best_of_rows(shape: (usize, usize), k: usize) -> impl Job {
    Calls::<(Array2<f32>, _), _>::new(
        (sample(1, shape), k),
        |(x, k)| Array2::<f32>::zeros((x.nrows(), *k)),
        |(x, _), best| kernels::top_k::map_into(x, best),
    )
    .loops(|(x, _), best, threads| each_row(x, best, threads, kernels::top_k))
}

/// The shape for a sort. It takes about ten steps for each element, so there are a sixteenth as many as the size.
fn four_rows(n: usize) -> (usize, usize) {
    (4, n.div_ceil(64))
}

pub(super) fn sort_u32(n: usize) -> impl Job {
    Calls::<Array2<u32>, _>::new(
        sample(1, four_rows(n)),
        |x| Array2::<u32>::zeros(x.dim()),
        |x, y| kernels::sorted::map_into(x, y),
    )
    .loops(|x, y, threads| each_row(x, y, threads, kernels::sorted))
}

pub(super) fn argsort(n: usize) -> impl Job {
    Calls::<Array2<f32>, _>::new(
        sample(1, four_rows(n)),
        |x| Array2::<u32>::zeros(x.dim()),
        |x, order| kernels::argsort::map_into(x, order),
    )
    .loops(|x, order, threads| each_row(x, order, threads, kernels::argsort))
}

/// A walk takes a few dozen steps, so there are a sixty-fourth as many as the size.
pub(super) fn leaves_within(n: usize) -> impl Job {
    const RADIUS: f32 = 0.005;
    // A balanced search tree over -1..1, level by level.
    let level =
        |depth: u32| (0..1 << depth).map(move |i| (2 * i + 1) as f32 / (1 << depth) as f32 - 1.0);
    Calls::<(Vec<f32>, Array1<f32>), Array1<u32>>::new(
        ((0..10).flat_map(level).collect(), sample(1, n.div_ceil(64))),
        |(_, x)| Array1::zeros(x.len()),
        |(splits, x), out| kernels::leaves_within::map_into(x, RADIUS, splits, out),
    )
    .loops(|(splits, x), out, threads| {
        let zip = Zip::from(out).and(x);
        for_each!(threads, zip, |out, &x| *out =
            kernels::leaves_within(x, RADIUS, splits));
    })
}

/// The size is the number of steps, the cube of the matrix's side. It has no rayon loop, since its
/// iterations depend on each other.
pub(super) fn shortest_paths(n: usize) -> impl Job {
    Calls::<_, Array2<i32>>::new(
        (n as f64).cbrt().round() as usize,
        |&side| sample(1, (side, side)).mapv(|length: u8| i32::from(length)),
        |_, lengths| kernels::shortest_paths::map(lengths),
    )
    .plain(LOOP, |_, lengths| {
        kernels::shortest_paths(lengths.view_mut())
    })
}
