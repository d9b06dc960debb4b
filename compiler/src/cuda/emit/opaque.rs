//! The user's own CUDA C, from `#[fused_fn(opaque, cuda = "…")]`.

use super::expression::type_name;
use super::text::{Text, commas, emit};
use crate::cuda::names::{ascii, is_usable};
use crate::cuda::schedule::BodyPlan;
use crate::ir::{Opaque, Scalar};

/// The distinct opaque helpers of a kernel, and their CUDA C.
pub(super) struct Helpers<'a>(Vec<(&'a Opaque, &'a str)>);

impl<'a> Helpers<'a> {
    /// `None` if one has no CUDA C.
    pub(super) fn new(bodies: &'a [BodyPlan]) -> Option<Self> {
        let mut helpers = Self(Vec::new());
        for opaque in bodies.iter().flat_map(|body| &body.program.opaques) {
            if helpers.0.iter().all(|(known, _)| *known != opaque) {
                helpers.0.push((opaque, opaque.cuda.as_deref()?));
            }
        }
        Some(helpers)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn name(&self, opaque: &Opaque) -> String {
        let position = self.0.iter().position(|(known, _)| *known == opaque);
        format!(
            "{}_helper{}",
            ascii(&opaque.name),
            position.expect("every helper is listed")
        )
    }

    /// The call expression, for arguments of register types.
    pub(super) fn call(&self, opaque: &Opaque, args: &[String]) -> String {
        let args = opaque
            .params
            .iter()
            .zip(args)
            .map(|((_, ty), arg)| match ty {
                Scalar::F16 => format!("__ushort_as_half(u16({arg}))"),
                Scalar::Bf16 => format!("__ushort_as_bfloat16(u16({arg}))"),
                ty => format!("{}({arg})", type_name(*ty)),
            });
        format!("::{}({})", self.name(opaque), commas(args))
    }

    /// Result number `position` of the call whose value is `value`, as its register type.
    pub(super) fn result(opaque: &Opaque, value: &str, position: usize) -> String {
        let value = if opaque.results.len() == 1 {
            value.to_owned()
        } else {
            format!("{value}._{position}")
        };
        match opaque.results[position] {
            Scalar::F16 => format!("__half_as_ushort({value})"),
            Scalar::Bf16 => format!("__bfloat16_as_ushort({value})"),
            _ => value,
        }
    }

    /// Defines the helpers outside the prelude's namespace, so that `sqrt` and the like are CUDA's.
    pub(super) fn define(&self, text: &mut Text) {
        if self.is_empty() {
            return;
        }
        text.line("#include <cuda_runtime.h>");
        for (ty, header) in [(Scalar::F16, "cuda_fp16.h"), (Scalar::Bf16, "cuda_bf16.h")] {
            let uses = |opaque: &Opaque| {
                opaque.results.contains(&ty) || opaque.params.iter().any(|param| param.1 == ty)
            };
            if self.0.iter().any(|(opaque, _)| uses(opaque)) {
                emit!(text, "#include <{header}>");
            }
        }
        for (opaque, code) in &self.0 {
            let name = self.name(opaque);
            text.line("");
            let result = match opaque.results[..] {
                [] => "void".to_owned(),
                [ty] => user_type(ty),
                ref several => {
                    text.result_struct(&name, several.iter().map(|&ty| user_type(ty)));
                    format!("{name}_result")
                }
            };
            let params = commas(
                opaque
                    .params
                    .iter()
                    .map(|(name, ty)| match is_usable(name) {
                        true => format!("{} {name}", user_type(*ty)),
                        false => format!("{} {}_", user_type(*ty), ascii(name)),
                    }),
            );
            text.open(&format!("static __device__ {result} {name}({params})"));
            let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
            if !words.any(|word| word == "return") {
                text.line("return");
            }
            code.lines().for_each(|line| text.line(line));
            // The blank line ends a comment, even one that ends in a backslash.
            text.line("");
            text.line(";");
            text.close("");
        }
        text.line("");
    }
}

fn user_type(ty: Scalar) -> String {
    match ty {
        Scalar::Bool => "bool".to_owned(),
        Scalar::F16 => "__half".to_owned(),
        Scalar::Bf16 => "__nv_bfloat16".to_owned(),
        ty => format!("fk::{}", type_name(ty)),
    }
}
