//! Writes a kernel's readable forms to the folder that `FUSED_KERNEL_DUMP` names.

use std::path::PathBuf;
use std::{env, fs};

use fused_kernel_compiler::DUMP_VARIABLE;

pub(crate) fn write(kernel: &str, forms: &dyn Fn() -> Vec<(String, String)>) -> Result<(), String> {
    let Some(folder) = env::var_os(DUMP_VARIABLE)
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
    else {
        return Ok(());
    };
    let folder = folder.join(env::var_os("CARGO_CRATE_NAME").unwrap_or_default());
    let written = forms().into_iter().try_for_each(|(ending, text)| {
        let file = folder.join(format!("{kernel}{ending}"));
        fs::create_dir_all(file.parent().unwrap_or(&folder))?;
        fs::write(file, text)
    });
    written.map_err(|error| {
        format!(
            "cannot write to {}, which {DUMP_VARIABLE} names: {error}",
            folder.display()
        )
    })
}
