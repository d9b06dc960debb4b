//! A kernel's operands, read from the types of its parameters and result.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Pat, PatType};

use super::dims::DimReader;
use super::{Generics, Ty};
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
        generics: Generics::of(kernel, names.zip((0..).map(Ty::Param))),
        types: [types, &[Scalar::F32]].concat(),
        has_storage: !options.storage.is_empty(),
        signature: Signature::default(),
        dims: DimReader::default(),
    };
    let params = params(header).enumerate();
    let errors =
        Vec::from_iter(params.filter_map(|(position, param)| reader.param(position, param).err()));
    gather(
        errors
            .into_iter()
            .chain(reader.results(&header.output).err()),
    )?;

    reader.dims.check_names(&reader.signature)?;
    if let Some(helper) = &options.combine {
        super::combine::check(helper, &reader.signature)?;
    }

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

/// Whether a parameter's type is written as one of ndarray's views. At rank 1, only that tells it from a slice.
fn is_ndarray_view(ty: &syn::Type) -> bool {
    match ty {
        syn::Type::Paren(inner) => is_ndarray_view(&inner.elem),
        syn::Type::Group(inner) => is_ndarray_view(&inner.elem),
        syn::Type::Reference(inner) => is_ndarray_view(&inner.elem),
        syn::Type::Path(named) => named.path.segments.last().is_some_and(|last| {
            let mut args = super::ty::type_arguments(&last.arguments);
            super::view::ndarray_view(&last.ident.to_string()).is_some()
                || (last.ident == "Option" && args.any(is_ndarray_view))
        }),
        _ => false,
    }
}

struct Reader {
    /// Each name stands for a `Ty::Param`, whose type is at that position in `types`.
    generics: Generics,
    types: Vec<Scalar>,
    has_storage: bool,
    signature: Signature,
    dims: DimReader,
}

impl Reader {
    fn param(&mut self, position: usize, param: &PatType) -> syn::Result<()> {
        let whole_type = Ty::parse(&param.ty, &self.generics)?;
        let mut ty = &whole_type;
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
        let is_whole = attribute("dim").is_none() && (rank > 1 || is_ndarray_view(&param.ty));
        let role = match (attribute("out"), mutable) {
            (Some(out), true) if is_whole => {
                return Err(refuse(
                    out,
                    "an `#[out]` view needs core dimensions",
                    "name them with `#[dim(..)]`, or remove `#[out]` for an output that every element shares",
                ));
            }
            (None, true) if is_whole => Role::Shared(None),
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
        let name = match &*param.pat {
            Pat::Ident(variable) => variable.ident.unraw().to_string(),
            _ if attribute("index").is_some() => "index".to_owned(),
            _ => format!("argument_{position}"),
        };
        let core = if is_whole {
            let dims = &mut self.signature.dims;
            let first = dims.len();
            dims.extend((0..rank).map(|axis| Dim::named(format!("{name}.{axis}"))));
            Vec::from_iter(first..dims.len())
        } else {
            (self.dims).core(&mut self.signature, attribute("dim"), rank)?
        };
        if let Some(index) = attribute("index") {
            index.meta.require_path_only()?;
            return self.index(name, &whole_type, param);
        }
        if rank > 0 && !is_whole {
            self.signature.kind = KernelKind::Rows;
        }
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
        let operand = self.add_operand(name, role, ty, &param.ty)?;
        operand.addressing = match is_whole {
            true => Addressing::Whole,
            false => Addressing::of_rank(rank),
        };
        operand.in_place = is_whole;
        (operand.core, operand.optional) = (core, optional);
        Ok(())
    }

    /// `#[index] i: usize` or `#[index] [y, x]: [usize; 2]`.
    fn index(&mut self, name: String, ty: &Ty, param: &PatType) -> syn::Result<()> {
        let (coordinate, rank) = ty.as_array().unwrap_or((ty, 1));
        if *coordinate != Ty::Scalar(Scalar::Usize)
            || rank == 0
            || matches!(*param.ty, syn::Type::Reference(_))
        {
            return Err(refuse(
                &param.ty,
                "an index is a `usize`, or an array of them",
                "write `#[index] i: usize` or `#[index] [y, x]: [usize; 2]`, and convert with `as`",
            ));
        }
        if self.signature.operands.iter().any(Operand::is_index) {
            return Err(refuse(
                &param.pat,
                "a kernel takes one index",
                "take all the coordinates at once: `#[index] [y, x]: [usize; 2]`",
            ));
        }
        self.add_operand(name, Role::In, ty, &param.ty)?.addressing = Addressing::Index;
        Ok(())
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
            operand.full = position + 1 == self.types.len();
            operand.generic = (!operand.full).then(|| self.generics.types[*position].0.clone());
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
