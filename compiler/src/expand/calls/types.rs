//! The Rust types in the signatures of a kernel's calls.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

use crate::ir::{Kernel, Operand, Scalar, Variant};

pub(super) struct Types<'k> {
    kernel: &'k Kernel,
    /// For each written type whose arrays may be narrow (a name from `types(..)`, or `None` for
    /// `f32`), the type parameter that says how they are stored.
    stored: Vec<(Option<String>, Ident)>,
}

impl<'k> Types<'k> {
    pub(super) fn new(kernel: &'k Kernel) -> Self {
        let mut types = Self {
            kernel,
            stored: Vec::new(),
        };
        for operand in kernel.variants.iter().flat_map(narrow_operands) {
            if types
                .stored
                .iter()
                .all(|(written, _)| *written != operand.generic)
            {
                let name = format!("Stored{}", operand.generic.as_deref().unwrap_or_default());
                types
                    .stored
                    .push((operand.generic.clone(), types.unused(&name)));
            }
        }
        types
    }

    /// An identifier like `name` that is not one of the kernel's own.
    pub(super) fn unused(&self, name: &str) -> Ident {
        let operands = &self.kernel.variants[0].forward.signature.operands;
        let mut name = name.to_owned();
        while self.kernel.generics.contains(&name)
            || operands.iter().any(|operand| operand.name == name)
        {
            name.push('0');
        }
        identifier(&name)
    }

    /// The type parameters of every call, and their bounds.
    pub(super) fn generics(&self) -> (Vec<Ident>, Vec<TokenStream>) {
        let names = self.parameters();
        let mut bounds: Vec<_> = names
            .iter()
            .map(|name| quote!(#name: ::fused_kernel::Element))
            .collect();
        for name in &self.kernel.generics {
            let operands = &self.kernel.variants[0].forward.signature.operands;
            if let Some(operand) = operands
                .iter()
                .find(|o| o.complex && o.generic.as_ref() == Some(name))
            {
                let complex = self.written(operand);
                bounds.push(quote!(#complex: ::fused_kernel::Element));
            }
        }
        if !names.is_empty() {
            let choice = tuple(&names);
            bounds.push(quote!(__Kernel: ::fused_kernel::bounds::Variant<#choice>));
        }
        (names, bounds)
    }

    fn parameters(&self) -> Vec<Ident> {
        let written = self.kernel.generics.iter().map(|name| identifier(name));
        written
            .chain(self.stored.iter().map(|(_, name)| name.clone()))
            .collect()
    }

    /// The static that the type parameters choose.
    pub(super) fn chosen(&self) -> TokenStream {
        let names = self.parameters();
        if names.is_empty() {
            return quote!(__Kernel::__fused_variant(0));
        }
        let choice = tuple(&names);
        quote!(<__Kernel as ::fused_kernel::bounds::Variant<#choice>>::kernel())
    }

    /// One `impl Variant` for each valid choice of the type parameters.
    pub(super) fn variant_impls(&self) -> TokenStream {
        let mut impls = TokenStream::new();
        if self.parameters().is_empty() {
            return impls;
        }
        for (position, variant) in self.kernel.variants.iter().enumerate() {
            let wide = |written: &Option<String>| {
                let generic = self
                    .kernel
                    .generics
                    .iter()
                    .position(|name| Some(name) == written.as_ref());
                generic.map_or(Scalar::F32, |generic| variant.types[generic])
            };
            // Beside `f64` arrays, an `f32` scalar would leave the storage type open to inference.
            let mut generic = self
                .stored
                .iter()
                .filter(|(written, _)| written.is_some())
                .peekable();
            let narrows = !self.stored.is_empty()
                && (generic.peek().is_none()
                    || generic.any(|(written, _)| wide(written) == Scalar::F32));
            let narrow = self
                .kernel
                .storage
                .iter()
                .filter(|&&storage| narrows && storage != Scalar::F32);
            for &storage in [Scalar::F32].iter().chain(narrow) {
                let stored = self.stored.iter().map(|(written, _)| match wide(written) {
                    Scalar::F32 => storage,
                    other => other,
                });
                let choice = variant.types.iter().copied().chain(stored).map(scalar);
                let choice = tuple(&choice.collect::<Vec<_>>());
                let kernel = quote!(__Kernel::__fused_variant(#position));
                impls.extend(quote! {
                    impl ::fused_kernel::bounds::Variant<#choice> for __Kernel {
                        fn kernel() -> &'static ::fused_kernel::__private::Kernel {
                            #kernel
                        }
                    }
                });
            }
        }
        impls
    }

    /// The type of an element as the function takes or gives it.
    pub(super) fn written(&self, operand: &Operand) -> TokenStream {
        let part = match &operand.generic {
            Some(name) => identifier(name).into_token_stream(),
            None => scalar(operand.scalar),
        };
        if operand.complex {
            quote!(::fused_kernel::num_complex::Complex<#part>)
        } else {
            part
        }
    }

    /// The type of an element in the caller's array.
    pub(super) fn stored(&self, operand: &Operand) -> TokenStream {
        // A name from `types(..)` is narrow only in the variants where it is `f32`.
        let may_narrow = !operand.complex
            && if operand.generic.is_some() {
                !operand.full
            } else {
                operand.narrow
            };
        match self
            .stored
            .iter()
            .find(|(written, _)| may_narrow && *written == operand.generic)
        {
            Some((_, name)) => quote!(#name),
            None => self.written(operand),
        }
    }

    /// The type of an output once it is reduced.
    pub(super) fn reduced(&self, operand: &Operand) -> TokenStream {
        let written = self.written(operand);
        let has_half = |variant: &Variant| variant.types.iter().any(|ty| ty.is_half());
        match operand.generic {
            Some(_) if self.kernel.variants.iter().any(has_half) => {
                quote!(<#written as ::fused_kernel::Element>::Total)
            }
            None if operand.scalar.is_half() => scalar(Scalar::F32),
            _ => written,
        }
    }
}

fn narrow_operands(variant: &Variant) -> impl Iterator<Item = &Operand> {
    let operands = variant.forward.signature.operands.iter();
    operands.filter(|operand| operand.narrow && !operand.complex)
}

/// A tuple, unless there is just one member.
pub(super) fn tuple(members: &[impl ToTokens]) -> TokenStream {
    match members {
        [one] => quote!(#one),
        _ => quote!((#(#members),*)),
    }
}

fn scalar(ty: Scalar) -> TokenStream {
    let name = identifier(ty.name());
    if ty.is_half() {
        quote!(::fused_kernel::half::#name)
    } else {
        quote!(::core::primitive::#name)
    }
}

/// Raw, if it has to be.
pub(super) fn identifier(name: &str) -> Ident {
    match syn::parse_str::<Ident>(name) {
        Ok(_) if name != "gen" => Ident::new(name, Span::call_site()),
        _ => Ident::new_raw(name, Span::call_site()),
    }
}
