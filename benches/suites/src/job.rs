//! One workload's data, with the kernel's call and its Rust rivals.

use fused_kernel::Error;
use fused_kernel_benches::data::Tensor;

use crate::Values;

/// The name of the rival that is a plain loop on one thread.
pub const LOOP: &str = "loop";
/// The name of the rival that is a plain loop on rayon's threads.
pub const RAYON: &str = "rayon loop";

/// Rust code that is timed beside the kernel.
#[derive(Clone, Copy)]
pub struct Rival {
    /// Its column in the tables.
    pub name: &'static str,
    /// How it relates to the kernel.
    pub kind: RivalKind,
}

/// How a rival relates to the kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RivalKind {
    /// It does the same job without fused-kernel, and competes with the peers.
    Plain,
    /// It does the same job with another kernel.
    Kernel,
    /// It is the forward call of the same kernel, so its results differ.
    Forward,
}

/// Contender 0 is the kernel, and contender `k + 1` is rival `k`.
pub trait Job {
    /// What the peers are sent.
    fn inputs(&self) -> Vec<&dyn Tensor>;
    /// The Rust rivals.
    fn rivals(&self) -> Vec<Rival>;
    /// The relative error that a contender is allowed.
    fn tolerance(&self) -> Option<f64>;
    /// Runs a contender on the outputs as they are.
    fn run(&mut self, contender: usize) -> Result<(), Error>;
    /// Runs a contender on new outputs, and returns their values.
    fn results(&mut self, contender: usize) -> Result<Vec<Vec<f64>>, Error>;
}

type Call<I, O> = Box<dyn Fn(&I, &mut O) -> Result<(), Error>>;

/// Builds a [`Job`] over the inputs `I` and the outputs `O`.
pub struct Calls<I, O> {
    inputs: I,
    for_peers: fn(&I) -> Vec<&dyn Tensor>,
    new_outputs: fn(&I) -> O,
    outputs: O,
    contenders: Vec<Call<I, O>>,
    rivals: Vec<Rival>,
    tolerance: Option<f64>,
}

impl<I: 'static, O: 'static> Calls<I, O> {
    /// `outputs` makes the arrays that each contender writes or updates.
    pub fn new(
        inputs: I,
        outputs: fn(&I) -> O,
        kernel: fn(&I, &mut O) -> Result<(), Error>,
    ) -> Self {
        Self {
            outputs: outputs(&inputs),
            inputs,
            for_peers: |_| Vec::new(),
            new_outputs: outputs,
            contenders: vec![Box::new(kernel)],
            rivals: Vec::new(),
            tolerance: None,
        }
    }

    /// Says which arrays the peers are sent.
    pub fn peers(self, for_peers: fn(&I) -> Vec<&dyn Tensor>) -> Self {
        Self { for_peers, ..self }
    }

    /// Allows a relative error other than the usual one.
    pub fn within(self, tolerance: f64) -> Self {
        let tolerance = Some(tolerance);
        Self { tolerance, ..self }
    }

    /// Adds a rival that does not use fused-kernel.
    pub fn plain(self, name: &'static str, call: impl Fn(&I, &mut O) + 'static) -> Self {
        self.rival(name, RivalKind::Plain, move |inputs, outputs| {
            call(inputs, outputs);
            Ok(())
        })
    }

    /// Adds [`LOOP`] and [`RAYON`]. The last argument of `call` says whether to use threads.
    pub fn loops(self, call: fn(&I, &mut O, bool)) -> Self {
        self.plain(LOOP, move |inputs, outputs| call(inputs, outputs, false))
            .plain(RAYON, move |inputs, outputs| call(inputs, outputs, true))
    }

    /// Adds any rival.
    pub fn rival(
        mut self,
        name: &'static str,
        kind: RivalKind,
        call: impl Fn(&I, &mut O) -> Result<(), Error> + 'static,
    ) -> Self {
        self.contenders.push(Box::new(call));
        self.rivals.push(Rival { name, kind });
        self
    }
}

impl<I, O: Values> Job for Calls<I, O> {
    fn inputs(&self) -> Vec<&dyn Tensor> {
        (self.for_peers)(&self.inputs)
    }

    fn rivals(&self) -> Vec<Rival> {
        self.rivals.clone()
    }

    fn tolerance(&self) -> Option<f64> {
        self.tolerance
    }

    fn run(&mut self, contender: usize) -> Result<(), Error> {
        self.contenders[contender](&self.inputs, &mut self.outputs)
    }

    fn results(&mut self, contender: usize) -> Result<Vec<Vec<f64>>, Error> {
        self.outputs = (self.new_outputs)(&self.inputs);
        self.run(contender)?;
        Ok(self.outputs.outputs())
    }
}

/// Runs an `ndarray::Zip` on one thread or on rayon's.
#[macro_export]
macro_rules! for_each {
    ($threads:expr, $zip:expr, $body:expr) => {
        if $threads {
            $zip.par_for_each($body)
        } else {
            $zip.for_each($body)
        }
    };
}
