//! The runtime's `Kernel` for each variant and gradient.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::with_types;
use crate::cpu;
use crate::ir::{CalleePath, Failure, Kernel, Operand, Program, Role, Variant};
use crate::syntax::ParsedFn;

pub(super) fn statics(source: &ParsedFn, kernel: &Kernel) -> TokenStream {
    let variants = kernel.variants.iter().enumerate().map(|(number, variant)| {
        let [forward, gradient, constants, opaques] = ["KERNEL", "GRADIENT", "CONSTANTS", "OPAQUES"].map(|stem| format_ident!("{stem}_{number}"));
        let item = |callee_path: &CalleePath| {
            let name = &source.function.sig.ident;
            quote!(#name::__FUSED_ITEM #(.callees[#callee_path].0)*)
        };
        let named = variant.forward.constants.iter().map(|constant| {
            let (item, key) = (item(&constant.callee_path), constant.key);
            quote!(#item.constant(#key))
        });
        let helpers = variant.forward.opaques.iter().map(|opaque| item(&opaque.callee_path));
        let reference = reference(source, variant, &forward);
        let vjp = option(variant.vjp.as_ref().map(|_| quote!(&#gradient)));
        let described = descriptor(source, &variant.forward, number, quote!(reference: #reference, vjp: #vjp, gradient: false));
        let none = option(None);
        let derived = variant.vjp.as_ref().map(|program| descriptor(source, program, number, quote!(reference: #none, vjp: #none, gradient: true)));
        let derived = derived.into_iter();
        quote! {
            const #constants: &[::fused_kernel::__private::Constant] = &[#(#named),*];
            const #opaques: &[::fused_kernel::__private::OpaqueFn] = &[#(match #helpers.opaque { ::core::option::Option::Some(__helper) => __helper, _ => ::core::unreachable!() }),*];
            static #forward: ::fused_kernel::__private::Kernel = #described;
            #(static #gradient: ::fused_kernel::__private::Kernel = #derived;)*
        }
    });
    variants.collect()
}

fn option(value: Option<TokenStream>) -> TokenStream {
    value.map_or(
        quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}

fn descriptor(
    source: &ParsedFn,
    program: &Program,
    variant: usize,
    other_fields: TokenStream,
) -> TokenStream {
    let (function, name, signature) = (
        &source.function.sig.ident,
        source.name(),
        &program.signature,
    );
    let schedule = cpu::Schedule::of(program);
    let operands = signature.operands.iter().zip(&schedule.can_add);
    let operands = operands.map(|(info, can_add)| operand(info, *can_add));
    let dims = &signature.dims;
    let kind = format_ident!("{}", format!("{:?}", signature.kind));
    let failures = program.failures.iter().map(
        |(Failure { kind, cause, .. }, span)| {
            let (file, line) = span.map_or((String::new(), 0), |span| (span.file(), span.start().line as u32));
            let cause = &**cause;
            let kind = format_ident!("{}", format!("{kind:?}"));
            let kind = quote!(::fused_kernel::__private::FailureKind::#kind);
            quote!(::fused_kernel::__private::Failure { kind: #kind, cause: #cause, file: #file, line: #line })
        },
    );
    let (random, opaque, constants) = (
        signature.rng.is_some(),
        !program.opaques.is_empty(),
        format_ident!("CONSTANTS_{variant}"),
    );
    let (cost, scans, bodies) = (
        schedule.work,
        schedule.scans,
        cpu::bodies(&schedule, variant),
    );
    let hoisted = schedule.hoisted.iter().map(|group| {
        let operands: u128 = group.operands.iter().map(|operand| 1 << operand).sum();
        let values = group.results.len();
        quote!(::fused_kernel::__private::HoistedGroup { operands: #operands, values: #values })
    });
    let (across, along) = (per_level(&bodies[0]), option(bodies.get(1).map(per_level)));
    let variant = variant as u32;
    quote! {
        ::fused_kernel::__private::Kernel {
            name: #name,
            kind: ::fused_kernel::__private::KernelKind::#kind,
            operands: &[#(#operands),*],
            dims: &[#(#dims),*],
            random: #random,
            failures: &[#(#failures),*],
            opaque: #opaque,
            constants: #constants,
            cost: [#(#cost),*],
            across: #across,
            along: #along,
            scans: #scans,
            hoisted: &[#(#hoisted),*],
            item: #function::__FUSED_ITEM,
            shadowed: ::std::sync::OnceLock::new(),
            variant: #variant,
            cuda: CUDA_IMAGE,
            #other_fields
        }
    }
}

fn per_level(body: &cpu::Body) -> TokenStream {
    let ([avx512, avx2, baseline], code) = (body.widths, &body.code);
    let own = (body.on_avx2.as_ref()).map_or(String::new(), |code| format!("avx2 {{ {code} }}"));
    let text = format!(
        "::fused_kernel::__private::per_level!([x{avx512}, x{avx2}, x{baseline}] |frame| {{ {code} }} {own})"
    );
    text.parse().expect("the emitter writes Rust")
}

fn operand(operand: &Operand, can_add: bool) -> TokenStream {
    let Operand {
        name,
        complex,
        core,
        fixed,
        optional,
        narrow,
        ..
    } = operand;
    let (role, dtype) = (
        format_ident!("{}", format!("{:?}", operand.role)),
        format_ident!("{}", format!("{:?}", operand.scalar)),
    );
    let addressing = format_ident!("{}", format!("{:?}", operand.addressing()));
    let gradient_of = option(operand.gradient_of.map(|input| quote!(#input)));
    quote! {
        ::fused_kernel::__private::Operand {
            name: #name,
            role: ::fused_kernel::__private::Role::#role,
            addressing: ::fused_kernel::__private::Addressing::#addressing,
            dtype: ::fused_kernel::__private::DType::#dtype,
            complex: #complex,
            core: &[#(#core),*],
            fixed: &[#(#fixed),*],
            optional: #optional,
            narrow: #narrow,
            can_add: #can_add,
            gradient_of: #gradient_of,
        }
    }
}

/// The plain function in a plain loop.
fn reference(source: &ParsedFn, variant: &Variant, kernel: &Ident) -> TokenStream {
    let (signature, support) = (
        &variant.forward.signature,
        quote!(::fused_kernel::__private::support),
    );
    let is_returned = |operand: &Operand| operand.role == Role::Out && operand.core.is_empty();
    let positions = |wanted: bool| {
        let visible = signature
            .operands
            .iter()
            .enumerate()
            .filter(|(_, operand)| operand.role != Role::Scratch);
        visible
            .filter(move |(_, operand)| is_returned(operand) == wanted)
            .map(|(position, _)| position)
    };
    let mut args: Vec<_> = positions(false)
        .map(|operand| quote!(#support::parameter(&#kernel, __frame, #operand, __at)))
        .collect();
    if let Some(position) = signature.rng {
        let seed = quote!(::fused_kernel::Seed::new(__frame.seed[0], __frame.seed[1]));
        args.insert(
            position,
            quote!(&mut ::fused_kernel::Rng::new(#seed, *__frame.indices.add(__at))),
        );
    }
    let returned: Vec<_> = positions(true).collect();
    let results: Vec<_> = returned
        .iter()
        .map(|operand| format_ident!("__result{operand}"))
        .collect();
    let pattern = if results.len() == 1 && !signature.returns_tuple {
        quote!(#(#results)*)
    } else {
        quote!((#(#results,)*))
    };
    let function = with_types(&source.function.sig.ident, &variant.types);
    option(Some(quote! {
        |__frame| for __at in 0..__frame.count {
            unsafe {
                let #pattern = #function(#(#args),*);
                #(#support::write_result(&#kernel, __frame, #returned, __at, #results);)*
            }
        }
    }))
}
