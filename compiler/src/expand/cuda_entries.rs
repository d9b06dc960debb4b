//! The runtime's description of a kernel's CUDA entry points.

use std::fmt::Debug;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::cuda::{Column, CudaSource, Entry, Part};
use crate::ir::RecordField;

impl CudaSource {
    /// An expression of type `&[CudaEntry]`.
    pub fn entries(&self) -> TokenStream {
        let entries = self.entries.iter().map(entry);
        quote!({
            use ::fused_kernel::__private::{ColumnPart, CudaColumn, CudaEntry, DType, EntryKind, ProgramKind, RecordField};
            use ::core::option::Option::{None, Some};
            &[#(#entries),*]
        })
    }
}

/// The name of a variant, which the runtime's enum has too.
fn variant(value: impl Debug) -> Ident {
    format_ident!("{}", format!("{value:?}"))
}

fn option(value: Option<TokenStream>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

fn entry(entry: &Entry) -> TokenStream {
    let Entry {
        name,
        lanes,
        shared_dims,
        phases,
        reductions,
        centred_phases,
        has_tail,
        batch,
        transposes,
        axes,
        sets,
        parameter_bytes,
        spilled,
        ..
    } = entry;
    let (kind, columns) = (variant(entry.kind), entry.columns.iter().map(column));
    let storage = option(entry.storage.map(variant).map(|ty| quote!(DType::#ty)));
    let program = option(entry.program.map(|(number, kind)| {
        let (number, kind) = (number as u32, variant(kind));
        quote!((#number, ProgramKind::#kind))
    }));
    quote!(CudaEntry {
        name: #name, kind: EntryKind::#kind, program: #program, columns: &[#(#columns),*], storage: #storage,
        lanes: #lanes, shared_dims: &[#(#shared_dims),*], phases: #phases, reductions: #reductions,
        centred_phases: #centred_phases, has_tail: #has_tail, batch: #batch, transposes: #transposes,
        axes: #axes, sets: #sets, parameter_bytes: #parameter_bytes, spilled: #spilled,
    })
}

fn column(column: &Column) -> TokenStream {
    let (operand, words, atomics) = (column.operand, column.words, column.float_atomics);
    let part = match column.part {
        Part::All => quote!(All),
        Part::Coordinate(axis) => quote!(Coordinate(#axis)),
        Part::ScratchFor(array) => quote!(ScratchFor(#array)),
        Part::Fields(field, count) => {
            let (RecordField { offset, zero, .. }, ty) = (field, variant(field.scalar));
            quote!(Fields(RecordField { offset: #offset, dtype: DType::#ty, zero: #zero }, #count))
        }
    };
    let polynomial = |terms: &[(u64, Vec<usize>)]| {
        let terms = (terms.iter()).map(|(factor, dims)| quote!((#factor, &[#(#dims),*])));
        quote!(&[#(#terms),*])
    };
    let terms = option(column.terms.as_deref().map(polynomial));
    let visits = option(column.visits.as_ref().map(|visits| {
        let (slots, captured, (most, dims)) =
            (polynomial(&visits.slots), visits.captured, &visits.columns);
        quote!(&::fused_kernel::__private::CudaVisits {
            slots: #slots, captured: #captured, most_columns: #most, column_dims: &[#(#dims),*],
        })
    }));
    quote!(CudaColumn { operand: #operand, part: ColumnPart::#part, words: #words, float_atomics: #atomics, terms: #terms, visits: #visits })
}
