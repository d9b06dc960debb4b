//! Loads each fatbin, and each table of constants, once per context.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::driver::context_id;
use super::{allocating, refuse_capture};
use crate::abi::{Constant, CudaImage, Fatbin, Kernel};
use crate::error::Error;
use crate::shape::List;

/// The modules of one context of the driver, by the address of their fatbin. The driver unloads them
/// when the context ends, and may then give a new context the same handle.
#[derive(Default)]
struct ContextModules {
    id: Option<u64>,
    /// Without an id the two contexts could not be told apart, so this one is kept alive.
    pinned: Option<Arc<CudaContext>>,
    modules: BTreeMap<usize, Arc<Module>>,
}

/// By the handle of the context.
static CONTEXTS: Mutex<BTreeMap<usize, ContextModules>> = Mutex::new(BTreeMap::new());

/// Kernels that use the code of another copy of themselves.
static BORROWED: OnceLock<Vec<(&'static Kernel, CudaImage)>> = OnceLock::new();

/// Makes the first kernel of each pair use the code of the second, which has the same source, if that has any.
/// Only the first call counts.
pub(crate) fn borrow_code(pairs: impl Iterator<Item = (&'static Kernel, &'static Kernel)>) {
    let images = pairs.map(|(kernel, copy)| (kernel, copy.cuda));
    BORROWED.get_or_init(|| {
        images
            .filter(|it| matches!(it.1, CudaImage::Built(_)))
            .collect()
    });
}

pub(super) struct Module {
    pub(super) fatbin: &'static Fatbin,
    pub(super) multiprocessors: u64,
    handle: usize,
    /// One for each entry point.
    functions: Vec<OnceLock<usize>>,
    /// The device address of each table, by its address and length on the host.
    tables: Mutex<BTreeMap<(usize, usize), u64>>,
}

impl Module {
    /// The kernel's module in the stream's context, which this binds to the thread.
    pub(super) fn get(stream: &CudaStream, kernel: &Kernel) -> Result<Arc<Self>, Error> {
        let borrowed = (BORROWED.get().into_iter().flatten()).find(|it| ptr::eq(it.0, kernel));
        let fatbin = match borrowed.map_or(kernel.cuda, |it| it.1) {
            CudaImage::Built(fatbin) => fatbin,
            CudaImage::Missing(why) => {
                return Err(Error::NoGpu(format!(
                    "kernel `{}` has no GPU code: {why}",
                    kernel.name
                )));
            }
        };
        let context = stream.context();
        context.bind_to_thread()?;
        let id = context_id(context)?;

        let mut contexts = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = contexts.entry(context.cu_ctx().addr()).or_default();
        if id.is_none() {
            loaded.pinned.get_or_insert_with(|| context.clone());
        } else if std::mem::replace(&mut loaded.id, id) != id {
            loaded.modules.clear();
        }
        let key = ptr::from_ref(fatbin).addr();
        if let Some(module) = loaded.modules.get(&key) {
            return Ok(module.clone());
        }
        let module =
            Self::load(context, fatbin).map_err(|error| refusal(context, kernel, fatbin, error))?;
        Ok(loaded
            .modules
            .entry(key)
            .or_insert(Arc::new(module))
            .clone())
    }

    fn load(context: &CudaContext, fatbin: &'static Fatbin) -> Result<Self, DriverError> {
        let multiprocessors =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        // SAFETY: the bytes are a whole fatbin, aligned, and never go away.
        let handle = unsafe { result::module::load_data(fatbin.bytes.0.as_ptr().cast()) }?;
        Ok(Self {
            fatbin,
            multiprocessors: multiprocessors.max(1) as u64,
            handle: handle.expose_provenance(),
            functions: fatbin.entries.iter().map(|_| OnceLock::new()).collect(),
            tables: Mutex::default(),
        })
    }

    /// The function of entry point number `entry`. A driver that loads lazily loads its code here.
    pub(super) fn function(
        &self,
        stream: &CudaStream,
        kernel: &Kernel,
        entry: usize,
    ) -> Result<sys::CUfunction, Error> {
        if let Some(&function) = self.functions[entry].get() {
            return Ok(ptr::with_exposed_provenance_mut(function));
        }
        let name =
            CString::new(self.fatbin.entries[entry].name).expect("a symbol is an identifier");
        // SAFETY: the module lasts as long as the stream's context.
        let function = unsafe {
            result::module::get_function(ptr::with_exposed_provenance_mut(self.handle), name)
        };
        let function =
            function.map_err(|error| refusal(stream.context(), kernel, self.fatbin, error))?;
        self.functions[entry].get_or_init(|| function.expose_provenance());
        Ok(function)
    }

    /// A word for each of the kernel's constants: its bytes if they fit, or else their device address.
    pub(super) fn constants(
        &self,
        stream: &CudaStream,
        kernel: &Kernel,
    ) -> Result<List<u64>, Error> {
        let word = |constant: &Constant| self.constant(stream, kernel, constant.bytes);
        kernel.constants.iter().map(word).collect()
    }

    fn constant(
        &self,
        stream: &CudaStream,
        kernel: &Kernel,
        bytes: &'static [u8],
    ) -> Result<u64, Error> {
        let mut word = [0; 8];
        if let Some(start) = word.get_mut(..bytes.len()) {
            start.copy_from_slice(bytes);
            return Ok(u64::from_le_bytes(word));
        }
        let key = (bytes.as_ptr().addr(), bytes.len());
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&address) = tables.get(&key) {
            return Ok(address);
        }
        refuse_capture(stream, || {
            format!(
                "kernel `{}`: without `preload`, its first launch uploads a table",
                kernel.name
            )
        })?;
        // SAFETY: the memory is filled before it is used, and is freed with the context.
        let address =
            unsafe { result::malloc_sync(bytes.len()) }.map_err(allocating(bytes.len()))?;
        // SAFETY: both have that length, and the host's bytes are static.
        unsafe { result::memcpy_htod_async(address, bytes, stream.cu_stream()) }?;
        // Other streams will read it too.
        stream.synchronize()?;
        tables.insert(key, address);
        Ok(address)
    }

    pub(super) fn preload(&self, stream: &CudaStream, kernel: &Kernel) -> Result<(), Error> {
        for (position, entry) in self.fatbin.entries.iter().enumerate() {
            if (entry.program).is_none_or(|(variant, _)| variant == kernel.variant) {
                self.function(stream, kernel, position)?;
            }
        }
        let derived = [
            kernel.vjp,
            kernel.jvp,
            kernel.jacobian,
            kernel.accumulator,
            kernel.tree_accumulator,
            kernel.combiner,
        ];
        let mut programs = [kernel].into_iter().chain(derived.into_iter().flatten());
        programs.try_for_each(|program| self.constants(stream, program).map(drop))
    }
}

/// Says what was built and what was found, when the driver does not take the code.
fn refusal(context: &CudaContext, kernel: &Kernel, fatbin: &Fatbin, error: DriverError) -> Error {
    let (major, minor) = context.compute_capability().unwrap_or_default();
    let remedy = match error.0 {
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => {
            format!(
                "build with `CUDAARCHS={major}{minor}`, or add it to `Build::architectures`; if your nvcc is older than this GPU, use `Build::ptx`"
            )
        }
        CUresult::CUDA_ERROR_INVALID_IMAGE
        | CUresult::CUDA_ERROR_INVALID_SOURCE
        | CUresult::CUDA_ERROR_INVALID_PTX
        | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        | CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND => {
            "update the driver, or build with an older toolkit".to_owned()
        }
        code => return kernel.error(Error::Driver, format!("loading it gave {code:?}")),
    };
    let mut version = 0;
    // SAFETY: it writes one integer, or leaves it.
    let _ = unsafe { sys::cuDriverGetVersion(&raw mut version) };
    Error::NoGpu(format!(
        "kernel `{}` was built for {}, but found {} (sm_{major}{minor}) with a driver for CUDA {}.{}, which reported {:?}; {remedy}",
        kernel.name,
        fatbin.targets,
        context.name().unwrap_or_default(),
        version / 1000,
        version % 1000 / 10,
        error.0,
    ))
}
