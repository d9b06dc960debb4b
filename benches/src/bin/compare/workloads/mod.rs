//! Each workload's data, its calls, and the same job as a plain loop over std's math.
//!
//! `benches/peers/workloads.py` has the same names, and takes the same inputs.

use fused_kernel::{Error, Seed};

use fused_kernel_benches::data::{Tensor, Tensors};

/// Runs a `Zip` on one thread or on rayon's.
macro_rules! for_each {
    ($threads:expr, $zip:expr, $body:expr) => {
        if $threads {
            $zip.par_for_each($body)
        } else {
            $zip.for_each($body)
        }
    };
}

/// Two versions of one call: `$module` names the exact kernels in the first, and those with
/// `fast_math` in the second.
macro_rules! both {
    ($module:ident, $call:expr) => {
        [
            {
                use crate::kernels::exact as $module;
                $call
            },
            {
                use crate::kernels::fast as $module;
                $call
            },
        ]
    };
}

mod elementwise;
mod gradients;
mod layouts;
mod rows;

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    /// Whether it counts in the geometric means.
    pub(crate) scored: bool,
    /// Builds the job for about this many elements.
    pub(crate) make: fn(usize) -> Box<dyn Job>,
}

macro_rules! workloads {
    ($($module:ident::$name:ident $scored:literal,)*) => {
        &[$(Workload { name: stringify!($name), scored: $scored, make: |n| Box::new($module::$name(n)) }),*]
    };
}

pub(crate) const WORKLOADS: &[Workload] = workloads![
    elementwise::axpby true,
    elementwise::bias_gelu true,
    elementwise::swiglu true,
    layouts::lstm_cell true,
    elementwise::adamw true,
    elementwise::black_scholes true,
    layouts::haversine true,
    layouts::normalize_image true,
    layouts::add_transposed true,
    rows::softmax true,
    rows::layer_norm true,
    rows::logistic_loss true,
    gradients::bias_gelu_backward true,
    gradients::layer_norm_backward false,
    rows::moving_mean false,
    elementwise::dropout false,
];

/// The share of its elements that `dropout` drops.
pub(crate) const DROPPED: f32 = 0.1;
pub(crate) const SEED: Seed = Seed::new(1, 0);
/// How many values `moving_mean` averages.
pub(crate) const WINDOW: usize = 20;

/// The contenders on the Rust side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// The kernel, into existing outputs.
    Fused,
    FastMath,
    /// The kernel, into new arrays, which are then freed.
    Allocating,
    Zip,
    ZipRayon,
}

pub(crate) trait Job {
    fn inputs(&self) -> Vec<&dyn Tensor>;
    fn outputs(&self) -> Vec<&dyn Tensor>;
    /// Restores the outputs' initial values.
    fn reset(&mut self);
    /// Whether it has `Way::Allocating`.
    fn allocates(&self) -> bool;
    fn run(&mut self, way: Way) -> Result<(), Error>;

    /// The total size of the inputs and outputs.
    fn bytes(&self) -> usize {
        let arrays = [self.inputs(), self.outputs()].concat();
        arrays.iter().map(|array| array.bytes().len()).sum()
    }
}

type Call<I, O> = fn(&I, &mut O) -> Result<(), Error>;
type Allocating<I> = fn(&I) -> Result<(), Error>;

struct Calls<I, O> {
    inputs: I,
    /// Makes the outputs.
    outputs: fn(&I) -> O,
    /// The kernel's call without `fast_math`, and with it.
    fused: [Call<I, O>; 2],
    allocating: Option<Allocating<I>>,
    /// The plain loop. Its last argument says whether to use rayon's threads.
    zip: fn(&I, &mut O, bool),
}

impl<I: Tensors, O: Tensors> Calls<I, O> {
    fn job(self) -> impl Job {
        let outputs = (self.outputs)(&self.inputs);
        (self, outputs)
    }
}

impl<I: Tensors, O: Tensors> Job for (Calls<I, O>, O) {
    fn inputs(&self) -> Vec<&dyn Tensor> {
        self.0.inputs.list()
    }

    fn outputs(&self) -> Vec<&dyn Tensor> {
        self.1.list()
    }

    fn reset(&mut self) {
        self.1 = (self.0.outputs)(&self.0.inputs);
    }

    fn allocates(&self) -> bool {
        self.0.allocating.is_some()
    }

    fn run(&mut self, way: Way) -> Result<(), Error> {
        let (calls, outputs) = self;
        match way {
            Way::Fused => calls.fused[0](&calls.inputs, outputs),
            Way::FastMath => calls.fused[1](&calls.inputs, outputs),
            Way::Allocating => calls.allocating.map_or(Ok(()), |call| call(&calls.inputs)),
            Way::Zip | Way::ZipRayon => {
                (calls.zip)(&calls.inputs, outputs, way == Way::ZipRayon);
                Ok(())
            }
        }
    }
}

/// The rows and columns of a matrix of about `n` elements.
fn matrix(n: usize) -> (usize, usize) {
    let columns = n.min(1024);
    (n / columns, columns)
}

fn plain_sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}
