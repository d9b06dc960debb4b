//! The signature and body of each call.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::types::{Types, identifier, tuple};
use crate::ir::{Kernel, Operand, Role, Signature};

pub(super) struct Method {
    pub(super) name: Ident,
    docs: &'static str,
    /// The type parameters, and their bounds.
    pub(super) generics: (Vec<Ident>, Vec<TokenStream>),
    pub(super) params: Vec<(Ident, TokenStream)>,
    result: TokenStream,
    /// For a method of the value that `on` returns.
    pub(super) body: TokenStream,
}

impl Method {
    pub(super) fn header(&self, receiver: Option<TokenStream>) -> TokenStream {
        let Self {
            name,
            docs,
            generics: (generics, bounds),
            result,
            ..
        } = self;
        let mutable = receiver.as_ref().map(|_| quote!(mut));
        let params = self
            .params
            .iter()
            .map(|(name, ty)| quote!(#mutable #name: #ty));
        quote! {
            #[doc = #docs]
            #[inline]
            pub fn #name<#(#generics),*>(#receiver #(#params),*) -> ::core::result::Result<#result, ::fused_kernel::Error>
            where #(#bounds),*
        }
    }
}

/// The calls that a kernel has, on the type parameter `target` or else on the default back end.
pub(super) fn methods(
    function: &syn::ItemFn,
    kernel: &Kernel,
    types: &Types<'_>,
    target: Option<&Ident>,
) -> Vec<Method> {
    let forward = &kernel.variants[0].forward.signature;
    let builder = Builder {
        types,
        target,
        forward,
        params: function.sig.inputs.len(),
    };
    let mut methods = vec![builder.method("map", Kind::Map, Results::Fresh, forward, MAP)];
    if with_role(forward, Role::Out).next().is_some() {
        methods.push(builder.method("map_into", Kind::Map, Results::Given, forward, MAP_INTO));
        if builder.updates() {
            methods.push(builder.method("update", Kind::Update, Results::Aliased, forward, UPDATE));
        }
        if kernel.reduce {
            methods.push(builder.method("reduce", Kind::Reduce, Results::Fresh, forward, REDUCE));
            methods.push(builder.method(
                "reduce_into",
                Kind::Reduce,
                Results::Given,
                forward,
                REDUCE_INTO,
            ));
        }
    }
    if let Some(vjp) = kernel
        .variants
        .iter()
        .find_map(|variant| variant.vjp.as_ref())
    {
        let vjp = &vjp.signature;
        methods.push(builder.method("vjp", Kind::Vjp { add: false }, Results::Fresh, vjp, VJP));
        methods.push(builder.method(
            "vjp_into",
            Kind::Vjp { add: false },
            Results::Given,
            vjp,
            VJP_INTO,
        ));
        methods.push(builder.method(
            "vjp_add_into",
            Kind::Vjp { add: true },
            Results::Given,
            vjp,
            VJP_ADD_INTO,
        ));
    }
    methods
}

const MAP: &str =
    "Runs the kernel over its broadcast arguments, and gives any outputs in new arrays.";
const MAP_INTO: &str = "As `map`, into existing arrays. The inputs broadcast to their shape.";
const UPDATE: &str = "As `map`, with each output written over the argument in the same position.";
const REDUCE: &str =
    "Runs the kernel and reduces each output over `axes`, in one pass: `..` gives a scalar.";
const REDUCE_INTO: &str = "As `reduce`, into existing arrays.";
const VJP: &str =
    "The gradients, each in its input's shape, given a cotangent for each float output.";
const VJP_INTO: &str =
    "As `vjp`, over what existing arrays hold. Pass `Absent` for a gradient that is not wanted.";
const VJP_ADD_INTO: &str = "As `vjp_into`, but adds to what the arrays hold.";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Map,
    Update,
    Reduce,
    Vjp { add: bool },
}

/// Where a call puts its outputs.
#[derive(Clone, Copy, PartialEq)]
enum Results {
    Fresh,
    Given,
    Aliased,
}

struct Builder<'a> {
    types: &'a Types<'a>,
    target: Option<&'a Ident>,
    forward: &'a Signature,
    /// How many parameters the function has.
    params: usize,
}

/// A method, as it is put together.
#[derive(Default)]
struct Parts {
    params: Vec<(Ident, TokenStream)>,
    /// They define `local(n)`, the erased argument, for each operand `n`.
    statements: TokenStream,
    /// The type of each result, and the expression for it.
    results: Vec<(TokenStream, TokenStream)>,
}

type Numbered<'s> = (usize, &'s Operand);

fn with_role(signature: &Signature, role: Role) -> impl Iterator<Item = Numbered<'_>> {
    signature
        .operands
        .iter()
        .enumerate()
        .filter(move |(_, operand)| operand.role == role)
}

fn local(position: usize) -> Ident {
    format_ident!("__arg{position}")
}

impl Builder<'_> {
    fn memory(&self) -> TokenStream {
        self.target.map_or(
            quote!(::fused_kernel::HostMemory),
            |target| quote!(#target::Memory),
        )
    }

    fn array(&self, element: &TokenStream) -> TokenStream {
        match self.target {
            Some(target) => quote!(#target::Array<#element>),
            None => quote!(::fused_kernel::ndarray::ArrayD<#element>),
        }
    }

    /// Whether each output could be written over the parameter in the same position.
    fn updates(&self) -> bool {
        let shape = |o: &Operand| {
            (
                self.types.stored(o).to_string(),
                o.core.clone(),
                o.fixed.clone(),
                o.optional,
            )
        };
        let mut inputs = with_role(self.forward, Role::In);
        with_role(self.forward, Role::InOut).next().is_none()
            && with_role(self.forward, Role::Out).all(|(_, output)| {
                !output.optional
                    && inputs
                        .next()
                        .is_some_and(|(_, input)| shape(input) == shape(output))
            })
    }

    fn method(
        &self,
        name: &str,
        kind: Kind,
        results: Results,
        signature: &Signature,
        docs: &'static str,
    ) -> Method {
        let (mut generics, mut bounds) = self.types.generics();
        let mut parts = Parts::default();
        let op = match kind {
            Kind::Map => quote!(Map),
            Kind::Update => quote!(Update),
            Kind::Vjp { add } => quote!(Vjp { add: #add }),
            Kind::Reduce => {
                let [reduction, axes, ty] =
                    ["reduction", "axes", "A"].map(|name| self.types.unused(name));
                parts
                    .params
                    .push((reduction.clone(), quote!(::fused_kernel::Reduction)));
                parts.params.push((axes.clone(), quote!(#ty)));
                bounds.push(quote!(#ty: ::fused_kernel::bounds::Axes));
                generics.push(ty);
                quote!(Reduce(#reduction, ::fused_kernel::bounds::Axes::list(&#axes)))
            }
        };
        let seed = self.inputs(&mut parts, signature, kind);
        let outputs: Vec<_> = with_role(signature, Role::Out).collect();
        match results {
            Results::Fresh => self.fresh(&mut parts, &outputs, kind),
            Results::Given => self.given(&mut parts, &outputs, kind),
            Results::Aliased => {
                for (&(output, _), (input, _)) in outputs.iter().zip(with_role(signature, Role::In))
                {
                    let (output, input) = (local(output), local(input));
                    parts
                        .statements
                        .extend(quote!(let #output = unsafe { #input.alias() };));
                }
            }
        }

        let Parts {
            params,
            statements,
            results,
        } = parts;
        let operands = signature
            .operands
            .iter()
            .filter(|operand| operand.role != Role::Scratch);
        let args = (0..operands.count()).map(local);
        let kernel = self.types.chosen();
        let (types, values): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let (result, value) = (tuple(&types), tuple(&values));
        let body = quote! {
            #statements
            let mut __args = [#(#args),*];
            let mut __results = ::fused_kernel::__private::launch(
                self.0, #kernel, ::fused_kernel::__private::CallKind::#op, #seed, &mut __args,
            )?;
            ::core::result::Result::Ok(#value)
        };
        Method {
            name: identifier(name),
            docs,
            generics: (generics, bounds),
            params,
            result,
            body,
        }
    }

    /// Adds the parameters that the function has, then any cotangents. Gives the expression for the seed.
    fn inputs(&self, parts: &mut Parts, signature: &Signature, kind: Kind) -> TokenStream {
        let memory = self.memory();
        let passed = |operand: &Operand| matches!(operand.role, Role::In | Role::InOut);
        let own = &self.forward.operands[..self.params - usize::from(self.forward.rng.is_some())];
        let mut operands = signature
            .operands
            .iter()
            .enumerate()
            .filter(|(_, operand)| passed(operand));
        let updated = if kind == Kind::Update {
            with_role(signature, Role::Out).count()
        } else {
            0
        };

        let first = parts.params.len();
        let count = own.iter().filter(|operand| passed(operand)).count();
        for (number, (position, operand)) in operands.by_ref().take(count).enumerate() {
            let (name, arg) = (identifier(&operand.name), local(position));
            let (written, stored) = (self.types.written(operand), self.types.stored(operand));
            let (ty, erased) = if operand.role == Role::InOut || number < updated {
                self.output(&name, &stored, operand.optional)
            } else {
                let input = if operand.optional {
                    quote!(OptionalInput)
                } else {
                    quote!(Input)
                };
                (
                    quote!(impl ::fused_kernel::bounds::#input<#memory, #written, #stored>),
                    quote!(::fused_kernel::bounds::#input::input(&#name)),
                )
            };
            parts.params.push((name, ty));
            parts.statements.extend(quote!(let #arg = #erased;));
        }
        let mut seed = quote!(::fused_kernel::Seed::new(0, 0));
        if let Some(rng) = self.forward.rng {
            let name = self.types.unused("seed");
            seed = quote!(::fused_kernel::bounds::IntoSeed::into_seed(#name));
            let before = own[..rng].iter().filter(|operand| passed(operand)).count();
            parts.params.insert(
                first + before,
                (name, quote!(impl ::fused_kernel::bounds::IntoSeed)),
            );
        }
        self.cotangents(parts, &operands.collect::<Vec<_>>());
        seed
    }

    fn cotangents(&self, parts: &mut Parts, cotangents: &[Numbered<'_>]) {
        let (name, memory) = (self.types.unused("cotangent"), self.memory());
        let args = cotangents.iter().map(|&(position, _)| local(position));
        let written = cotangents
            .iter()
            .map(|(_, operand)| self.types.written(operand));
        let stored = cotangents
            .iter()
            .map(|(_, operand)| self.types.stored(operand));
        let count = Literal::usize_unsuffixed(cotangents.len());
        let (ty, statement) = match cotangents.len() {
            0 => return,
            1 => (
                quote!(Input<#memory, #(#written)*, #(#stored)*>),
                quote!(#(#args)* = ::fused_kernel::bounds::Input::input),
            ),
            _ => (
                quote!(Inputs<#memory, (#(#written),*), (#(#stored),*), #count>),
                quote!([#(#args),*] = ::fused_kernel::bounds::Inputs::inputs),
            ),
        };
        parts.statements.extend(quote!(let #statement(&#name);));
        parts
            .params
            .push((name, quote!(impl ::fused_kernel::bounds::#ty)));
    }

    /// The type of a parameter that is written to, and the expression that erases it.
    fn output(
        &self,
        name: &Ident,
        element: &TokenStream,
        optional: bool,
    ) -> (TokenStream, TokenStream) {
        let memory = self.memory();
        let (bound, arguments) = if optional {
            (
                quote!(::fused_kernel::bounds::OptionalOutput),
                quote!(#memory, #element),
            )
        } else {
            (
                quote!(::fused_kernel::bounds::Output),
                quote!(Memory = #memory, Elem = #element),
            )
        };
        (
            quote!(impl #bound<#arguments>),
            quote!(#bound::output(&mut #name)),
        )
    }

    fn element(&self, output: &Operand, kind: Kind) -> TokenStream {
        if kind == Kind::Reduce {
            self.types.reduced(output)
        } else {
            self.types.stored(output)
        }
    }

    fn given(&self, parts: &mut Parts, outputs: &[Numbered<'_>], kind: Kind) {
        let (name, memory) = (self.types.unused("out"), self.memory());
        let args = outputs.iter().map(|&(position, _)| local(position));
        let elements: Vec<_> = outputs
            .iter()
            .map(|(_, output)| self.element(output, kind))
            .collect();
        let optional = outputs.iter().any(|(_, output)| output.optional);
        let ty = if let [element] = &*elements {
            let (ty, erased) = self.output(&name, element, optional);
            parts.statements.extend(quote!(let #(#args)* = #erased;));
            ty
        } else {
            let bound = if optional {
                quote!(Gradients)
            } else {
                quote!(Outputs)
            };
            let count = Literal::usize_unsuffixed(outputs.len());
            parts.statements.extend(
                quote!(let [#(#args),*] = ::fused_kernel::bounds::#bound::outputs(&mut #name);),
            );
            quote!(impl ::fused_kernel::bounds::#bound<#memory, (#(#elements),*), #count>)
        };
        parts.params.push((name, ty));
    }

    fn fresh(&self, parts: &mut Parts, outputs: &[Numbered<'_>], kind: Kind) {
        let target = self
            .target
            .map_or(quote!(::fused_kernel::Parallel), |target| quote!(#target));
        let inputs: Vec<_> = with_role(self.forward, Role::In).collect();
        for &(position, output) in outputs {
            let element = self.element(output, kind);
            let (array, next) = (self.array(&element), quote!(__results.array::<#element>()));
            let element_kind = quote!(<#element as ::fused_kernel::Element>::TYPE);
            let optional_input = output.gradient_of.filter(|&input| inputs[input].1.optional);
            let (erased, result) = if let Some(input) = optional_input.map(local) {
                (
                    quote!(::fused_kernel::__private::Arg::fresh_if(#input.is_present(), #element_kind)),
                    (
                        quote!(::core::option::Option<#array>),
                        quote!(__args[#position].is_present().then(|| #next)),
                    ),
                )
            } else if kind == Kind::Reduce && output.core.is_empty() && output.fixed.is_empty() {
                let axes = self.types.unused("A");
                (
                    quote!(#axes::slot::<#target, #element>()),
                    (
                        quote!(#axes::Output<#target, #element>),
                        quote!(#axes::take::<#target, #element>(&mut __results, &__args[#position])),
                    ),
                )
            } else {
                (
                    quote!(::fused_kernel::__private::Arg::fresh(#element_kind)),
                    (array, next),
                )
            };
            let arg = local(position);
            parts.statements.extend(quote!(let #arg = #erased;));
            parts.results.push(result);
        }
    }
}
