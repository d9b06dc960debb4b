//! Each workload's data and calls. Its rayon loop is built for the machine's instructions. Loops over
//! blocks are written by hand, since `f16::to_f32` is a call, which looks for the instruction each time.

use fused_kernel::prelude::f16;
use fused_kernel_benches::data::{Random, Tensors, blank, filled};
use fused_kernel_suites::{Calls, Job, LOOP, RAYON, RivalKind, Values, with_native_instructions};
use ndarray::{Array, Array1, Array2, ArrayView2, Dimension, arr0};
use rayon::prelude::*;

use crate::kernels::geometry::Vec3;
use crate::kernels::{self, BLOCK, Floor, Particle, Q8};

const SOFTENING: f32 = 1e-3;
const TIME_STEP: f32 = 0.01;
/// The number of blocks in a row of quantised weights.
const ROW_BLOCKS: usize = 4096 / BLOCK;

impl Values for Vec3 {
    fn append_to(&self, values: &mut Vec<f64>) {
        [self.x, self.y, self.z].append_to(values);
    }
}

impl Values for Particle {
    fn append_to(&self, values: &mut Vec<f64>) {
        [self.position, self.velocity].append_to(values);
        // The peers leave the id and the flag at zero.
        values.extend([0.0; 2]);
    }
}

fn slice<T, D: Dimension>(array: &Array<T, D>) -> &[T] {
    array.as_slice().expect("it is dense")
}

/// Calls `body` on each element and its position, on every thread.
#[inline(always)]
fn native_for_each<T: Send>(items: &mut [T], body: impl Fn(usize, &mut T) + Sync) {
    let len = items.len().div_ceil(8 * rayon::current_num_threads());
    (items.par_chunks_mut(len).enumerate()).for_each(|(chunk, items)| {
        with_native_instructions(
            #[inline(always)]
            || {
                for (i, item) in items.iter_mut().enumerate() {
                    body(chunk * len + i, item);
                }
            },
        );
    });
}

pub(super) fn acceleration(count: usize) -> impl Job {
    let mut random = Random(1);
    let coordinates = random.normal((count, 3));
    let bodies = Array1::from_iter(
        coordinates
            .rows()
            .into_iter()
            .map(|p| Vec3::new(p[0], p[1], p[2])),
    );
    let masses = random.array(count, |random| random.unit() as f32);
    Calls::<_, Array1<Vec3>>::new(
        (coordinates, masses, bodies),
        |(.., bodies)| filled(bodies.len(), Vec3::ZERO),
        |(_, masses, bodies), out| {
            kernels::acceleration::map_into(bodies, bodies, masses, SOFTENING, out)
        },
    )
    .plain(RAYON, |(_, masses, bodies), out| {
        let (masses, bodies) = (slice(masses), slice(bodies));
        native_for_each(
            out.as_slice_mut().expect("it is dense"),
            #[inline(always)]
            |i, total| {
                *total = kernels::acceleration(bodies[i], bodies, masses, SOFTENING);
            },
        );
    })
    .rival(
        "over `[f32; 3]`",
        RivalKind::Kernel,
        |(bodies, masses, _), out| {
            let mut totals = Array2::zeros(bodies.dim());
            kernels::acceleration_of_arrays::map_into(
                bodies,
                bodies,
                masses,
                SOFTENING,
                &mut totals,
            )?;
            for (to, from) in out.iter_mut().zip(totals.rows()) {
                *to = Vec3::new(from[0], from[1], from[2]);
            }
            Ok(())
        },
    )
    .peers(|(coordinates, masses, _)| vec![coordinates, masses])
}

pub(super) fn advance(count: usize) -> impl Job {
    let particle = |id, state: &[f32]| Particle {
        position: Vec3::new(state[0], state[1], state[2]),
        velocity: Vec3::new(state[3], state[4], state[5]),
        id,
        alive: true,
    };
    let states = Random(2).normal((count, 6));
    let mut particles = filled(count, particle(0, &[0.0; 6]));
    for ((to, state), id) in particles.iter_mut().zip(slice(&states).chunks(6)).zip(0..) {
        *to = particle(id, state);
    }
    Calls::<_, Array1<Particle>>::new(
        (states, particles),
        |(_, particles)| {
            let mut copy = filled(particles.len(), particles[0]);
            copy.assign(particles);
            copy
        },
        |_, particles| kernels::advance::map(particles, TIME_STEP, Floor::Bounce),
    )
    .plain(RAYON, |_, particles| {
        let floor = std::hint::black_box(Floor::Bounce);
        native_for_each(
            particles.as_slice_mut().expect("it is dense"),
            #[inline(always)]
            |_, p| {
                kernels::advance(p, TIME_STEP, floor);
            },
        );
    })
    .peers(|(states, _)| vec![states])
}

/// Blocks, after their scales and values as the peers are sent them.
fn blocks(random: &mut Random, count: usize) -> (Array1<f32>, Array2<i8>, Array1<Q8>) {
    let scales = random.array(count, |random| {
        f16::from_f64(0.01 + 0.01 * random.unit()).to_f32()
    });
    let values = random.array((count, BLOCK), |random| (40.0 * random.gaussian()) as i8);
    let block = |i: usize| Q8 {
        scale: f16::from_f32(scales[i]),
        values: std::array::from_fn(|k| values[[i, k]]),
    };
    let mut blocks = filled(count, block(0));
    (blocks.iter_mut().enumerate()).for_each(|(i, to)| *to = block(i));
    (scales, values, blocks)
}

pub(super) fn dequantise(count: usize) -> impl Job {
    Calls::<_, Array2<f32>>::new(
        blocks(&mut Random(3), count),
        |(_, values, _)| blank(values.dim()),
        |(.., blocks), out| kernels::dequantise::map_into(blocks, out),
    )
    .plain(RAYON, |(.., blocks), out| {
        let (out, _) = out.as_slice_mut().expect("it is dense").as_chunks_mut();
        let blocks = slice(blocks);
        native_for_each(
            out,
            #[inline(always)]
            |i, values: &mut [f32; BLOCK]| {
                // A copy, which the stores cannot change, lets rustc vectorise the loop.
                let block = blocks[i];
                let scale = block.scale.to_f32_const();
                for (value, q) in values.iter_mut().zip(block.values) {
                    *value = f32::from(q) * scale;
                }
            },
        );
    })
    .peers(|(scales, values, _)| vec![scales, values])
}

pub(super) fn quantised_dot(rows: usize) -> impl Job {
    let mut random = Random(4);
    Calls::<_, Array1<f32>>::new(
        [rows, 1].map(|rows| blocks(&mut random, rows * ROW_BLOCKS)),
        |[w, _]| blank(w.2.len() / ROW_BLOCKS),
        |[w, x], out| {
            let w = ArrayView2::from_shape((out.len(), ROW_BLOCKS), slice(&w.2));
            kernels::quantised_dot::map_into(w.expect("the rows are whole"), &x.2, out)
        },
    )
    .plain(RAYON, |[w, x], out| {
        // rustc unrolls a loop of known length, and then finds no dot product in it.
        let (w, x, len) = (slice(&w.2), slice(&x.2), std::hint::black_box(BLOCK));
        native_for_each(
            out.as_slice_mut().expect("it is dense"),
            #[inline(always)]
            |i, sum| {
                let mut total = 0.0;
                for (a, b) in w[i * ROW_BLOCKS..].iter().zip(x) {
                    let pairs = a.values[..len].iter().zip(&b.values[..len]);
                    let dot: i32 = pairs.map(|(&p, &q)| i32::from(p) * i32::from(q)).sum();
                    total += dot as f32 * a.scale.to_f32_const() * b.scale.to_f32_const();
                }
                *sum = total;
            },
        );
    })
    .peers(|[w, x]| vec![&w.0, &w.1, &x.0, &x.1])
}

pub(super) fn argmax(len: usize) -> impl Job {
    let mut logits = Random(5).normal(len);
    // The data repeats itself, and the peers break ties differently.
    logits[len / 3] = 9.0;
    Calls::new(
        [logits],
        |_| arr0(u32::MAX),
        |[x], out| kernels::argmax::map_into(x, out),
    )
    .plain(LOOP, |[x], out| {
        out[()] = with_native_instructions(|| kernels::argmax(slice(x)));
    })
    .plain(RAYON, |[x], out| {
        let len = x.len().div_ceil(rayon::current_num_threads());
        let winners = (slice(x).par_chunks(len).enumerate())
            .map(|(k, part)| k * len + with_native_instructions(|| kernels::argmax(part)) as usize);
        let winner = winners.max_by(|&a, &b| x[a].total_cmp(&x[b]));
        out[()] = winner.expect("the row is not empty") as u32;
    })
    .peers(Tensors::list)
    .within(0.0)
}

pub(super) fn moments(len: usize) -> impl Job {
    Calls::new(
        [Random(6).uniform(len, 1.0, 3.0)],
        |_| (f64::NAN, f64::NAN, f64::NAN),
        |[x], out| {
            *out = kernels::moments::combine(.., x)?;
            Ok(())
        },
    )
    .plain(RAYON, |[x], out| {
        let chunk = |part: &[f64]| {
            let each = part.iter().map(|&x| kernels::moments(x));
            with_native_instructions(
                #[inline(always)]
                || each.reduce(kernels::pooled),
            )
        };
        let all = slice(x)
            .par_chunks(1 << 14)
            .filter_map(chunk)
            .reduce_with(kernels::pooled);
        *out = all.expect("the array is not empty");
    })
    .peers(Tensors::list)
}

/// A size near that of the last-level cache would time how much of it the machine's other users leave.
pub(super) fn moments_from_memory(len: usize) -> impl Job {
    moments(len)
}
