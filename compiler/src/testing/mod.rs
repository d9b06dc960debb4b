//! What this project's tests use to look inside the compiler, without rustc.

mod interpreter;

use std::rc::Rc;

use quote::ToTokens;

pub use self::interpreter::{
    Arguments, Executable, Finished, OpaqueHelpers, Parameter, Stop, Variant,
};
use crate::syntax::{AnnotatedItem, Marker, ParsedFn, last_name};
use crate::{cuda, driver, driver::dump};

fn last_function(text: &str) -> syn::Result<Rc<ParsedFn>> {
    let file: syn::File = syn::parse_str(text)?;
    let mut sources: Vec<Rc<ParsedFn>> = Vec::new();
    for item in file.items {
        let syn::Item::Fn(mut function) = item else {
            continue;
        };
        let Some(attribute) = function.attrs.pop() else {
            continue;
        };
        let mut source = ParsedFn::parse(AnnotatedItem {
            marker: match attribute.path().is_ident("fused_kernel") {
                true => Marker::Kernel,
                false => Marker::Helper,
            },
            options: (attribute.meta.require_list())
                .map(|list| list.tokens.clone())
                .unwrap_or_default(),
            item: function.into_token_stream(),
        })?;
        for call in &source.calls {
            let callee = sources.iter().find(|known| known.name() == last_name(call));
            let callee = callee.ok_or_else(|| syn::Error::new_spanned(call, "unknown helper"))?;
            source.callees.push(callee.clone());
        }
        sources.push(Rc::new(source));
    }
    let missing = || syn::Error::new(proc_macro2::Span::call_site(), "no marked function");
    sources.pop().ok_or_else(missing)
}

/// The files that `FUSED_KERNEL_DUMP` gets for the last function in `text`: each name's ending, and the text.
pub fn dump(text: &str) -> syn::Result<Vec<(String, String)>> {
    let source = last_function(text)?;
    let (kernel, _) = driver::kernel(&source)?;
    let cuda = cuda::CudaSource::of(&kernel);
    Ok(dump::forms(&source, &kernel, cuda.as_ref()))
}
