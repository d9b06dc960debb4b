//! Every back end as one type, so that a test body can be a closure.

use std::fmt;
use std::sync::LazyLock;

use fused_kernel::__private::simd::Level;
use fused_kernel::__private::{Buffer, Call, Cpu, Sealed, Strategy, Threads, host_arrays};
use fused_kernel::rayon::{ThreadPool, ThreadPoolBuilder};
use fused_kernel::{Backend, Error, HostMemory, Parallel, Reference, Serial};

/// A back end that takes host arrays. A GPU gets copies of them, with the same strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    /// `Serial`, at one SIMD level.
    Serial(Level),
    /// The default.
    Parallel,
    /// A pool of three threads, which is used however little work there is.
    Pool,
    /// The plain function.
    Reference,
    /// A CUDA stream.
    #[cfg(feature = "cuda")]
    Gpu {
        /// Whether the test driver runs threads from last to first, which shows other missing barriers.
        reversed: bool,
    },
}

impl On {
    /// The back ends that run compiled code on the CPU.
    pub fn cpus() -> Vec<Self> {
        let levels = Level::available().iter().rev().copied().map(Self::Serial);
        levels.chain([Self::Parallel, Self::Pool]).collect()
    }

    /// The GPU, with the `cuda` feature.
    pub fn gpus() -> Vec<Self> {
        #[cfg(feature = "cuda")]
        let orders = [false]
            .into_iter()
            .chain(crate::gpu::is_interpreted().then_some(true));
        #[cfg(feature = "cuda")]
        return orders.map(|reversed| Self::Gpu { reversed }).collect();
        #[cfg(not(feature = "cuda"))]
        Vec::new()
    }

    /// All but the plain function.
    pub fn compiled() -> Vec<Self> {
        [Self::cpus(), Self::gpus()].concat()
    }

    /// All of them. Without unwinding, that leaves out the plain function, whose failures would end the process.
    pub fn all() -> Vec<Self> {
        let plain = cfg!(panic = "unwind").then_some(Self::Reference);
        Self::compiled().into_iter().chain(plain).collect()
    }
}

/// A pool of so many threads. On WebAssembly they never start: a call divides its work for them, and does it all itself.
pub fn pool(threads: usize) -> ThreadPool {
    let builder = ThreadPoolBuilder::new().num_threads(threads);
    #[cfg(target_family = "wasm")]
    let builder = builder.spawn_handler(|_| Ok(()));
    builder.build().unwrap()
}

static POOL: LazyLock<ThreadPool> = LazyLock::new(|| pool(3));

impl Sealed for On {}

impl Backend for On {
    host_arrays!();

    fn launch(self, call: Call<'_, '_, HostMemory>) -> Result<Vec<Buffer>, Error> {
        match self {
            Self::Serial(level) => level.cap(|| Serial.launch(call)),
            Self::Parallel => Parallel.launch(call),
            Self::Pool => Cpu(Threads::Pool(&POOL), Strategy::ForceAllPaths).launch(call),
            Self::Reference => Reference.launch(call),
            #[cfg(feature = "cuda")]
            Self::Gpu { reversed } => crate::gpu::launch(&mut { call }, reversed),
        }
    }
}

impl fmt::Display for On {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}
