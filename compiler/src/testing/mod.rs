//! What this project's tests use to look inside the compiler, without rustc.

mod interpreter;

use std::rc::Rc;

use quote::ToTokens;

pub use self::interpreter::{
    Arguments, Executable, Finished, OpaqueHelpers, Parameter, Stop, Variant,
};
use crate::driver::build_scan::{self, ScannedItem};
use crate::syntax::{AnnotatedItem, Marker, ParsedFn, last_name, module};
use crate::{cuda, driver, driver::dump};

/// The last marked function in `text`, with the marked items there that it names.
fn last_function(text: &str) -> syn::Result<Rc<ParsedFn>> {
    let marks = [
        ("fused_kernel", Marker::Kernel),
        ("fused_fn", Marker::Helper),
        ("fused", Marker::Item),
    ];
    let mut items = Vec::new();
    for mut item in syn::parse_str::<syn::File>(text)?.items {
        let attributes = match &mut item {
            syn::Item::Mod(module) => Some(&mut module.attrs),
            other => module::attributes_mut(other),
        };
        let Some(attributes) = attributes else {
            continue;
        };
        let mark = marks.iter().find_map(|(name, marker)| {
            let position = attributes
                .iter()
                .position(|each| last_name(each.path()) == *name)?;
            Some((*marker, module::arguments(&attributes.remove(position))))
        });
        if let Some((marker, options)) = mark {
            let item = item.into_token_stream();
            items.push(ScannedItem::new(AnnotatedItem {
                marker,
                options,
                item,
            }));
        }
    }
    build_scan::last_function(&items)
}

/// The files that `FUSED_KERNEL_DUMP` gets for the last function in `text`: each name's ending, and the text.
pub fn dump(text: &str) -> syn::Result<Vec<(String, String)>> {
    let source = last_function(text)?;
    let (kernel, _) = driver::kernel(&source)?;
    let cuda = cuda::CudaSource::of(&kernel);
    Ok(dump::forms(&source, &kernel, cuda.as_ref()))
}
