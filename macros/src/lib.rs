//! The attributes of `fused-kernel`. Use them through that crate, which documents them.

#![expect(
    missing_docs,
    reason = "rustdoc would append these to the documentation of the re-exports"
)]

mod dump;
mod fatbin;

use fused_kernel_compiler::{AnnotatedItem, CUDA_LAYOUT, CudaSource, Environment, Marker};
use proc_macro::TokenStream;

struct Build;

impl Environment for Build {
    fn cuda_image(
        &self,
        kernel: &str,
        at: proc_macro2::Span,
        source: Option<&CudaSource>,
    ) -> proc_macro2::TokenStream {
        fatbin::embed(kernel, at, source)
    }

    fn dump(&self, kernel: &str, forms: &dyn Fn() -> Vec<(String, String)>) -> Result<(), String> {
        dump::write(kernel, forms)
    }

    /// A macro runs inside rustc, and so sees its arguments.
    fn is_check_only(&self) -> bool {
        let mut arguments = std::env::args_os().filter_map(|argument| argument.into_string().ok());
        arguments.any(|argument| argument == "--emit=dep-info,metadata")
    }
}

fn expand(marker: Marker, options: TokenStream, item: TokenStream) -> TokenStream {
    let marked = AnnotatedItem {
        marker,
        options: options.into(),
        item: item.into(),
    };
    fused_kernel_compiler::expand(marked, &Build).into()
}

#[proc_macro_attribute]
pub fn fused_kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(Marker::Kernel, options, item)
}

#[proc_macro_attribute]
pub fn fused_fn(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(Marker::Helper, options, item)
}

#[proc_macro_attribute]
pub fn fused(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(Marker::Item, options, item)
}

#[doc(hidden)]
#[proc_macro]
pub fn resume(state: TokenStream) -> TokenStream {
    fused_kernel_compiler::resume(state.into(), &Build).into()
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn unfetched(arguments: TokenStream, _: TokenStream) -> TokenStream {
    fused_kernel_compiler::unfetched(arguments.into()).into()
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn discard(_: TokenStream, _: TokenStream) -> TokenStream {
    TokenStream::new()
}

#[doc(hidden)]
#[proc_macro]
pub fn nothing(_: TokenStream) -> TokenStream {
    TokenStream::new()
}

#[doc(hidden)]
#[proc_macro]
pub fn library(_: TokenStream) -> TokenStream {
    fused_kernel_compiler::library_source().into()
}

#[doc(hidden)]
#[proc_macro]
pub fn tape_kernels(_: TokenStream) -> TokenStream {
    fused_kernel_compiler::tape_source().into()
}

#[doc(hidden)]
#[proc_macro]
pub fn cuda_layout(_: TokenStream) -> TokenStream {
    CUDA_LAYOUT
        .parse()
        .expect("the compiler includes it as Rust")
}
