//! The runtime's description of a kernel's CUDA entry points.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::cuda::{CudaSource, Entry};

impl CudaSource {
    /// An expression of type `&[CudaEntry]`. That type, `EntryKind` and `DType` must be in scope.
    pub fn entries(&self) -> TokenStream {
        let entries = self.entries.iter().map(|entry| {
            let Entry { name, variant, gradient, lanes, shares_rows, redirected, .. } = entry;
            let (max_axes, parameter_bytes, spilled) = (entry.max_axes, entry.parameter_bytes, entry.spilled);
            let kind = format_ident!("{}", format!("{:?}", entry.kind));
            let storage = entry.storage.map(|ty| format_ident!("{}", format!("{ty:?}")));
            let storage = storage.map_or(quote!(None), |ty| quote!(Some(DType::#ty)));
            quote!(CudaEntry {
                name: #name, kind: EntryKind::#kind, variant: #variant, gradient: #gradient, storage: #storage,
                lanes: #lanes, shares_rows: #shares_rows, redirected: &[#(#redirected),*], max_axes: #max_axes,
                parameter_bytes: #parameter_bytes, spilled: #spilled,
            })
        });
        quote!(&[#(#entries),*])
    }
}
