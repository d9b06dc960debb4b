//! A kernel's operands, read from its parameter types.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Ident, Pat, PatType, Token};

use crate::ir::{Operand, Role, Scalar, Signature};
use crate::syntax::error::{gather, refuse};
use crate::syntax::limits;
use crate::syntax::shape::{Number, Shape};
use crate::syntax::{Source, params};

/// The signature of a kernel, for one choice of its types.
pub(crate) fn signature(source: &Source, types: &[Scalar]) -> syn::Result<Signature> {
    let mut reader = Reader {
        source,
        types,
        generics: source.options.generic_names(),
        signature: Signature::default(),
    };
    let header = &source.function.sig;
    let mut errors: Vec<_> = params(header)
        .enumerate()
        .filter_map(|(position, param)| reader.param(position, param).err())
        .collect();
    errors.extend(reader.results(&header.output).err());
    gather(errors)?;

    let operands = &reader.signature.operands;
    if operands.len() > limits::OPERANDS {
        let problem = format!(
            "this kernel has more operands than the limit of {}",
            limits::OPERANDS
        );
        return Err(refuse(
            &header.ident,
            problem,
            "group some into arrays, `[T; N]`",
        ));
    }
    if operands.iter().all(|operand| operand.role == Role::In) {
        return Err(refuse(
            &header.ident,
            "this kernel has no output",
            "return a value, or take a `&mut` parameter",
        ));
    }
    if !source.options.storage.is_empty()
        && !types.iter().any(|ty| *ty != Scalar::F32)
        && !operands.iter().any(|operand| operand.narrow)
    {
        return Err(refuse(
            &header.ident,
            "`storage` has no `f32` operand to apply to",
            "remove the option",
        ));
    }
    if let (Some(option), true) = (
        &source.options.reduce,
        operands.iter().all(|operand| operand.role != Role::Out),
    ) {
        return Err(refuse(
            option,
            "`reduce` has no result to reduce",
            "return a value",
        ));
    }
    Ok(reader.signature)
}

struct Reader<'a> {
    source: &'a Source,
    types: &'a [Scalar],
    generics: Vec<String>,
    signature: Signature,
}

impl Reader<'_> {
    fn param(&mut self, position: usize, param: &PatType) -> syn::Result<()> {
        let mut shape = &Shape::parse(&param.ty, &self.generics)?;
        let (mut optional, mut mutable, mut rank) = (false, false, 0);
        if let Shape::Option(inner) = shape {
            (optional, shape) = (true, inner);
        }
        if let Shape::Mut(inner) = shape {
            (mutable, shape) = (true, inner);
        }
        if let Shape::Row(inner, dimensions) = shape {
            (rank, shape) = (*dimensions, inner);
        }
        let attribute = |name: &str| {
            param
                .attrs
                .iter()
                .find(|attribute| attribute.path().is_ident(name))
        };
        if let Some(cfg) = attribute("cfg") {
            return Err(refuse(
                cfg,
                "`#[cfg]` is not available in a kernel",
                "put it on the whole kernel",
            ));
        }
        let role = match (attribute("out"), mutable) {
            (Some(_), true) if rank > 0 && !optional => Role::Out,
            (Some(out), _) => {
                return Err(refuse(
                    out,
                    "`#[out]` needs a `&mut [T]` row",
                    "return other outputs",
                ));
            }
            (None, true) => Role::InOut,
            (None, false) => Role::In,
        };
        let core = self.core(attribute("dim"), rank, param)?;
        if *shape == Shape::Rng {
            if optional || !mutable || rank > 0 || self.signature.rng.replace(position).is_some() {
                return Err(refuse(
                    &param.ty,
                    "a kernel takes its generator once, as `&mut Rng`",
                    "draw every number from that one",
                ));
            }
            return Ok(());
        }
        let name = match &*param.pat {
            Pat::Ident(variable) => variable.ident.unraw().to_string(),
            _ => format!("argument_{position}"),
        };
        let operand = self.element(name, role, shape, &param.ty)?;
        if rank > 0 {
            self.signature.kind = crate::ir::KernelKind::Rows;
        }
        self.signature.operands.push(Operand {
            core,
            optional,
            ..operand
        });
        Ok(())
    }

    fn core(
        &mut self,
        attribute: Option<&syn::Attribute>,
        rank: usize,
        param: &PatType,
    ) -> syn::Result<Vec<usize>> {
        let names: Vec<_> = match attribute {
            Some(dim) => dim
                .parse_args_with(Punctuated::<Ident, Token![,]>::parse_terminated)?
                .iter()
                .map(|name| name.unraw().to_string())
                .collect(),
            None => ["n".to_owned()].into_iter().take(rank).collect(),
        };
        if names.len() != rank {
            let at = attribute.map_or(param.ty.to_token_stream(), ToTokens::to_token_stream);
            return Err(match rank {
                0 => refuse(
                    at,
                    "only a row has a core dimension",
                    "take `&[T]`, or remove `#[dim]`",
                ),
                1 => refuse(
                    at,
                    "a row has one core dimension",
                    "name it alone, as in `#[dim(m)]`",
                ),
                _ => refuse(
                    at,
                    "a two-dimensional view has two core dimensions",
                    "name them, as in `#[dim(m, n)]`",
                ),
            });
        }
        let dims = &mut self.signature.dims;
        let number = |name: String| {
            dims.iter()
                .position(|known| *known == name)
                .unwrap_or_else(|| {
                    dims.push(name);
                    dims.len() - 1
                })
        };
        Ok(names.into_iter().map(number).collect())
    }

    fn results(&mut self, output: &syn::ReturnType) -> syn::Result<()> {
        let syn::ReturnType::Type(_, ty) = output else {
            return Ok(());
        };
        let named = match Shape::parse(ty, &self.generics)? {
            Shape::Tuple(fields) => {
                self.signature.returns_tuple = !fields.is_empty();
                fields
                    .into_iter()
                    .enumerate()
                    .map(|(position, field)| (format!("result_{position}"), field))
                    .collect()
            }
            single => vec![("result".to_owned(), single)],
        };
        if crate::syntax::bundle::spelling(ty.to_token_stream()).contains('&') {
            return Err(refuse(
                ty,
                "a kernel cannot return a reference",
                "return the value, or write into an `#[out]` row",
            ));
        }
        for (name, shape) in named {
            let operand = self.element(name, Role::Out, &shape, ty)?;
            self.signature.operands.push(operand);
        }
        Ok(())
    }

    fn element(
        &self,
        mut name: String,
        role: Role,
        mut shape: &Shape,
        written: &syn::Type,
    ) -> syn::Result<Operand> {
        let mut fixed = Vec::new();
        while let Shape::Array(inner, Some(len @ 1..)) = shape {
            fixed.push(*len);
            shape = inner;
        }
        let (Shape::Number(number) | Shape::Complex(number)) = shape else {
            let help = match shape {
                Shape::Tuple(_) => "use separate parameters or results, or an array `[T; N]`",
                Shape::Option(_) if role == Role::Out => "return a `bool` beside the value",
                _ => {
                    "an element is a number, a `bool`, a `Complex`, or a non-empty array `[T; N]` of those"
                }
            };
            return Err(refuse(
                written,
                "an array cannot hold elements of this type",
                help,
            ));
        };
        let complex = matches!(shape, Shape::Complex(_));
        let scalar = number
            .resolve(self.types)
            .filter(|ty| !complex || matches!(ty, Scalar::F32 | Scalar::F64));
        let scalar = scalar.ok_or_else(|| {
            refuse(
                written,
                "an array cannot hold elements of this type",
                "write the number type; `Complex` takes `f32` or `f64`",
            )
        })?;
        while self
            .signature
            .operands
            .iter()
            .any(|other| other.name == name)
        {
            name.push('_');
        }
        let full = *number == Number::Full;
        Ok(Operand {
            generic: match number {
                Number::Generic(position) => Some(self.generics[*position].clone()),
                _ => None,
            },
            complex,
            fixed,
            full,
            narrow: !self.source.options.storage.is_empty()
                && scalar == Scalar::F32
                && !full
                && !complex,
            ..Operand::new(name, role, scalar)
        })
    }
}
