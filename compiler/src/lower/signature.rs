//! A kernel's operands, read from the types of its parameters and result.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Ident, Pat, PatType, Token};

use super::Ty;
use crate::ir::{Addressing, Dim, KernelKind, Operand, Role, Scalar, Signature};
use crate::syntax::error::{gather, refuse};
use crate::syntax::limits::OPERANDS;
use crate::syntax::{ParsedFn, params};

/// The signature of a kernel, for one choice of its `types(..)`.
pub(crate) fn signature(kernel: &ParsedFn, types: &[Scalar]) -> syn::Result<Signature> {
    let (header, options) = (&kernel.function.sig, &kernel.options);
    // `Full` is read as one more generic name, which tells it from `f32`.
    let names = options.generic_names().into_iter().chain(["Full".into()]);
    let mut reader = Reader {
        generics: names.zip((0..).map(Ty::Param)).collect(),
        types: [types, &[Scalar::F32]].concat(),
        has_storage: !options.storage.is_empty(),
        signature: Signature::default(),
    };
    let params = params(header).enumerate();
    let errors =
        Vec::from_iter(params.filter_map(|(position, param)| reader.param(position, param).err()));
    gather(
        errors
            .into_iter()
            .chain(reader.results(&header.output).err()),
    )?;

    let operands = &reader.signature.operands;
    let has = |test: fn(&Operand) -> bool| operands.iter().any(test);
    let too_many = format!("this kernel has more operands than the limit of {OPERANDS}");
    let (problem, help) = match &options.reduce {
        _ if operands.len() > OPERANDS => (&*too_many, "group some into arrays, `[T; N]`"),
        _ if !has(|operand| operand.role != Role::In) => (
            "this kernel has no output",
            "return a value, or take a `&mut` parameter",
        ),
        _ if reader.has_storage
            && types.iter().all(|ty| *ty == Scalar::F32)
            && !has(|operand| operand.narrow) =>
        {
            (
                "`storage` has no `f32` operand to apply to",
                "remove the option",
            )
        }
        Some(option) if !has(|operand| operand.role == Role::Out) => {
            return Err(refuse(
                option,
                "`reduce` has no result to reduce",
                "return a value",
            ));
        }
        _ => return Ok(reader.signature),
    };
    Err(refuse(&header.ident, problem, help))
}

struct Reader {
    /// Each name stands for a `Ty::Param`, whose type is at that position in `types`.
    generics: Vec<(String, Ty)>,
    types: Vec<Scalar>,
    has_storage: bool,
    signature: Signature,
}

impl Reader {
    fn param(&mut self, position: usize, param: &PatType) -> syn::Result<()> {
        let mut ty = &Ty::parse(&param.ty, &self.generics)?;
        let (optional, mut mutable, mut rank) = (ty.is_adt("Option"), false, 0);
        if optional {
            ty = &ty.args()[0];
        }
        if let Ty::Mut(inner) = ty {
            (mutable, ty) = (true, inner);
        }
        if let Ty::View(inner, dimensions) = ty {
            (rank, ty) = (*dimensions, inner);
        }
        let attribute = |name: &str| param.attrs.iter().find(|each| each.path().is_ident(name));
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
        if rank > 0 {
            self.signature.kind = KernelKind::Rows;
        }
        let core = self.core_dimensions(attribute("dim"), rank, param)?;
        if ty.is_adt("Rng") {
            if optional || !mutable || rank > 0 || self.signature.rng.replace(position).is_some() {
                let problem = "a kernel takes its generator once, as `&mut Rng`";
                return Err(refuse(
                    &param.ty,
                    problem,
                    "draw every number from that one",
                ));
            }
            return Ok(());
        }
        let name = match &*param.pat {
            Pat::Ident(variable) => variable.ident.unraw().to_string(),
            _ => format!("argument_{position}"),
        };
        let operand = self.add_operand(name, role, ty, &param.ty)?;
        operand.addressing = Addressing::of_rank(rank);
        (operand.core, operand.optional) = (core, optional);
        Ok(())
    }

    /// The dimensions that `#[dim(..)]` names. Without it, a row's is `n`.
    fn core_dimensions(
        &mut self,
        dim: Option<&Attribute>,
        rank: usize,
        param: &PatType,
    ) -> syn::Result<Vec<usize>> {
        let names = match dim
            .map(|dim| dim.parse_args_with(Punctuated::<Ident, Token![,]>::parse_terminated))
        {
            Some(names) => Vec::from_iter(names?.iter().map(|name| name.unraw().to_string())),
            None => vec!["n".to_owned(); rank.min(1)],
        };
        let (problem, help) = match rank {
            _ if names.len() == rank => {
                let dims = &mut self.signature.dims;
                return Ok(Vec::from_iter(
                    names
                        .into_iter()
                        .map(|name| crate::lower::intern(dims, Dim::named(name))),
                ));
            }
            0 => (
                "only a row has a core dimension",
                "take `&[T]`, or remove `#[dim]`",
            ),
            1 => (
                "a row has one core dimension",
                "name it alone, as in `#[dim(m)]`",
            ),
            _ => (
                "a two-dimensional view has two core dimensions",
                "name them, as in `#[dim(m, n)]`",
            ),
        };
        let at = dim.map_or(param.ty.to_token_stream(), ToTokens::to_token_stream);
        Err(refuse(at, problem, help))
    }

    fn results(&mut self, output: &syn::ReturnType) -> syn::Result<()> {
        let syn::ReturnType::Type(_, written) = output else {
            return Ok(());
        };
        let ty = Ty::parse(written, &self.generics)?;
        if crate::syntax::bundle::spelling(written.to_token_stream()).contains('&') {
            let help = "return the value, or write into an `#[out]` row";
            return Err(refuse(written, "a kernel cannot return a reference", help));
        }
        for (position, field) in ty.fields().iter().enumerate() {
            self.signature.returns_tuple = matches!(ty, Ty::Tuple(_));
            let suffix = self.signature.returns_tuple.then(|| format!("_{position}"));
            self.add_operand(
                format!("result{}", suffix.unwrap_or_default()),
                Role::Out,
                field,
                written,
            )?;
        }
        Ok(())
    }

    fn add_operand(
        &mut self,
        mut name: String,
        role: Role,
        element: &Ty,
        written: &syn::Type,
    ) -> syn::Result<&mut Operand> {
        let refusal = |help| refuse(written, "an array cannot hold elements of this type", help);
        while self
            .signature
            .operands
            .iter()
            .any(|other| other.name == name)
        {
            name.push('_');
        }
        let number = |ty: &Ty| match ty {
            Ty::Scalar(ty) => Some(*ty),
            Ty::Param(position) => Some(self.types[*position]),
            _ => None,
        };
        const ELEMENTS: &str =
            "an element is a number, a `bool`, a `Complex`, or a non-empty array `[T; N]` of those";
        let (mut operand, number) = element.as_operand(name, role, number).map_err(|inner| {
            refusal(match inner {
                Ty::Tuple(_) => "use separate parameters or results, or an array `[T; N]`",
                _ if inner.is_adt("Option") && role == Role::Out => {
                    "return a `bool` beside the value"
                }
                _ => ELEMENTS,
            })
        })?;
        if operand.fixed.contains(&0) {
            return Err(refusal(ELEMENTS));
        }
        if operand.complex && !matches!(operand.scalar, Scalar::F32 | Scalar::F64) {
            return Err(refusal(
                "write the number type; `Complex` takes `f32` or `f64`",
            ));
        }
        if let Ty::Param(position) = number {
            operand.full = position + 1 == self.generics.len();
            operand.generic = (!operand.full).then(|| self.generics[*position].0.clone());
        }
        operand.narrow =
            self.has_storage && operand.scalar == Scalar::F32 && !operand.full && !operand.complex;
        self.signature.operands.push(operand);
        Ok(self
            .signature
            .operands
            .last_mut()
            .expect("it was just added"))
    }
}
