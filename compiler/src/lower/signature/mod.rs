//! A kernel's operands, read from the types of its parameters and result.

mod dims;
mod element;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Pat, PatType};

use self::dims::DimReader;
use super::{Generics, Ty};
use crate::ir::{Addressing, Dim, KernelKind, Operand, Record, Role, Scalar, Signature};
use crate::syntax::error::{gather, refuse};
use crate::syntax::limits::OPERANDS;
use crate::syntax::spelled::{self, Sequence, Spelled};
use crate::syntax::{ParsedFn, params};

/// The signature of a kernel, for one choice of its `types(..)`.
pub(crate) fn signature(kernel: &ParsedFn, types: &[Scalar]) -> syn::Result<Signature> {
    let (header, options) = (&kernel.function.sig, &kernel.options);
    let reader = Reader::read(kernel, types)?;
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
        Some(option) if has(|operand| operand.role == Role::Out && operand.record.is_some()) => {
            return Err(refuse(
                option,
                "`reduce` cannot reduce a struct or an enum",
                "return its numbers as a tuple or an array, or name your own operation with `combine = helper`",
            ));
        }
        _ => return Ok(reader.signature),
    };
    Err(refuse(&header.ident, problem, help))
}

/// Each record that the kernel's operands hold, and its type.
pub(super) fn record_types(kernel: &ParsedFn, types: &[Scalar]) -> syn::Result<Vec<(Record, Ty)>> {
    let reader = Reader::read(kernel, types)?;
    let chosen = Vec::from_iter(reader.types.iter().copied().map(Ty::Scalar));
    let records = reader.records.into_iter();
    Ok(records
        .map(|(record, ty)| (record, ty.substitute(&chosen)))
        .collect())
}

/// How many values a function returns, if it returns a tuple or nothing.
pub(crate) fn returned_tuple_len(function: &ParsedFn) -> Option<usize> {
    match Ty::returned(&function.function.sig.output, &generics(function)) {
        Ok(Ty::Tuple(fields)) => Some(fields.len()),
        _ => None,
    }
}

/// `Full` is read as one more generic name, which tells it from `f32`.
fn generics(function: &ParsedFn) -> Generics {
    let names = function
        .options
        .generic_names()
        .into_iter()
        .chain(["Full".into()]);
    Generics::of(function, names.zip((0..).map(Ty::Param)))
}

/// The kernel's calls are declared from the spelling of its types.
fn hidden_by_alias(written: &syn::Type) -> syn::Error {
    refuse(
        written,
        "an alias cannot stand for this type in a kernel's signature",
        "write the row, view, `Option` or tuple out; its element may be an alias",
    )
}

struct Reader {
    /// Each name stands for a `Ty::Param`, whose type is at that position in `types`.
    generics: Generics,
    types: Vec<Scalar>,
    has_storage: bool,
    is_32_bit: bool,
    signature: Signature,
    dims: DimReader,
    /// Each marked type that an operand holds, and its layout.
    records: Vec<(Record, Ty)>,
}

impl Reader {
    fn read(kernel: &ParsedFn, types: &[Scalar]) -> syn::Result<Self> {
        let mut reader = Self {
            generics: generics(kernel),
            types: [types, &[Scalar::F32]].concat(),
            has_storage: !kernel.options.storage.is_empty(),
            is_32_bit: kernel.is_32_bit,
            signature: Signature::default(),
            dims: DimReader::new(kernel),
            records: Vec::new(),
        };
        let header = &kernel.function.sig;
        let params = params(header).enumerate();
        let mut errors = Vec::from_iter(
            params.filter_map(|(position, param)| reader.param(position, param).err()),
        );
        errors.extend(reader.results(&header.output).err());
        gather(errors).map(|()| reader)
    }

    fn param(&mut self, position: usize, param: &PatType) -> syn::Result<()> {
        let whole_type = Ty::parse(&param.ty, &self.generics)?;
        let mut ty = &whole_type;
        let (optional, mut mutable, mut rank) = (ty.is_adt("Option"), false, 0);
        if optional {
            ty = &ty.args()[0];
        }
        while let Ty::Mut(inner) = ty {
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
        let spelled = Spelled::of(&param.ty);
        // At rank 1, only the spelling tells a whole array from a row.
        let is_whole = match (attribute("dim"), rank, spelled.sequence) {
            (None, 1, None) => return Err(hidden_by_alias(&param.ty)),
            (None, 1, Some(sequence)) => sequence == Sequence::View,
            (dim, ..) => dim.is_none() && rank > 1,
        };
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
        let is_spelled_out = spelled.is_optional == optional
            && spelled.sequence.is_some() == (rank > 0)
            && (spelled.reference.is_some() || rank > 0 || !mutable);
        if operand.record.is_some() && !is_spelled_out {
            return Err(hidden_by_alias(&param.ty));
        }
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
            || Spelled::of(&param.ty).reference.is_some()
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
        let spelled = spelled::results(output);
        for (position, field) in ty.fields().iter().enumerate() {
            self.signature.returns_tuple = matches!(ty, Ty::Tuple(_));
            let suffix = self.signature.returns_tuple.then(|| format!("_{position}"));
            let operand = self.add_operand(
                format!("result{}", suffix.unwrap_or_default()),
                Role::Out,
                field,
                written,
            )?;
            if operand.record.is_some() && spelled.len() != ty.fields().len() {
                return Err(hidden_by_alias(written));
            }
        }
        Ok(())
    }
}
