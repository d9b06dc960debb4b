//! A call of a kernel with its types erased, as every back end receives it.

mod arg;
mod element;
mod explain;
mod ranges;
mod reduction;
mod seed;

pub use self::arg::{Arg, ArgKind};
pub(crate) use self::element::elements;
pub use self::element::{ByValue, Element, ElementType, Full, Fused, Storable, WithElement};
pub(crate) use self::explain::explains;
pub use self::ranges::Ranges;
pub use self::reduction::Reduction;
pub use self::seed::{Generator, IntoSeed, Seed};
use crate::abi::{Kernel, Operand};

/// Keeps the traits of back ends and their arguments from being implemented elsewhere.
pub trait Sealed {}

/// Where arrays are. All the arrays of one call are in the memory of its back end.
pub trait Memory: Sealed + Sized + 'static {
    #[doc(hidden)]
    type Handle<'a>;
}

/// The memory of slices and ndarray's arrays.
#[derive(Debug)]
pub enum HostMemory {}

impl Sealed for HostMemory {}

impl Memory for HostMemory {
    type Handle<'a> = std::convert::Infallible;
}

/// One call of a kernel.
pub struct Call<'c, 'a, M: Memory> {
    /// The kernel as the user wrote it, even for a gradient.
    pub kernel: &'static Kernel,
    /// What is asked of it.
    pub kind: CallKind<'c>,
    /// Ignored unless the kernel is random.
    pub seed: Seed,
    /// One for each operand of [`Self::program`], less the scratch rows.
    pub args: &'c mut [Arg<'a, M>],
}

/// What a call does with a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind<'c> {
    /// Stores each output.
    Map,
    /// As `Map`, where output `k` is the [`Arg::alias`] of argument `k`.
    Update,
    /// Reduces each output over these axes of the broadcast shape, or over all of them.
    Reduce(Reduction, Option<&'c [usize]>),
    /// As `Reduce`, by the kernel's own operation.
    Combine(Option<&'c [usize]>),
    /// Runs the gradient, and sums each output to the shape of its input.
    Vjp {
        /// Whether the sums are added to what the outputs hold. A fresh output holds zeros.
        add: bool,
    },
}

impl<'c, 'a, M: Memory> Call<'c, 'a, M> {
    #[inline]
    pub(crate) fn new(
        kernel: &'static Kernel,
        kind: CallKind<'c>,
        seed: Seed,
        args: &'c mut [Arg<'a, M>],
    ) -> Self {
        Self {
            kernel,
            kind,
            seed,
            args,
        }
    }

    /// The code to run: the kernel, or its gradient.
    #[inline]
    pub fn program(&self) -> &'static Kernel {
        match (self.kind, self.kernel.vjp) {
            (CallKind::Vjp { .. }, Some(vjp)) => vjp,
            _ => self.kernel,
        }
    }

    /// The same call on other arguments.
    pub(crate) fn with_args<'d, 'b, N: Memory>(
        &'d self,
        args: &'d mut [Arg<'b, N>],
    ) -> Call<'d, 'b, N> {
        Call::new(self.kernel, self.kind, self.seed, args)
    }

    /// Each operand of the program that has an argument, with that argument.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&'static Operand, &Arg<'a, M>)> {
        self.program().operands.iter().zip(&*self.args)
    }
}
