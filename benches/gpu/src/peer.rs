//! One of Triton's kernels, as `compile.py` describes it.

use std::ffi::CString;
use std::path::Path;

use anyhow::{Context, Result};
use fused_kernel::Error;
use fused_kernel::cuda::Deferred;
use fused_kernel::cuda::cudarc::driver::{result, sys};
use serde_json::Value;

use crate::workloads::{Arrays, Stored};

pub(crate) struct Peer {
    function: sys::CUfunction,
    description: Value,
}

impl Peer {
    /// Loads it into the current context.
    pub(crate) fn load(file: &Path) -> Result<Self> {
        let description: Value = serde_json::from_slice(&std::fs::read(file)?)?;
        let text = |field: &str| description[field].as_str().context("a field is missing");
        let (ptx, entry) = (CString::new(text("ptx")?)?, CString::new(text("entry")?)?);
        // SAFETY: the image is terminated PTX, and the module is never unloaded.
        let function = unsafe {
            result::module::load_data(ptx.as_ptr().cast())
                .and_then(|module| result::module::get_function(module, entry))
        };
        Ok(Self {
            function: function.map_err(Error::from)?,
            description,
        })
    }

    pub(crate) fn launch<T: Stored>(&self, gpu: &Deferred, arrays: &Arrays<T>) -> Result<()> {
        let number = |path: &str| {
            let value = self.description.pointer(path).and_then(Value::as_u64);
            value
                .map(|value| value as u32)
                .context("a field is missing")
        };
        let names = self.description["arguments"]
            .as_array()
            .into_iter()
            .flatten();
        let values = names.map(|name| arrays.argument(gpu, name.as_str()?));
        let mut values: Vec<u64> = values
            .collect::<Option<_>>()
            .context("an unknown argument")?;
        // Triton appends pointers to working memory, which these kernels do not use.
        values.resize(number("/parameters")? as usize, 0);
        let mut pointers = Vec::from_iter(
            values
                .iter_mut()
                .map(|value| std::ptr::from_mut(value).cast()),
        );
        let (grid, block) = (
            (number("/grid/0")?, number("/grid/1")?, 1),
            (number("/threads")?, 1, 1),
        );
        let (shared, stream) = (number("/shared")?, gpu.stream().cu_stream());
        // SAFETY: it was compiled for these arrays' shapes. A 32-bit parameter reads the low half of its word.
        let launched = unsafe {
            result::launch_kernel(self.function, grid, block, shared, stream, &mut pointers)
        };
        Ok(launched.map_err(Error::from)?)
    }
}
