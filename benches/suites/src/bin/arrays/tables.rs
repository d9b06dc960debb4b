//! Workloads that look up or scatter by data. The size is the number of pixels, ids or matrix rows.

use fused_kernel_benches::data::{Random, Tensors, blank, filled};
use fused_kernel_suites::{Calls, Job, LOOP};
use ndarray::{Array1, Array2, s};

/// The shape of the table of embeddings.
const TABLE: (usize, usize) = (32_000, 256);
/// The number of entries in each row of the sparse matrix.
const ENTRIES: usize = 10;

mod kernels {
    use fused_kernel::ndarray::ArrayViewMut1;
    use fused_kernel::prelude::*;

    #[fused_kernel]
    pub(super) fn histogram(v: u8, mut bins: ArrayViewMut1<u32>) {
        bins[v as usize] += 1;
    }

    #[fused_kernel(grad)]
    pub(super) fn embedding(id: u32, #[dim(v, n)] table: ArrayView2<f32>, #[out] y: &mut [f32]) {
        for i in 0..y.len() {
            y[i] = table[[id as usize, i]];
        }
    }

    #[fused_kernel]
    pub(super) fn sparse_dot(
        start: u32,
        end: u32,
        #[dim(z)] column: &[u32],
        #[dim(z)] value: &[f64],
        x: &[f64],
    ) -> f64 {
        (start as usize..end as usize)
            .map(|k| value[k] * x[column[k] as usize])
            .sum()
    }
}

fn ids(random: &mut Random, count: usize, limit: usize) -> Array1<u32> {
    let mut ids = filled(count, 0);
    ids.mapv_inplace(|_| (random.unit() * limit as f64) as u32);
    ids
}

pub(super) fn histogram(pixels: usize) -> impl Job {
    Calls::<_, Array1<u32>>::new(
        Random(7).array(pixels, |random| (128.0 + 40.0 * random.gaussian()) as u8),
        |_| filled(256, 0),
        |pixels, bins| {
            bins.fill(0);
            kernels::histogram::map(pixels, bins)
        },
    )
    .plain(LOOP, |pixels, bins| {
        bins.fill(0);
        pixels.for_each(|&v| kernels::histogram(v, bins.view_mut()));
    })
    .peers(|pixels| vec![pixels])
}

pub(super) fn embedding(count: usize) -> impl Job {
    let mut random = Random(8);
    Calls::<_, Array2<f32>>::new(
        (ids(&mut random, count, TABLE.0), random.normal(TABLE)),
        |(ids, _)| blank((ids.len(), TABLE.1)),
        |(ids, table), out| kernels::embedding::map_into(ids, table, out),
    )
    .plain(LOOP, |(ids, table), out| {
        for (&id, mut row) in ids.iter().zip(out.rows_mut()) {
            row.assign(&table.row(id as usize));
        }
    })
    .peers(Tensors::list)
}

/// Adds to a gradient that exists, as a training loop does.
pub(super) fn embedding_backward(count: usize) -> impl Job {
    let mut random = Random(9);
    let (ids, cotangent) = (
        ids(&mut random, count, TABLE.0),
        random.normal((count, TABLE.1)),
    );
    Calls::<_, Array2<f32>>::new(
        (ids, random.normal(TABLE), cotangent),
        |_| filled(TABLE, 0.0),
        |(ids, table, cotangent), gradient| {
            kernels::embedding::vjp_add_into(ids, table, cotangent, gradient)
        },
    )
    .plain(LOOP, |(ids, _, cotangent), gradient| {
        for (&id, row) in ids.iter().zip(cotangent.rows()) {
            gradient.row_mut(id as usize).scaled_add(1.0, &row);
        }
    })
    .peers(Tensors::list)
}

pub(super) fn sparse_dot(rows: usize) -> impl Job {
    let mut random = Random(10);
    let starts = Array1::from_iter((0..=rows).map(|row| (row * ENTRIES) as u32));
    let columns = ids(&mut random, rows * ENTRIES, rows);
    let [values, x] = [rows * ENTRIES, rows].map(|len| random.uniform(len, -1.0, 1.0));
    Calls::<_, Array1<f64>>::new(
        (starts, columns, values, x),
        |(.., x)| blank(x.len()),
        |(starts, columns, values, x), out| {
            let (starts, ends) = (starts.slice(s![..-1]), starts.slice(s![1..]));
            kernels::sparse_dot::map_into(starts, ends, columns, values, x, out)
        },
    )
    .plain(LOOP, |(starts, columns, values, x), out| {
        let columns = columns.as_slice().expect("it is dense");
        let [values, x] = [values, x].map(|array| array.as_slice().expect("it is dense"));
        for (row, sum) in out.iter_mut().enumerate() {
            *sum = kernels::sparse_dot(starts[row], starts[row + 1], columns, values, x);
        }
    })
    .peers(Tensors::list)
}
