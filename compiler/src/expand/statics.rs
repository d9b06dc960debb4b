//! The runtime's `Kernel` for each program of each variant.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{combine, instance_path, mirrored};
use crate::analysis::uniformity::Vectorization;
use crate::cpu;
use crate::ir::{
    Addressing, CalleePath, DimExpr, Kernel, Operand, Program, ProgramKind, Record, Role,
    Signature, Variant,
};
use crate::syntax::ParsedFn;
use crate::syntax::spelled::{Sequence, Spelled};

pub(super) fn statics(source: &ParsedFn, kernel: &Kernel) -> TokenStream {
    let variants = kernel.variants.iter().enumerate().map(|(number, variant)| {
        let [constants, opaques] = ["CONSTANTS", "OPAQUES"].map(|stem| format_ident!("{stem}_{number}"));
        let item = |callee_path: &CalleePath| {
            let name = &source.function.sig.ident;
            quote!(#name::__FUSED_ITEM #(.callees[#callee_path].0)*)
        };
        let named = variant.forward.constants.iter().map(|constant| {
            let (item, key) = (item(&constant.callee_path), constant.key);
            quote!(#item.constant(#key))
        });
        let helpers = variant.forward.opaques.iter().map(|opaque| item(&opaque.callee_path));
        let name = |kind: ProgramKind| format_ident!("KERNEL_{number}{}", kind.suffix().to_uppercase());
        let programs = variant.programs().map(|(kind, program)| {
            let is_forward = kind == ProgramKind::Forward;
            let reference = reference(source, variant, (kind, program), &name(kind));
            let [vjp, jvp, jacobian, accumulator, tree_accumulator, combiner] = [ProgramKind::Vjp, ProgramKind::Jvp, ProgramKind::Jacobian, ProgramKind::Accumulator, ProgramKind::TreeAccumulator, ProgramKind::Combiner].map(|derived| {
                let (exists, name) = (variant.programs().any(|(kind, _)| kind == derived), name(derived));
                option((is_forward && exists).then(|| quote!(&#name)))
            });
            let (name, kind) = (name(kind), mirrored("ProgramKind", kind));
            let described = descriptor(source, program, number, quote!(program: #kind, reference: #reference, vjp: #vjp, jvp: #jvp, jacobian: #jacobian, accumulator: #accumulator, tree_accumulator: #tree_accumulator, combiner: #combiner));
            quote!(static #name: ::fused_kernel::__private::Kernel = #described;)
        });
        quote! {
            const #constants: &[::fused_kernel::__private::Constant] = &[#(#named),*];
            const #opaques: &[::fused_kernel::__private::OpaqueFn] = &[#(match #helpers.opaque { ::core::option::Option::Some(__helper) => __helper, _ => ::core::unreachable!() }),*];
            #(#programs)*
        }
    });
    variants.collect()
}

pub(super) fn option(value: Option<TokenStream>) -> TokenStream {
    let variant = value.map_or(quote!(None), |value| quote!(Some(#value)));
    quote!(::core::option::Option::#variant)
}

/// The runtime's `Kernel`, but for `other_fields`.
fn descriptor(
    source: &ParsedFn,
    program: &Program,
    variant: usize,
    other_fields: TokenStream,
) -> TokenStream {
    let (function, name) = (&source.function.sig.ident, source.name());
    let Signature {
        operands,
        dims,
        kind,
        rng,
        ..
    } = &program.signature;
    let computed_dims = dims.iter().enumerate().filter_map(|(position, dim)| {
        let expr = dim_expr(dim.expr.as_ref()?);
        Some(quote!((#position, #expr)))
    });
    let dims = dims.iter().map(|dim| &dim.name);
    let schedule = cpu::Schedule::of(program);
    let operands = operands
        .iter()
        .enumerate()
        .filter(|(_, info)| info.addressing != Addressing::Local)
        .map(|(position, info)| {
            operand(info, schedule.can_add[position], schedule.layouts[position])
        });
    let failures = program.failures.iter().map(|(failure, span)| {
  let (file, line) = span.map(|span| (span.file(), span.start().line as u32)).unwrap_or_default();
  let (kind, cause) = (mirrored("FailureKind", failure.kind), &*failure.cause);
  quote!(::fused_kernel::__private::Failure { kind: #kind, cause: #cause, file: #file, line: #line })
 });
    let (kind, random, opaque) = (
        mirrored("KernelKind", kind),
        rng.is_some(),
        !program.opaques.is_empty(),
    );
    let (cost, bodies) = (schedule.work, cpu::bodies(&schedule, variant));
    let profile = super::profile::profile(&schedule.profile());
    let hoisted = schedule.hoisted.iter().map(|group| {
        let operands: u128 = group.operands.iter().map(|operand| 1 << operand).sum();
        let values = group.results.len();
        quote!(::fused_kernel::__private::HoistedGroup { operands: #operands, values: #values })
    });
    let [across, along] = [Vectorization::Across, Vectorization::Along].map(|wanted| {
        option(
            bodies
                .iter()
                .find(|body| body.vectorization == wanted)
                .map(per_level),
        )
    });
    let leaves = program.signature.leaves.len().max(1);
    let (constants, variant) = (format_ident!("CONSTANTS_{variant}"), variant as u32);
    quote! {
        ::fused_kernel::__private::Kernel {
            name: #name,
            kind: #kind,
            operands: &[#(#operands),*],
            dims: &[#(#dims),*],
            computed_dims: &[#(#computed_dims),*],
            leaves: #leaves,
            random: #random,
            failures: &[#(#failures),*],
            opaque: #opaque,
            constants: #constants,
            cost: [#(#cost),*],
            profile: #profile,
            across: #across,
            along: #along,
            hoisted: &[#(#hoisted),*],
            item: #function::__FUSED_ITEM,
            shadowed: ::std::sync::OnceLock::new(),
            variant: #variant,
            cuda: CUDA_IMAGE,
            #other_fields
        }
    }
}

/// An array of functions, one for each SIMD level.
fn per_level(body: &cpu::Body) -> TokenStream {
    let ([avx512, avx2, baseline], code) = (body.widths, &body.code);
    let own = (body.on_avx2.as_ref()).map_or(String::new(), |code| format!("avx2 {{ {code} }}"));
    let text = format!(
        "::fused_kernel::__private::per_level!([x{avx512}, x{avx2}, x{baseline}] |frame| {{ {code} }} {own})"
    );
    text.parse().expect("the emitter writes Rust")
}

fn operand(operand: &Operand, can_add: bool, layout: cpu::Layout) -> TokenStream {
    let (name, core, fixed) = (&operand.name, &operand.core, &operand.fixed);
    let (complex, optional, narrow) = (operand.complex, operand.optional, operand.narrow);
    let role = match operand.role {
        Role::Shared(reducer) => {
            let reducer = option(reducer.map(|reducer| mirrored("Reducer", reducer)));
            quote!(::fused_kernel::__private::Role::Shared(#reducer))
        }
        role => mirrored("Role", role),
    };
    let (dtype, in_place) = (mirrored("DType", operand.scalar), operand.in_place);
    let interleaved = operand.record.is_some() || layout == cpu::Layout::Interleaved;
    let record = option(operand.record.as_ref().map(record));
    let addressing = mirrored("Addressing", operand.addressing);
    let tangent_of = operand.tangent_of.filter(|_| operand.role == Role::In);
    let gradient_of = option(
        operand
            .gradient_of
            .or(tangent_of)
            .map(|input| quote!(#input)),
    );
    quote! {
        ::fused_kernel::__private::Operand {
            name: #name,
            role: #role,
            addressing: #addressing,
            in_place: #in_place,
            interleaved: #interleaved,
            dtype: #dtype,
            record: #record,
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

fn record(record: &Record) -> TokenStream {
    let (name, size, align) = (&record.name, record.size, record.align);
    let fields = record.fields.iter().map(|field| {
        let (offset, dtype, zero) = (field.offset, mirrored("DType", field.scalar), field.zero);
        quote!(::fused_kernel::__private::RecordField { offset: #offset, dtype: #dtype, zero: #zero })
    });
    quote!(&::fused_kernel::__private::Record { name: #name, size: #size, align: #align, fields: &[#(#fields),*] })
}

fn dim_expr(expr: &DimExpr) -> TokenStream {
    let variant = match expr {
        DimExpr::Literal(len) => quote!(Literal(#len)),
        DimExpr::Dim(dim) => quote!(Dim(#dim)),
        DimExpr::Binary(op, args) => {
            let (op, [a, b]) = (mirrored("DimOp", op), args.each_ref().map(dim_expr));
            quote!(Binary(#op, &[#a, #b]))
        }
    };
    quote!(::fused_kernel::__private::DimExpr::#variant)
}

/// The scalar reference: a loop that calls the user's own function on each element.
fn reference(
    source: &ParsedFn,
    variant: &Variant,
    (kind, program): (ProgramKind, &Program),
    kernel: &Ident,
) -> TokenStream {
    let signature = &variant.forward.signature;
    let support = quote!(::fused_kernel::__private::support);
    // The operands are the parameters, then the returned values, then working memory.
    let params = source.function.sig.inputs.len() - usize::from(signature.rng.is_some());
    let operands = signature
        .operands
        .iter()
        .filter(|operand| operand.role != Role::Scratch);
    let returned = Vec::from_iter(params..operands.count());
    let function = instance_path(&source.function.sig.ident, source, &variant.types);
    // The call whose arguments are the operands from `start` on.
    let call = |start: usize| {
        let written = crate::syntax::params(&source.function.sig).enumerate();
        let written = written.filter(|(position, _)| signature.rng != Some(*position));
        let mut args = Vec::from_iter(written.enumerate().map(|(operand, (_, param))| {
            let at = start + operand;
            plain_argument(
                &signature.operands[operand],
                &param.ty,
                quote!(&#kernel, __frame, #at, __at),
            )
        }));
        if let Some(position) = signature.rng {
            let seed = quote!(::fused_kernel::Seed::new(__frame.seed[0], __frame.seed[1]));
            let first = (kind == ProgramKind::Accumulator)
                .then(|| combine::first_index(program, kernel))
                .into_iter();
            let rng = quote!(&mut ::fused_kernel::Rng::new(#seed, *__frame.indices.add(__at) #(+ #first)*));
            args.insert(position, rng);
        }
        quote!(#function(#(#args),*))
    };
    let body = match kind {
        ProgramKind::Forward => {
            let ((results, pattern), call) = (super::result_pattern(source), call(0));
            quote! {
                let #pattern = #call;
                #(#support::write_result(&#kernel, __frame, #returned, __at, #results);)*
            }
        }
        ProgramKind::Accumulator | ProgramKind::TreeAccumulator => {
            combine::accumulate(source, program, kernel, &call)
        }
        ProgramKind::Combiner => combine::combine(source, program, kernel, call(0)),
        _ => return option(None),
    };
    option(Some(
        quote!(|__frame| for __at in 0..__frame.count { unsafe { #body } }),
    ))
}

/// The plain function's argument for a parameter of the type `written`. `place` says where it is.
fn plain_argument(operand: &Operand, written: &syn::Type, place: TokenStream) -> TokenStream {
    let support = quote!(::fused_kernel::__private::support);
    let spelled = Spelled::of(written);
    let is_record = operand.record.is_some() && operand.inner_rank() == 0;
    match (spelled.reference, spelled.sequence, operand.optional) {
        (None, _, false) if is_record => {
            quote!(#support::parameter::<::fused_kernel::__private::ByValue<_>>(#place).0)
        }
        (None, _, true) if is_record => quote! {
            #support::parameter::<::core::option::Option<::fused_kernel::__private::ByValue<_>>>(#place).map(|__record| __record.0)
        },
        (Some(reference), Some(Sequence::View), false) => {
            let mutability = reference.mutability;
            quote!(&#mutability #support::parameter(#place))
        }
        (Some(reference), Some(Sequence::View), true) => {
            let borrow = format_ident!("as_{}", reference.mutability.map_or("ref", |_| "mut"));
            quote!(#support::parameter::<::core::option::Option<_>>(#place).#borrow())
        }
        _ => quote!(#support::parameter(#place)),
    }
}
