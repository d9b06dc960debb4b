//! The Rust types in the signatures of a kernel's calls.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

use crate::ir::{Kernel, Operand, Record, Scalar, Variant};
use crate::lower::type_tokens;
use crate::syntax::bundle::spelling;
use crate::syntax::params;
use crate::syntax::spelled::{self, Spelled};

#[derive(Clone)]
pub(super) struct Types<'k> {
    kernel: &'k Kernel,
    /// For each written type whose arrays may be narrow (a name from `types(..)`, or `None` for
    /// `f32`), the type parameter that says how they are stored.
    stored: Vec<(Option<String>, Ident)>,
    /// The type of each struct or enum that an operand holds.
    records: Vec<(&'k Record, TokenStream)>,
    /// The function's own generic parameters, whose bounds those types may need.
    declared: &'k syn::Generics,
    /// Whether the arguments decide the types at run time, as tensors do. The calls then have no type parameters.
    pub(super) are_dynamic: bool,
}

impl<'k> Types<'k> {
    pub(super) fn new(kernel: &'k Kernel, header: &'k syn::Signature) -> Self {
        let mut types = Self {
            kernel,
            stored: Vec::new(),
            records: records(kernel, header),
            declared: &header.generics,
            are_dynamic: false,
        };
        let operands = kernel
            .variants
            .iter()
            .flat_map(|variant| &variant.forward.signature.operands);
        for Operand { generic, .. } in operands.filter(|operand| operand.narrow) {
            if types.stored.iter().all(|(written, _)| written != generic) {
                let name =
                    types.unused(&format!("Stored{}", generic.as_deref().unwrap_or_default()));
                types.stored.push((generic.clone(), name));
            }
        }
        types
    }

    /// The types of the calls on tensors. There are none if a struct's type names one of the kernel's `types(..)`.
    pub(super) fn dynamic(&self) -> Option<Self> {
        let mut generics = self.kernel.generics.iter();
        (!generics.any(|name| self.is_in_record_type(name))).then(|| Self {
            are_dynamic: true,
            ..self.clone()
        })
    }

    fn is_in_record_type(&self, name: &str) -> bool {
        self.records.iter().any(|(_, ty)| {
            spelling(ty.clone())
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == name)
        })
    }

    fn operands(&self) -> std::slice::Iter<'_, Operand> {
        self.kernel.variants[0].forward.signature.operands.iter()
    }

    /// An identifier like `name` that is not one of the kernel's own.
    pub(super) fn unused(&self, name: &str) -> Ident {
        let mut name = name.to_owned();
        while self.kernel.generics.contains(&name)
            || self.operands().any(|each| each.name == name)
            || self.is_in_record_type(&name)
        {
            name.push('0');
        }
        identifier(&name)
    }

    /// The type parameters of every call, and their bounds.
    pub(super) fn generics(&self) -> (Vec<Ident>, Vec<TokenStream>) {
        if self.are_dynamic {
            return Default::default();
        }
        let names = self.parameters();
        let complex = self.kernel.generics.iter().filter_map(|name| {
            self.operands()
                .find(|each| each.complex && each.generic.as_ref() == Some(name))
        });
        let elements = names
            .iter()
            .map(|name| quote!(#name))
            .chain(complex.map(|operand| self.written(operand)));
        let mut bounds = Vec::from_iter(elements.map(|ty| quote!(#ty: ::fused_kernel::Element)));
        if !names.is_empty() {
            let choice = tuple(&names);
            bounds.push(quote!(__Kernel: ::fused_kernel::bounds::Variant<#choice>));
        }
        if !names.is_empty() && !self.records.is_empty() {
            let inline = self.declared.type_params().map(|param| {
                let (name, bounds) = (&param.ident, &param.bounds);
                quote!(#name: #bounds)
            });
            let clauses = self
                .declared
                .where_clause
                .iter()
                .flat_map(|clause| &clause.predicates);
            let storable =
                (self.records.iter()).map(|(_, ty)| quote!(#ty: ::fused_kernel::bounds::Storable));
            bounds.extend(
                inline
                    .chain(clauses.map(ToTokens::to_token_stream))
                    .chain(storable),
            );
        }
        (names, bounds)
    }

    fn parameters(&self) -> Vec<Ident> {
        let written = self.kernel.generics.iter().map(|name| identifier(name));
        written
            .chain(self.stored.iter().map(|(_, name)| name.clone()))
            .collect()
    }

    /// An expression for the runtime's `Kernel` that the type parameters choose, or else for the first.
    pub(super) fn chosen(&self) -> TokenStream {
        let names = self.parameters();
        if names.is_empty() || self.are_dynamic {
            return quote!(__Kernel::__fused_variant(0));
        }
        let choice = tuple(&names);
        quote!(<__Kernel as ::fused_kernel::bounds::Variant<#choice>>::kernel())
    }

    /// One `impl Variant` for each valid choice of the type parameters.
    pub(super) fn variant_impls(&self) -> TokenStream {
        let mut impls = TokenStream::new();
        let variants = self
            .kernel
            .variants
            .iter()
            .filter(|_| !self.parameters().is_empty());
        for (position, variant) in variants.enumerate() {
            // The type in which the kernel computes each type that may be stored narrow.
            let computed = |(written, _): &(Option<String>, Ident)| {
                let mut generics = self.kernel.generics.iter().zip(&variant.types);
                generics
                    .find(|(name, _)| Some(*name) == written.as_ref())
                    .map_or(Scalar::F32, |(_, ty)| *ty)
            };
            // Beside `f64` arrays, an `f32` scalar would leave the storage type open to inference.
            let has_generics = self.stored.iter().any(|(written, _)| written.is_some());
            let mut deciding = self
                .stored
                .iter()
                .filter(|(written, _)| written.is_some() == has_generics);
            let narrows = deciding.any(|stored| computed(stored) == Scalar::F32);
            for &storage in [Scalar::F32]
                .iter()
                .chain(self.kernel.storage.iter().filter(|_| narrows))
            {
                let stored = self
                    .stored
                    .iter()
                    .map(computed)
                    .map(|ty| if ty == Scalar::F32 { storage } else { ty });
                let choice = variant.types.iter().copied().chain(stored).map(type_tokens);
                let choice = tuple(&Vec::from_iter(choice));
                impls.extend(quote! {
                    impl ::fused_kernel::bounds::Variant<#choice> for __Kernel {
                        fn kernel() -> &'static ::fused_kernel::__private::Kernel { __Kernel::__fused_variant(#position) }
                    }
                });
            }
        }
        impls
    }

    /// The type of an element as the function takes or gives it.
    pub(super) fn written(&self, operand: &Operand) -> TokenStream {
        let mut records = self.records.iter();
        if let Some((_, ty)) = records.find(|(record, _)| operand.record.as_ref() == Some(record)) {
            return ty.clone();
        }
        let part = match &operand.generic {
            Some(_) if self.are_dynamic => return any_type(),
            Some(name) => identifier(name).into_token_stream(),
            None => type_tokens(operand.scalar),
        };
        if operand.complex {
            quote!(::fused_kernel::num_complex::Complex<#part>)
        } else {
            part
        }
    }

    /// The type of an element in the caller's array.
    pub(super) fn stored(&self, operand: &Operand) -> TokenStream {
        if self.are_dynamic && operand.record.is_none() {
            return any_type();
        }
        // A name from `types(..)` is narrow only in the variants where it is `f32`.
        let may_narrow = operand.narrow || (operand.generic.is_some() && !operand.complex);
        let stored = self
            .stored
            .iter()
            .find(|(written, _)| may_narrow && *written == operand.generic);
        stored.map_or_else(|| self.written(operand), |(_, name)| quote!(#name))
    }

    /// The type of an output once it is reduced.
    pub(super) fn reduced(&self, operand: &Operand) -> TokenStream {
        let written = self.written(operand);
        let has_half = |variant: &Variant| variant.types.iter().any(|ty| ty.is_half());
        match operand.generic {
            _ if self.are_dynamic => self.stored(operand),
            Some(_) if self.kernel.variants.iter().any(has_half) => {
                quote!(<#written as ::fused_kernel::Element>::Total)
            }
            None if operand.scalar.is_half() && operand.record.is_none() => {
                type_tokens(Scalar::F32)
            }
            _ => written,
        }
    }
}

/// Stands for a type that is known only at run time.
fn any_type() -> TokenStream {
    quote!(::fused_kernel::candle::AnyType)
}

/// The type of each record that the function takes or gives, from the way that it is written.
fn records<'k>(kernel: &'k Kernel, header: &syn::Signature) -> Vec<(&'k Record, TokenStream)> {
    let mut records = Vec::new();
    for signature in kernel
        .variants
        .iter()
        .map(|variant| &variant.forward.signature)
    {
        let params = params(header)
            .enumerate()
            .filter(|(position, _)| signature.rng != Some(*position));
        let written = params
            .map(|(_, param)| &*param.ty)
            .chain(spelled::results(&header.output));
        for (operand, written) in signature.operands.iter().zip(written) {
            let Some(record) = operand.record.as_ref() else {
                continue;
            };
            // An alias may hide some of the arrays around it.
            let Spelled {
                arrays, element, ..
            } = Spelled::of(written);
            let ty = (arrays..operand.fixed.len()).fold(
                quote!(#element),
                |array, _| quote!(<#array as ::core::iter::IntoIterator>::Item),
            );
            if records.iter().all(|(known, _)| *known != record) {
                records.push((record, ty));
            }
        }
    }
    records
}

/// A tuple, unless there is just one member.
pub(super) fn tuple(members: &[impl ToTokens]) -> TokenStream {
    match members {
        [one] => quote!(#one),
        _ => quote!((#(#members),*)),
    }
}

/// An identifier, which is raw if the name is a keyword.
pub(super) fn identifier(name: &str) -> Ident {
    match syn::parse_str::<Ident>(name) {
        Ok(_) if name != "gen" => Ident::new(name, Span::call_site()),
        _ => Ident::new_raw(name, Span::call_site()),
    }
}
