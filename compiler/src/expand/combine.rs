//! The reference loops of the programs behind `combine`, which call the plain helper.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::ir::{Program, Role};
use crate::syntax::ParsedFn;

/// The statements for one element of an accumulator. `call` gives the kernel's results for the leaf whose
/// inputs start at an operand.
pub(super) fn accumulate(
    source: &ParsedFn,
    program: &Program,
    kernel: &Ident,
    call: &dyn Fn(usize) -> TokenStream,
) -> TokenStream {
    let operands = &program.signature.operands;
    let totals = Vec::from_iter((0..operands.len()).filter(|at| operands[*at].role == Role::InOut));
    let (helper, is_first) = (
        &source.options.combine,
        element(kernel, totals[totals.len() - 1] + 1),
    );
    let (so_far, write) = (
        elements(program, kernel, &totals),
        write(source, kernel, &totals),
    );
    let leaves = program.signature.leaves.iter();
    let results = tree(
        &quote!(#helper),
        &Vec::from_iter(leaves.map(|inputs| call(inputs.start))),
    );
    quote! {
        let __next = #results;
        let __total = if #is_first { __next } else { #helper(#so_far, __next) };
        #write
    }
}

fn tree(helper: &TokenStream, leaves: &[TokenStream]) -> TokenStream {
    if let [only] = leaves {
        return only.clone();
    }
    let halves = leaves
        .chunks(leaves.len() / 2)
        .map(|half| tree(helper, half));
    quote!(#helper(#(#halves),*))
}

/// The expression for the row-major index at which a launch of the accumulator starts.
pub(super) fn first_index(program: &Program, kernel: &Ident) -> TokenStream {
    let mut operands = program.signature.operands.iter();
    let position = operands.rposition(|operand| operand.role == Role::In);
    let first = element(kernel, position.expect("the accumulator takes the index"));
    quote!(::core::convert::identity::<u64>(#first))
}

/// The statements for one element of the combiner. `like` has the type of the kernel's results.
pub(super) fn combine(
    source: &ParsedFn,
    program: &Program,
    kernel: &Ident,
    like: TokenStream,
) -> TokenStream {
    let count = program
        .signature
        .operands
        .iter()
        .filter(|it| it.role == Role::Out)
        .count();
    let [left, right, results] =
        [0, count, 2 * count + 1].map(|first| Vec::from_iter(first..first + count));
    let [left, right] = [left, right].map(|side| elements(program, kernel, &side));
    let (helper, is_alone) = (&source.options.combine, element(kernel, 2 * count));
    let write = write(source, kernel, &results);
    quote! {
        let __left = if false { #like } else { #left };
        let __total = if #is_alone { __left } else { #helper(__left, #right) };
        #write
    }
}

fn element(kernel: &Ident, operand: usize) -> TokenStream {
    quote!(::core::ptr::read(::fused_kernel::__private::support::parameter::<&_>(&#kernel, __frame, #operand, __at)))
}

/// The elements of these operands, in the form that the kernel returns.
fn elements(program: &Program, kernel: &Ident, operands: &[usize]) -> TokenStream {
    let each = operands.iter().map(|operand| element(kernel, *operand));
    match program.signature.returns_tuple {
        true => quote!((#(#each,)*)),
        false => quote!(#(#each)*),
    }
}

/// Writes `__total` to these operands.
fn write(source: &ParsedFn, kernel: &Ident, operands: &[usize]) -> TokenStream {
    let (results, pattern) = super::result_pattern(source);
    quote! {
        let #pattern = __total;
        #(::fused_kernel::__private::support::write_result(&#kernel, __frame, #operands, __at, #results);)*
    }
}
