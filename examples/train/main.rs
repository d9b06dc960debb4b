//! Fits a small network to points on three spirals, with derived gradients and the tape.
//!
//! `cargo run --release --example train`

mod kernels;
#[cfg(test)]
mod tests;

use fused_kernel::Error;
use fused_kernel::ndarray::{Array, Array2, ArrayD, ArrayViewD, Axis, Ix2, s};
use fused_kernel::prelude::*;
use fused_kernel::tape::{Grads, Tape, Var};

use crate::kernels::{adamw, bias_gelu, cross_entropy, is_right, layer_norm, normal, spiral};

const CLASSES: usize = 3;
const WIDTH: usize = 32;
const POINTS: usize = 2048;
const BATCH: usize = 128;
const STEPS: usize = 480;
const RATE: f32 = 0.01;

struct Points {
    places: Var<f32>,
    labels: Var<u32>,
}

impl Points {
    fn new(tape: &Tape, generator: &mut Generator) -> Result<Self, Error> {
        let (places, labels) = spiral::map(&[CLASSES as f32; POINTS], 0.25, generator)?;
        Ok(Self {
            places: tape.constant(places),
            labels: tape.constant(labels),
        })
    }

    /// The points for one training step, as views that copy nothing.
    fn batch(&self, step: usize) -> Result<Self, Error> {
        let first = step * BATCH % POINTS;
        Ok(Self {
            places: self.places.slice(s![first..first + BATCH, ..])?,
            labels: self.labels.slice(s![first..first + BATCH])?,
        })
    }
}

/// ndarray's matrix product, recorded on the tape with a backward pass of its own.
fn matmul(tape: &Tape, a: &Var<f32>, b: &Var<f32>) -> Result<Var<f32>, Error> {
    Ok(tape.record([a, b], dot(&a.value(), &b.value())?, |step| {
        let ([a, b], dy) = (step.inputs, step.cotangent);
        Ok([
            step.wanted[0].then(|| dot(&dy, &b.t())).transpose()?,
            step.wanted[1].then(|| dot(&a.t(), &dy)).transpose()?,
        ])
    }))
}

fn dot(a: &ArrayViewD<f32>, b: &ArrayViewD<f32>) -> Result<ArrayD<f32>, Error> {
    match (
        a.view().into_dimensionality::<Ix2>(),
        b.view().into_dimensionality::<Ix2>(),
    ) {
        (Ok(a), Ok(b)) if a.ncols() == b.nrows() => Ok(a.dot(&b).into_dyn()),
        _ => Err(Error::Shape(format!(
            "cannot multiply {:?} by {:?}",
            a.shape(),
            b.shape()
        ))),
    }
}

struct Network {
    weights: [Var<f32>; 7],
    /// AdamW's running means of each gradient and of its square.
    moments: [[ArrayD<f32>; 2]; 7],
    grads: Grads,
}

impl Network {
    fn new(tape: &Tape, generator: &mut Generator) -> Result<Self, Error> {
        let mut matrix = |rows: usize, columns: usize| {
            let deviations = Array2::from_elem((rows, columns), (rows as f32).recip().sqrt());
            normal::map(&deviations, &mut *generator)
        };
        let filled = |value: f32| ArrayD::from_elem(vec![WIDTH], value);
        let arrays = [
            matrix(2, WIDTH)?,
            filled(0.0),
            filled(1.0),
            filled(0.0),
            matrix(WIDTH, WIDTH)?,
            filled(0.0),
            matrix(WIDTH, CLASSES)?,
        ];
        Ok(Self {
            moments: arrays
                .each_ref()
                .map(|array| [(); 2].map(|()| ArrayD::zeros(array.shape()))),
            weights: arrays.map(|array| tape.variable(array)),
            grads: Grads::new(),
        })
    }

    fn logits(&self, tape: &Tape, places: &Var<f32>) -> Result<Var<f32>, Error> {
        let [w1, b1, gain, shift, w2, b2, w3] = &self.weights;
        let hidden = bias_gelu::on(tape).map(matmul(tape, places, w1)?, b1)?;
        let hidden = layer_norm::on(tape).map(hidden, gain, shift)?;
        let hidden = bias_gelu::on(tape).map(matmul(tape, &hidden, w2)?, b2)?;
        matmul(tape, &hidden, w3)
    }

    /// Takes step number `step`, from zero, and gives the loss before it.
    fn learn(&mut self, tape: &Tape, points: &Points, step: usize) -> Result<f32, Error> {
        let batch = points.batch(step)?;
        let logits = self.logits(tape, &batch.places)?;
        let loss = cross_entropy::on(tape).reduce(Mean, .., logits, &batch.labels)?;
        let value = loss.value()[[]];
        tape.backward_into(loss, &self.weights, &mut self.grads)?;

        let rate = RATE * (1.0 - step as f32 / STEPS as f32);
        for (weight, [m, v]) in self.weights.iter_mut().zip(&mut self.moments) {
            let gradient = self.grads.get(weight)?;
            adamw::map(weight.value_mut()?, m, v, gradient, rate, step as i32 + 1)?;
        }
        Ok(value)
    }

    fn accuracy(&self, tape: &Tape, points: &Points) -> Result<f32, Error> {
        let logits = tape.without_recording(|| self.logits(tape, &points.places))?;
        is_right::reduce(Mean, .., logits.value(), points.labels.value())
    }

    /// The predicted class of each point in the plane, drawn as characters.
    fn picture(&self, tape: &Tape) -> Result<String, Error> {
        let (rows, columns) = (23, 55);
        let places = Array::from_shape_fn((rows * columns, 2), |(cell, axis)| {
            let (position, count) = [(cell % columns, columns), (cell / columns, rows)][axis];
            4.0 * (position as f32 + 0.5) / count as f32 - 2.0
        });
        let places = tape.constant(places.into_dyn());
        let logits = tape.without_recording(|| self.logits(tape, &places))?;
        let mut picture = String::new();
        let (places, logits) = (places.value(), logits.value());
        for (cell, (place, scores)) in places
            .axis_iter(Axis(0))
            .zip(logits.axis_iter(Axis(0)))
            .enumerate()
        {
            let best = (0..CLASSES).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
            let inside = best.filter(|_| place[0].hypot(place[1]) < 2.0);
            picture.push(inside.map_or(' ', |class| ['#', 'o', '.'][class]));
            picture.extend((cell % columns == columns - 1).then_some('\n'));
        }
        Ok(picture)
    }
}

fn main() -> Result<(), Error> {
    let (tape, mut generator) = (Tape::new(Parallel), Generator::new(1));
    let (seen, unseen) = (
        Points::new(&tape, &mut generator)?,
        Points::new(&tape, &mut generator)?,
    );
    let mut network = Network::new(&tape, &mut generator)?;
    println!("step    loss  right on unseen points");
    for step in 0..STEPS {
        let loss = network.learn(&tape, &seen, step)?;
        if step == 0 || (step + 1) % 40 == 0 {
            let right = 100.0 * network.accuracy(&tape, &unseen)?;
            println!("{:4}  {loss:.4}  {right:5.1}%", step + 1);
        }
    }
    print!("\n{}", network.picture(&tape)?);
    Ok(())
}
