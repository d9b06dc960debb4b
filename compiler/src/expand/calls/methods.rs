//! The signature and body of each call.
//!
//! A call converts each argument to the runtime's type-erased `Arg`, and hands them all to `launch`.

use proc_macro2::{Ident, Literal, TokenStream};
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
                    ::core::result::Result::Ok(#value)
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

    fn memory(&self) -> TokenStream {
        let host = quote!(::fused_kernel::HostMemory);
        self.target.map_or(host, |target| quote!(#target::Memory))
    }

    /// Adds the parameters that the function has, then any cotangents. Gives the expression for the seed.
    fn inputs(&mut self) -> TokenStream {
        // A gradient takes a cotangent in place of a shared output.
        let is_own = |operand: &&Operand| match self.kind {
            CallKind::Vjp { .. } => operand.role == Role::In,
            _ => is_passed(operand),
        };
        let own_before = |end: usize| self.forward.operands[..end].iter().filter(is_own).count();
        let before_seed = self.forward.rng.map(own_before);
        let operands = self.signature.operands.iter().enumerate();
        let passed = Vec::from_iter(operands.filter(|(_, operand)| is_passed(operand)));
        let (own, cotangents) = passed.split_at(own_before(self.forward.operands.len()));
        let updated = with_role(self.signature, Role::Out)
            .filter(|_| self.kind == CallKind::Update)
            .count();
        let first = self.params.len();
        for (number, &(position, operand)) in own.iter().enumerate() {
            let name = identifier(&operand.name);
            if operand.is_index() {
                self.index(name, (position, operand));
            } else if is_updated(operand) || number < updated {
                self.output(
                    name,
                    position,
                    &self.types.stored(operand),
                    operand.optional,
                );
            } else {
                self.input(name, (position, operand));
            }
        }
        self.cotangents(cotangents);
        let Some(before) = before_seed else {
            return quote!(::fused_kernel::Seed::new(0, 0));
        };
        let (name, bound) = (
            self.types.unused("seed"),
            quote!(::fused_kernel::bounds::IntoSeed),
        );
        self.params
            .insert(first + before, (name.clone(), quote!(impl #bound)));
        quote!(#bound::into_seed(#name))
    }

    fn index(&mut self, name: Ident, (position, operand): Numbered<'_>) {
        let (arg, bound) = (local(position), quote!(::fused_kernel::bounds::IndexShape));
        let rank = Literal::usize_unsuffixed(operand.components());
        self.statements.push(quote! {
            let __ranges = #bound::ranges(&#name);
            let #arg = ::fused_kernel::__private::Arg::index(&__ranges);
        });
        self.params.push((name, quote!(impl #bound<#rank>)));
    }

    fn input(&mut self, name: Ident, (position, operand): Numbered<'_>) {
        let (written, stored) = (self.types.written(operand), self.types.stored(operand));
        let bound = format_ident!("{}Input", if operand.optional { "Optional" } else { "" });
        let (bound, arg, memory) = (
            quote!(::fused_kernel::bounds::#bound),
            local(position),
            self.memory(),
        );
        self.statements
            .push(quote!(let #arg = #bound::input(&#name);));
        self.params
            .push((name, quote!(impl #bound<#memory, #written, #stored>)));
    }

    fn output(&mut self, name: Ident, position: usize, element: &TokenStream, optional: bool) {
        let (arg, memory) = (local(position), self.memory());
        let (bound, arguments) = match optional {
            true => (quote!(OptionalOutput), quote!(#memory, #element)),
            false
                if self.signature.operands[position].is_shared()
                    && is_updated(&self.signature.operands[position]) =>
            {
                (quote!(SharedOutput), quote!(#memory, #element))
            }
            false => (quote!(Output), quote!(Memory = #memory, Elem = #element)),
        };
        self.statements
            .push(quote!(let #arg = ::fused_kernel::bounds::#bound::output(&mut #name);));
        self.params.push((
            name,
            quote!(impl ::fused_kernel::bounds::#bound<#arguments>),
        ));
    }

    /// Several cotangents, or tangents, are passed as one tuple.
    fn cotangents(&mut self, cotangents: &[Numbered<'_>]) {
        let name = match self.kind {
            CallKind::Jvp => "tangent",
            _ => "cotangent",
        };
        let (name, memory) = (self.types.unused(name), self.memory());
        if let [] | [_] = cotangents {
            return cotangents
                .iter()
                .for_each(|only| self.input(name.clone(), *only));
        }
        let args = cotangents.iter().map(|&(position, _)| local(position));
        let written = cotangents.iter().map(|(_, of)| self.types.written(of));
        let stored = cotangents.iter().map(|(_, of)| self.types.stored(of));
        let (bound, count) = (
            quote!(::fused_kernel::bounds::Inputs),
            Literal::usize_unsuffixed(cotangents.len()),
        );
        let ty = quote!(impl #bound<#memory, (#(#written),*), (#(#stored),*), #count>);
        self.statements
            .push(quote!(let [#(#args),*] = #bound::inputs(&#name);));
        self.params.push((name, ty));
    }

    fn output_element(&self, output: &Operand) -> TokenStream {
        match self.kind {
            CallKind::Reduce => self.types.reduced(output),
            CallKind::Combine => self.types.written(output),
            _ => self.types.stored(output),
        }
    }

    /// Several outputs are passed as one tuple.
    fn given_outputs(&mut self, outputs: &[Numbered<'_>]) {
        let (name, memory) = (self.types.unused("out"), self.memory());
        let elements = Vec::from_iter(outputs.iter().map(|(_, of)| self.output_element(of)));
        let optional = outputs.iter().any(|(_, output)| output.optional);
        if let [(position, _)] = outputs {
            return self.output(name, *position, &elements[0], optional);
        }
        let args = outputs.iter().map(|&(position, _)| local(position));
        let bound = identifier(if optional { "Gradients" } else { "Outputs" });
        let (bound, count) = (
            quote!(::fused_kernel::bounds::#bound),
            Literal::usize_unsuffixed(outputs.len()),
        );
        self.statements
            .push(quote!(let [#(#args),*] = #bound::outputs(&mut #name);));
        self.params
            .push((name, quote!(impl #bound<#memory, (#(#elements),*), #count>)));
    }

    /// An output that the call allocates and returns.
    fn new_output(&mut self, (position, output): Numbered<'_>) {
        let element = self.output_element(output);
        let (target, mut ty) = match self.target {
            Some(target) => (quote!(#target), quote!(#target::Array<#element>)),
            None => (
                quote!(::fused_kernel::Parallel),
                quote!(::fused_kernel::ndarray::ArrayD<#element>),
            ),
        };
        let element_type = quote!(<#element as ::fused_kernel::bounds::Storable>::ERASED);
        let mut erased = quote!(::fused_kernel::__private::Arg::fresh(#element_type));
        let mut value = quote!(__results.array::<#element>());
        let is_optional = |input: &usize| self.signature.operands[*input].optional;
        if let Some(input) = output.gradient_of.filter(is_optional).map(local) {
            erased = quote!(::fused_kernel::__private::Arg::fresh_if(#input.is_present(), #element_type));
            ty = quote!(::core::option::Option<#ty>);
            value = quote!(__args[#position].is_present().then(|| #value));
        } else if matches!(self.kind, CallKind::Reduce | CallKind::Combine)
            && output.core.is_empty()
            && output.fixed.is_empty()
        {
            // The type of the axes decides between an array and a scalar.
            let axes = self.types.unused("A");
            ty = quote!(#axes::Output<#target, #element>);
            if output.record.is_some() {
                value = quote!(#axes::take_record::<#target, #element>(self.0, #value)?);
            } else {
                erased = quote!(#axes::slot::<#target, #element>());
                value =
                    quote!(#axes::take::<#target, #element>(&mut __results, &__args[#position]));
            }
        }
        let arg = local(position);
        self.statements.push(quote!(let #arg = #erased;));
        self.results.push((ty, value));
    }
}
