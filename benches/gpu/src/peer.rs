//! One of Triton's kernels, as `compile.py` describes it.

use std::ffi::CString;
use std::path::Path;

use anyhow::{Context, Result};
use fused_kernel::Error;
use fused_kernel::cuda::Deferred;
use fused_kernel::cuda::cudarc::driver::{result, sys};
use serde_json::{Value, from_value};

use crate::workloads::{Arrays, Stored};

pub(crate) struct Peer {
    ptx: String,
    pub(crate) entry: String,
    /// The names of the arrays and sizes that it takes.
    arguments: Vec<String>,
    /// Triton appends pointers to working memory, which these kernels do not use.
    parameters: usize,
    pub(crate) grid: [u32; 2],
    pub(crate) threads: u32,
    pub(crate) shared_bytes: u32,
}

impl Peer {
    pub(crate) fn read(file: &Path) -> Result<Self> {
        let mut description: Value = serde_json::from_slice(&std::fs::read(file)?)?;
        let mut field = |name: &str| description[name].take();
        Ok(Self {
            ptx: from_value(field("ptx"))?,
            entry: from_value(field("entry"))?,
            arguments: from_value(field("arguments"))?,
            parameters: from_value(field("parameters"))?,
            grid: from_value(field("grid"))?,
            threads: from_value(field("threads"))?,
            shared_bytes: from_value(field("shared"))?,
        })
    }

    /// Loads it into the current context.
    pub(crate) fn load(&self) -> Result<sys::CUfunction> {
        let (ptx, entry) = (CString::new(&*self.ptx)?, CString::new(&*self.entry)?);
        // SAFETY: the image is terminated PTX, and the module is never unloaded.
        let function = unsafe {
            result::module::load_data(ptx.as_ptr().cast())
                .and_then(|module| result::module::get_function(module, entry))
        };
        Ok(function.map_err(Error::from)?)
    }

    /// The value of each parameter, and its size.
    pub(crate) fn parameters<T: Stored>(
        &self,
        gpu: &Deferred,
        arrays: &Arrays<T>,
    ) -> Result<Vec<(u64, usize)>> {
        let size = |name: &str| {
            if ["rows", "cols", "n"].contains(&name) {
                4
            } else {
                8
            }
        };
        let values =
            (self.arguments.iter()).map(|name| Some((arrays.argument(gpu, name)?, size(name))));
        let mut values: Vec<_> = values
            .collect::<Option<_>>()
            .context("an unknown argument")?;
        values.resize(self.parameters, (0, 8));
        Ok(values)
    }

    pub(crate) fn launch<T: Stored>(
        &self,
        function: sys::CUfunction,
        gpu: &Deferred,
        arrays: &Arrays<T>,
    ) -> Result<()> {
        let mut values = self.parameters(gpu, arrays)?;
        let mut pointers = Vec::from_iter(
            values
                .iter_mut()
                .map(|(value, _)| std::ptr::from_mut(value).cast()),
        );
        let (grid, block) = ((self.grid[0], self.grid[1], 1), (self.threads, 1, 1));
        let stream = gpu.stream().cu_stream();
        // SAFETY: it was compiled for these arrays' shapes. A 32-bit parameter reads the low half of its word.
        let launched = unsafe {
            result::launch_kernel(
                function,
                grid,
                block,
                self.shared_bytes,
                stream,
                &mut pointers,
            )
        };
        Ok(launched.map_err(Error::from)?)
    }
}
