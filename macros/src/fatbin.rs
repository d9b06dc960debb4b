//! Embeds the fatbin that the build script made from a kernel's CUDA source.

use std::path::{MAIN_SEPARATOR, Path};
use std::{env, fs};

use fused_kernel_compiler::CudaSource;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

const NO_CUDA: &str = "it calls an opaque helper that has no CUDA C; add `cuda = \"…\"` to that `#[fused_fn(opaque)]`";
const NO_BUILD_SCRIPT: &str = "its crate does not compile kernels for the GPU; add `fused-kernel-build` to `[build-dependencies]`, and `fused_kernel_build::Build::new().compile();` to build.rs";
const NOT_SEEN: &str = "the build script did not find it; write it and the marked items that it names directly in modules, not in a `macro_rules!` or a doctest; touch build.rs if its folder is new, or if it names a crate that was downloaded since";

/// A constant expression of type `CudaImage`. `source` is `None` if the kernel has no CUDA C.
pub(crate) fn embed(name: &str, at: Span, source: Option<&CudaSource>) -> TokenStream {
    let scripted =
        env::var(CudaSource::PACKAGE_VARIABLE).is_ok_and(|own| own == variable("CARGO_PKG_NAME"));
    let image = match source {
        // Its author chose that, so it is no error even when CUDA is required.
        None => missing(NO_CUDA),
        Some(_) if !scripted => missing(NO_BUILD_SCRIPT),
        Some(source) => {
            let folder = variable(CudaSource::FOLDER_VARIABLE);
            built(source, Path::new(&folder), at).unwrap_or_else(|| not_built(name, at))
        }
    };
    let digest = CudaSource::DIGEST_VARIABLE;
    quote!({
        let _ = ::core::option_env!(#digest);
        #image
    })
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// The image of a kernel for which the build script made no fatbin.
fn not_built(name: &str, at: Span) -> TokenStream {
    let skipped = variable(CudaSource::SKIPPED_VARIABLE);
    let reason = Some(&*skipped)
        .filter(|why| !why.is_empty())
        .unwrap_or(NOT_SEEN);
    if variable(CudaSource::REQUIRED_VARIABLE) != "true" {
        return missing(reason);
    }
    let message =
        format!("kernel `{name}` has no GPU code, which `require_cuda()` demands: {reason}");
    quote_spanned!(at=> ::core::compile_error!(#message))
}

fn missing(reason: &str) -> TokenStream {
    quote!(::fused_kernel::__private::CudaImage::Missing(#reason))
}

fn built(source: &CudaSource, folder: &Path, at: Span) -> Option<TokenStream> {
    let stem = source.stem();
    let read =
        |extension: &str| fs::read_to_string(folder.join(format!("{stem}.{extension}"))).ok();
    if let Some(message) = read("error") {
        return Some(quote_spanned!(at=> ::core::compile_error!(#message)));
    }
    let record = read("targets")?;
    let targets = record.lines().next()?;
    // Windows takes no `/` in a verbatim path, which is what a canonicalised target folder is.
    let file = format!("{MAIN_SEPARATOR}{stem}.fatbin");
    let folder = CudaSource::FOLDER_VARIABLE;
    let entries = source.entries();
    Some(quote!({
        use ::fused_kernel::__private::{Aligned, CudaImage, Fatbin};
        static FATBIN: Fatbin = Fatbin {
            bytes: &Aligned(*::core::include_bytes!(::core::concat!(::core::env!(#folder), #file))),
            targets: #targets,
            entries: #entries,
        };
        CudaImage::built(&FATBIN)
    }))
}
