//! Seeds, and the generator that gives each call a new one.

/// Chooses the random numbers of one call. Equal seeds give equal numbers on every back end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Seed {
    /// Chooses the sequence of calls.
    pub key: u64,
    /// The number of the call in that sequence.
    pub offset: u64,
}

impl Seed {
    /// The seed of call number `offset` in the sequence `key`.
    pub const fn new(key: u64, offset: u64) -> Self {
        Self { key, offset }
    }
}

/// Gives each call new random numbers: its offset starts at 0, and grows by 1 with each call.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// #[fused_kernel]
/// fn noisy(x: f64, rng: &mut Rng) -> f64 {
///     x + rng.normal::<f64>()
/// }
///
/// let mut generator = Generator::new(42);
/// let seed = generator.seed();
/// let first = noisy::map(&[0.0; 8], &mut generator)?;
/// assert_ne!(first, noisy::map(&[0.0; 8], &mut generator)?);
/// assert_eq!(first, noisy::map(&[0.0; 8], seed)?);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generator {
    next: Seed,
}

impl Generator {
    /// A generator at the start of the sequence `key`.
    pub const fn new(key: u64) -> Self {
        Self {
            next: Seed::new(key, 0),
        }
    }

    /// The seed that the next call will use. Keep it to give `vjp` the same draws.
    pub const fn seed(&self) -> Seed {
        self.next
    }
}

/// Resumes a sequence: the next call uses this seed.
impl From<Seed> for Generator {
    fn from(next: Seed) -> Self {
        Self { next }
    }
}

/// The argument for an `&mut Rng` parameter: a [`Seed`], or a `&mut` [`Generator`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot seed a kernel",
    note = "pass a `Seed`, or a `&mut Generator`"
)]
pub trait IntoSeed: Sealed {
    /// The seed for one call. A generator advances.
    fn into_seed(self) -> Seed;
}

pub trait Sealed {}

impl Sealed for Seed {}

impl IntoSeed for Seed {
    fn into_seed(self) -> Seed {
        self
    }
}

impl Sealed for &mut Generator {}

impl IntoSeed for &mut Generator {
    fn into_seed(self) -> Seed {
        let seed = self.next;
        self.next.offset = seed.offset.wrapping_add(1);
        seed
    }
}
