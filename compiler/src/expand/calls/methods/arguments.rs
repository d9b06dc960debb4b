//! The parameters and results of a call, and the `Arg` that each becomes.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::{Builder, CallKind, Numbered, is_passed, is_updated, local, with_role};
use crate::expand::calls::types::identifier;
use crate::ir::{Operand, Role};

impl Builder<'_> {
    fn memory(&self) -> TokenStream {
        let host = quote!(::fused_kernel::HostMemory);
        self.target.map_or(host, |target| quote!(#target::Memory))
    }

    /// Adds the parameters that the function has, then any cotangents. Gives the expression for the seed.
    pub(super) fn inputs(&mut self) -> TokenStream {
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
        // The arguments share one lifetime, so the ranges must outlive the earlier ones too.
        self.statements
            .insert(0, quote!(let __ranges = #bound::ranges(&#name);));
        self.statements
            .push(quote!(let #arg = ::fused_kernel::__private::Arg::index(&__ranges);));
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
            false => (
                quote!(Destination),
                quote!(StoredIn = #memory, Stored = #element),
            ),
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
    pub(super) fn given_outputs(&mut self, outputs: &[Numbered<'_>]) {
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
    pub(super) fn new_output(&mut self, (position, output): Numbered<'_>) {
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
            if output.record.is_some() || self.types.are_dynamic {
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
