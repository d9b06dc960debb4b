//! The signature and body of each call.
//!
//! A call converts each argument to the runtime's type-erased `Arg`, and hands them all to `launch`.

mod arguments;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::types::{Types, identifier, tuple};
use crate::ir::{Kernel, Operand, Role, Signature};

#[derive(Clone, Copy, PartialEq)]
enum CallKind {
    Map,
    Update,
    Reduce,
    Combine,
    Vjp { add: bool },
    Jvp,
    Jacobian,
}

/// Each call's name, kind and documentation. One whose name ends in `_into` is given its outputs.
#[rustfmt::skip]
const CALLS: [(&str, CallKind, &str); 14] = [
    ("map", CallKind::Map, "Runs the kernel over its broadcast arguments, and gives any outputs in new arrays."),
    ("map_into", CallKind::Map, "As `map`, into existing arrays. The inputs broadcast to their shape."),
    ("update", CallKind::Update, "As `map`, with each output written over the argument in the same position."),
    ("reduce", CallKind::Reduce, "Runs the kernel and reduces each output over `axes`, in one pass: `..` gives a scalar."),
    ("reduce_into", CallKind::Reduce, "As `reduce`, into existing arrays."),
    ("combine", CallKind::Combine, "Runs the kernel and reduces its results over `axes` by its `combine` helper, in one pass: `..` gives scalars."),
    ("combine_into", CallKind::Combine, "As `combine`, into existing arrays."),
    ("vjp", CallKind::Vjp { add: false }, "The gradients, each in its input's shape, given a cotangent for each float output."),
    ("vjp_into", CallKind::Vjp { add: false }, "As `vjp`, over what existing arrays hold. Pass `Absent` for a gradient that is not wanted."),
    ("vjp_add_into", CallKind::Vjp { add: true }, "As `vjp_into`, but adds to what the arrays hold."),
    ("jvp", CallKind::Jvp, "The value and its tangent, given a tangent for each input that is differentiated by."),
    ("jvp_into", CallKind::Jvp, "As `jvp`, into one flat tuple of existing arrays: the outputs, and then their tangents."),
    ("jacobian", CallKind::Jacobian, "The value, and then each element's derivative by each listed input. Nothing is summed."),
    ("jacobian_into", CallKind::Jacobian, "As `jacobian`, into existing arrays."),
];

/// The calls that a kernel has. With a `target`, they are methods of what `on` gives, for a back end of
/// that type. Without, they are functions that forward to those of the default back end.
pub(super) fn methods(kernel: &Kernel, types: &Types<'_>, target: Option<&Ident>) -> TokenStream {
    let forward = &kernel.variants[0].forward.signature;
    let vjp = kernel
        .variants
        .iter()
        .find_map(|variant| variant.vjp.as_ref());
    let has_outputs = with_role(forward, Role::Out).next().is_some();
    let call = |(name, kind, docs): (&str, CallKind, &str)| {
        let signature = match kind {
            CallKind::Vjp { .. } => &vjp?.signature,
            CallKind::Jvp => &kernel.variants[0].jvp.as_ref()?.signature,
            CallKind::Jacobian => &kernel.variants[0].jacobian.as_ref()?.signature,
            _ if !has_outputs && name != "map" => return None,
            CallKind::Update if !can_update(forward, types) => return None,
            CallKind::Reduce if !kernel.reduce => return None,
            CallKind::Combine if !kernel.combine => return None,
            _ => forward,
        };
        let (params, statements, results) = Default::default();
        Some(
            Builder {
                types,
                target,
                forward,
                signature,
                kind,
                params,
                statements,
                results,
            }
            .method(name, docs),
        )
    };
    CALLS.into_iter().filter_map(call).collect()
}

/// Whether each output could be written over the parameter in the same position.
fn can_update(signature: &Signature, types: &Types<'_>) -> bool {
    let layout = |(_, of): Numbered<'_>| {
        (
            types.stored(of).to_string(),
            of.addressing,
            of.core.clone(),
            of.fixed.clone(),
            of.optional,
        )
    };
    let mut inputs = with_role(signature, Role::In).map(layout);
    !signature.operands.iter().any(is_updated)
        && with_role(signature, Role::Out).all(|output| inputs.next() == Some(layout(output)))
}

/// An operand, and its position in the signature.
type Numbered<'s> = (usize, &'s Operand);

fn with_role(signature: &Signature, role: Role) -> impl Iterator<Item = Numbered<'_>> {
    let operands = signature.operands.iter().enumerate();
    operands.filter(move |(_, operand)| operand.role == role)
}

/// Whether it is a parameter whose array is written, and keeps what is not.
fn is_updated(operand: &Operand) -> bool {
    operand.role == Role::InOut || (operand.is_shared() && operand.gradient_of.is_none())
}

/// Whether every call takes its argument.
fn is_passed(operand: &Operand) -> bool {
    operand.role == Role::In || is_updated(operand)
}

/// The operands that a call returns, or that its `_into` form is given.
fn outputs(signature: &Signature) -> impl Iterator<Item = Numbered<'_>> {
    let operands = signature.operands.iter().enumerate();
    operands.filter(|(_, operand)| !is_passed(operand) && operand.role != Role::Scratch)
}

/// The variable that holds an operand's `Arg`.
fn local(position: usize) -> Ident {
    format_ident!("__arg{position}")
}

/// One call, as it is put together.
struct Builder<'a> {
    types: &'a Types<'a>,
    target: Option<&'a Ident>,
    forward: &'a Signature,
    /// The signature of what is launched: the kernel, or its gradient.
    signature: &'a Signature,
    kind: CallKind,
    params: Vec<(Ident, TokenStream)>,
    /// The definition of each operand's [`local`].
    statements: Vec<TokenStream>,
    /// The type of each result, and the expression for it.
    results: Vec<(TokenStream, TokenStream)>,
}

impl Builder<'_> {
    fn method(mut self, name: &str, docs: &str) -> TokenStream {
        let (mut generics, mut bounds) = self.types.generics();
        let kind = match self.kind {
            CallKind::Map | CallKind::Jvp | CallKind::Jacobian => quote!(Map),
            CallKind::Update => quote!(Update),
            CallKind::Vjp { add } => quote!(Vjp { add: #add }),
            CallKind::Reduce => {
                let how = self.types.unused("reduction");
                self.params
                    .push((how.clone(), quote!(::fused_kernel::Reduction)));
                let axes = self.axes(&mut generics, &mut bounds);
                quote!(Reduce(#how, #axes))
            }
            CallKind::Combine => {
                let axes = self.axes(&mut generics, &mut bounds);
                quote!(Combine(#axes))
            }
        };
        let seed = self.inputs();
        let outputs = Vec::from_iter(outputs(self.signature));
        if self.kind == CallKind::Update {
            for ((output, _), (input, _)) in outputs.iter().zip(with_role(self.signature, Role::In))
            {
                let (output, input) = (local(*output), local(input));
                self.statements
                    .push(quote!(let #output = unsafe { #input.alias() };));
            }
        } else if name.ends_with("_into") {
            self.given_outputs(&outputs);
        } else {
            outputs
                .into_iter()
                .for_each(|output| self.new_output(output));
        }

        let operands = self.signature.operands.iter();
        let args = (0..operands.filter(|each| each.role != Role::Scratch).count()).map(local);
        let (names, types): (Vec<_>, Vec<_>) = self.params.into_iter().unzip();
        let (result, value): (Vec<_>, Vec<_>) = self.results.into_iter().unzip();
        let values = with_role(self.forward, Role::Out).count();
        let [result, value] = [result, value].map(|parts| match self.kind {
            CallKind::Jvp if !parts.is_empty() => {
                tuple(&[tuple(&parts[..values]), tuple(&parts[values..])])
            }
            _ => tuple(&parts),
        });
        let (name, statements, kernel) = (identifier(name), self.statements, self.types.chosen());
        let kernel = match self.kind {
            CallKind::Jvp => quote!(#kernel.jvp.expect("every variant has one")),
            CallKind::Jacobian => quote!(#kernel.jacobian.expect("every variant has one")),
            _ => kernel,
        };
        // A struct's total, or a tensor, ends in `?`, which Clippy calls needless directly inside `Ok`.
        let returned = match self.kind {
            CallKind::Reduce | CallKind::Combine => {
                quote!(let __value = #value; ::core::result::Result::Ok(__value))
            }
            _ => quote!(::core::result::Result::Ok(#value)),
        };
        let (params, body) = match self.target {
            None => (
                quote!(#(#names: #types),*),
                quote!(__On(::fused_kernel::Parallel).#name::<#(#generics),*>(#(#names),*)),
            ),
            Some(_) => (
                quote!(self, #(mut #names: #types),*),
                quote! {
                    #(#statements)*
                    let mut __args = [#(#args),*];
                    let mut __results = ::fused_kernel::__private::launch(
                        self.0, #kernel, ::fused_kernel::__private::CallKind::#kind, #seed, &mut __args,
                    )?;
                    #returned
                },
            ),
        };
        quote! {
            #[doc = #docs]
            #[inline]
            pub fn #name<#(#generics),*>(#params) -> ::core::result::Result<#result, ::fused_kernel::Error>
            where #(#bounds),* { #body }
        }
    }

    /// Adds the parameter for the reduced axes, and gives the expression that lists them.
    fn axes(&mut self, generics: &mut Vec<Ident>, bounds: &mut Vec<TokenStream>) -> TokenStream {
        let [axes, ty] = ["axes", "A"].map(|name| self.types.unused(name));
        self.params.push((axes.clone(), quote!(#ty)));
        bounds.push(quote!(#ty: ::fused_kernel::bounds::Axes));
        generics.push(ty);
        quote!(::fused_kernel::bounds::Axes::list(&#axes))
    }
}
