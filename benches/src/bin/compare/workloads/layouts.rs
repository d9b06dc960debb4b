//! Elementwise kernels on chunks, outer products and transposes.

use fused_kernel::Chunk;
use ndarray::{Array2, Array3, Zip, s};

use super::{Calls, Job, matrix, plain_sigmoid};
use crate::kernels::exact;
use fused_kernel_benches::data::{Random, blank};

pub(super) fn lstm_cell(n: usize) -> impl Job {
    let (mut random, (rows, columns)) = (Random(7), matrix(n));
    Calls::<_, [Array2<f32>; 2]> {
        inputs: [
            random.normal((rows, 4 * columns)),
            random.normal((rows, columns)),
        ],
        outputs: |[_, cell]| [blank(cell.dim()), blank(cell.dim())],
        fused: both!(k, |[gates, cell], [hidden, next]| {
            let [i, f, g, o] = gates.chunk::<4>(1)?;
            k::lstm_cell::map_into(i, f, g, o, cell, (hidden, next))
        }),
        allocating: Some(|[gates, cell]| {
            let [i, f, g, o] = gates.chunk::<4>(1)?;
            exact::lstm_cell::map(i, f, g, o, cell).map(drop)
        }),
        // Two passes, because `Zip` takes at most six arrays.
        zip: |[gates, cell], [hidden, next], threads| {
            let [i, f, g, o] =
                [0, 1, 2, 3].map(|k| gates.slice(s![.., k * cell.ncols()..(k + 1) * cell.ncols()]));
            let zip = Zip::from(&mut *next).and(i).and(f).and(g).and(cell);
            for_each!(threads, zip, |next, &i, &f, g: &f32, cell| {
                *next = plain_sigmoid(f) * cell + plain_sigmoid(i) * g.tanh();
            });
            let zip = Zip::from(hidden).and(o).and(&*next);
            for_each!(threads, zip, |hidden, &o, next: &f32| *hidden =
                plain_sigmoid(o) * next.tanh());
        },
    }
    .job()
}

/// The distance from each point of a column vector to each point of a row vector.
pub(super) fn haversine(n: usize) -> impl Job {
    let (mut random, (rows, columns)) = (Random(8), matrix(n));
    Calls::<_, [Array2<f64>; 1]> {
        inputs: (
            random.uniform((rows, 1), -1.5, 1.5),
            random.uniform((rows, 1), -3.1, 3.1),
            random.uniform(columns, -1.5, 1.5),
            random.uniform(columns, -3.1, 3.1),
        ),
        outputs: |(lat1, _, lat2, _)| [blank((lat1.len(), lat2.len()))],
        fused: both!(k, |(lat1, lon1, lat2, lon2), [out]| k::haversine::map_into(
            lat1, lon1, lat2, lon2, out
        )),
        allocating: Some(|(lat1, lon1, lat2, lon2)| {
            exact::haversine::map(lat1, lon1, lat2, lon2).map(drop)
        }),
        zip: |(lat1, lon1, lat2, lon2), [out], threads| {
            let zip = Zip::from(out).and_broadcast(lat1).and_broadcast(lon1);
            let zip = zip.and_broadcast(lat2).and_broadcast(lon2);
            for_each!(threads, zip, |out, &lat1, &lon1, &lat2, &lon2| *out =
                exact::haversine(lat1, lon1, lat2, lon2));
        },
    }
    .job()
}

/// `u8` in height, width, channel order to `f32` in channel, height, width order: `n / 4` pixels.
pub(super) fn normalize_image(n: usize) -> impl Job {
    let (mut random, (rows, columns)) = (Random(9), matrix(n / 4));
    let image = random.array((rows, columns, 3), |random| (random.unit() * 256.0) as u8);
    Calls::<_, [Array3<f32>; 1]> {
        inputs: (image, random.normal(3), random.normal(3)),
        outputs: |(image, ..)| [blank((3, image.dim().0, image.dim().1))],
        fused: both!(k, |(image, mean, scale), [out]| {
            k::normalize::map_into(image, mean, scale, out.view_mut().permuted_axes([1, 2, 0]))
        }),
        allocating: None,
        zip: |(image, mean, scale), [out], threads| {
            for (channel, plane) in out.outer_iter_mut().enumerate() {
                let (mean, scale) = (mean[channel], scale[channel]);
                let zip = Zip::from(plane).and(image.slice(s![.., .., channel]));
                for_each!(threads, zip, |out, &value| *out =
                    exact::normalize(value, mean, scale));
            }
        },
    }
    .job()
}

pub(super) fn add_transposed(n: usize) -> impl Job {
    let (mut random, shape) = (Random(10), (n.isqrt(), n.isqrt()));
    Calls::<_, [Array2<f32>; 1]> {
        inputs: [random.normal(shape), random.normal(shape)],
        outputs: |[a, _]| [blank(a.dim())],
        fused: both!(k, |[a, b], [out]| k::add::map_into(a, b.t(), out)),
        allocating: Some(|[a, b]| exact::add::map(a, b.t()).map(drop)),
        zip: |[a, b], [out], threads| {
            for_each!(threads, Zip::from(out).and(a).and(b.t()), |out, a, b| {
                *out = a + b
            });
        },
    }
    .job()
}
