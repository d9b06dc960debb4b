//! The runtime's `Profile` of a program.

use proc_macro2::TokenStream;
use quote::quote;

use super::mirrored;
use super::statics::option;
use crate::analysis::profile::{IntervalRule, LoopKind, LoopProfile, Profile};

pub(super) fn profile(profile: &Profile) -> TokenStream {
    let Profile {
        intervals,
        loops,
        writes,
        depends_on_data,
    } = profile;
    let intervals = intervals.iter().map(|(ty, rule)| {
        let (dtype, rule) = (mirrored("DType", ty), interval_rule(*rule));
        quote!((#dtype, __abi::IntervalRule::#rule))
    });
    let [across, along] = loops.each_ref().map(|loops| loops.iter().map(loop_profile));
    let writes = (writes.iter()).map(|((operand, axis), interval)| quote!(__abi::WrittenIndex { operand: #operand, axis: #axis, interval: #interval }));
    quote! {{
        use ::fused_kernel::__private as __abi;
        &__abi::Profile {
            intervals: &[#(#intervals),*],
            across: &[#(#across),*],
            along: &[#(#along),*],
            writes: &[#(#writes),*],
            depends_on_data: #depends_on_data,
        }
    }}
}

fn interval_rule(rule: IntervalRule) -> TokenStream {
    match rule {
        IntervalRule::Unknown => quote!(Unknown),
        IntervalRule::Literal(bits) => quote!(Literal(#bits)),
        IntervalRule::Dim(dim) => quote!(Dim(#dim)),
        IntervalRule::Coordinate(operand, component) => quote!(Coordinate(#operand, #component)),
        IntervalRule::Input(operand) => quote!(Input(#operand)),
        IntervalRule::Below(count) => quote!(Below(#count)),
        IntervalRule::Cast(value) => quote!(Cast(#value)),
        IntervalRule::Union(a, b) => quote!(Union(#a, #b)),
        IntervalRule::Binary(op, a, b) => {
            let op = mirrored("IntervalOp", op);
            quote!(Binary(#op, #a, #b))
        }
    }
}

fn loop_profile(profile: &LoopProfile) -> TokenStream {
    let LoopProfile {
        parent,
        diverges,
        is_interchanged,
        totals,
        work,
        gathers,
        scatters,
        ..
    } = profile;
    let trips = option(profile.trips.map(|step| quote!(#step)));
    let kind = match &profile.kind {
        LoopKind::Serial(cause) => {
            let cause = option(cause.as_deref().map(|cause| quote!(#cause)));
            quote!(Serial(#cause))
        }
        LoopKind::Vectorized => quote!(Vectorized),
        LoopKind::Threaded => quote!(Threaded),
    };
    quote! {
        __abi::LoopProfile {
            parent: #parent,
            trips: #trips,
            kind: __abi::LoopKind::#kind,
            diverges: #diverges,
            is_interchanged: #is_interchanged,
            totals: #totals,
            work: #work,
            gathers: #gathers,
            scatters: #scatters,
        }
    }
}
