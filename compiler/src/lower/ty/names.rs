//! From the syntax of a type to a [`Ty`].

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::{GenericArgument, GenericParam, Item, Path, PathArguments, Type};

use super::{AdtDef, Ty, check_array_size};
use crate::ir::Scalar;
use crate::syntax::error::refuse;
use crate::syntax::path::{is_capitalised, names};
use crate::syntax::{ItemRef, Kind, Namespace, ParsedFn, limits, module};

/// What the names in types stand for.
#[derive(Clone, Default)]
pub(crate) struct Generics {
    /// Each generic parameter, `Self`, and associated types such as `Self::Output`.
    pub(crate) types: Vec<(String, Ty)>,
    /// The type of each const parameter's value.
    pub(crate) const_types: Vec<(String, Scalar)>,
    /// The marked items in view.
    pub(crate) items: Namespace,
    /// The `const` items of the enclosing blocks, innermost first.
    pub(crate) constants: Vec<Rc<syn::ItemConst>>,
    /// The definitions that are being read, none of which may hold itself.
    pub(super) open: Vec<ItemRef>,
}

impl Generics {
    pub(crate) fn in_namespace(items: Namespace) -> Self {
        Self {
            items,
            ..Self::default()
        }
    }

    /// Those of a kernel or helper on its own, given what the names in its `types(..)` stand for.
    pub(crate) fn of(function: &ParsedFn, types: impl IntoIterator<Item = (String, Ty)>) -> Self {
        let mut generics = Self::in_namespace(function.namespace.clone());
        generics.types.extend(types);
        let params = function.function.sig.generics.const_params();
        for (param, value) in params.zip(&function.instance) {
            generics.bind_const(param, Ty::constant(*value));
        }
        generics
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Ty> {
        let found = self.types.iter().rfind(|(generic, _)| generic == name);
        found.map(|(_, ty)| ty)
    }

    fn bind_const(&mut self, param: &syn::ConstParam, value: Ty) {
        let name = param.ident.unraw().to_string();
        let ty = match Ty::parse(&param.ty, self) {
            Ok(Ty::Scalar(ty)) => ty,
            _ => Scalar::Usize,
        };
        self.const_types.push((name.clone(), ty));
        self.types.push((name, value));
    }

    /// Gives each type and const parameter the type that `argument` has for its position.
    pub(crate) fn declare(
        &mut self,
        params: &syn::Generics,
        mut argument: impl FnMut(usize) -> Ty,
    ) {
        let params = params.params.iter();
        let params = params.filter(|param| !matches!(param, GenericParam::Lifetime(_)));
        for (position, param) in params.enumerate() {
            match param {
                GenericParam::Const(param) => self.bind_const(param, argument(position)),
                GenericParam::Type(param) => {
                    let name = param.ident.unraw().to_string();
                    self.types.push((name, argument(position)));
                }
                GenericParam::Lifetime(_) => {}
            }
        }
    }

    /// The names inside the definition of a type or constant, which these tokens name.
    pub(crate) fn inside(&self, item: &ItemRef, at: impl quote::ToTokens) -> syn::Result<Self> {
        let (name, limit) = (item.name(), limits::INSTANCES);
        if self.open.contains(item) {
            let problem = format!("`{name}` holds itself, which a type in a kernel cannot");
            let help = "keep the values in a row, and link them by their indices";
            return Err(refuse(at, problem, help));
        }
        if self.open.len() >= limit {
            let problem = format!("definitions nest deeper than the limit of {limit}");
            return Err(refuse(at, problem, "flatten some of them"));
        }
        check_cfg(module::attributes(item.item()).map_or(&[], |all| all))?;
        Ok(Self {
            open: [&self.open[..], std::slice::from_ref(item)].concat(),
            ..Self::in_namespace(item.namespace())
        })
    }
}

/// A macro sees what `#[cfg]` will remove, and cannot tell whether it will.
pub(crate) fn check_cfg(attributes: &[syn::Attribute]) -> syn::Result<()> {
    match attributes.iter().find(|each| each.path().is_ident("cfg")) {
        Some(cfg) => Err(refuse(
            cfg,
            "a kernel cannot use what has `#[cfg]`",
            "put it on the whole `#[fused]` module or item",
        )),
        None => Ok(()),
    }
}

impl Ty {
    pub(crate) fn parse(ty: &Type, generics: &Generics) -> syn::Result<Self> {
        let parse = |ty: &Type| Self::parse(ty, generics);
        Ok(match ty {
            Type::Paren(ty) => parse(&ty.elem)?,
            Type::Group(ty) => parse(&ty.elem)?,
            // Every call is inlined, so the value shows what it is.
            Type::Infer(_) | Type::ImplTrait(_) | Type::FnPtr(_) | Type::TraitObject(_) => {
                Self::Infer
            }
            Type::Reference(ty) if ty.mutability.is_some() => Self::Mut(Box::new(parse(&ty.elem)?)),
            Type::Reference(ty) => parse(&ty.elem)?,
            Type::Slice(ty) => Self::View(Box::new(parse(&ty.elem)?), 1),
            Type::Tuple(ty) => Self::Tuple(ty.elems.iter().map(parse).collect::<Result<_, _>>()?),
            Type::Array(array) => {
                let len = generics.length(&array.len)?;
                let ty = Self::Array(Box::new([parse(&array.elem)?, len]));
                check_array_size(ty.scalars(), array).map(|()| ty)?
            }
            Type::Path(named) => {
                let mut spelled = names(&named.path);
                let found = match &named.qself {
                    Some(owner) => {
                        let owner = crate::syntax::generics::simple_name(&owner.ty);
                        let name = spelled.pop().unwrap_or_default();
                        let key = owner.map(|owner| format!("{owner}::{name}"));
                        Some(
                            key.and_then(|key| generics.get(&key).cloned())
                                .unwrap_or(Self::Infer),
                        )
                    }
                    None => Self::named(&named.path, 0, generics)?
                        .map(|ty| ty.with_defaults(&named.path, generics))
                        .transpose()?,
                };
                match found {
                    Some(ty) => ty,
                    // An associated type that no marked `impl` gives.
                    None if generics.get(&spelled[0]).is_some() => Self::Infer,
                    None => return Err(generics.unknown_type(&named.path, 0)),
                }
            }
            _ => {
                let problem = "this type is not available in a kernel";
                return Err(refuse(ty, problem, OTHER_TYPES));
            }
        })
    }

    /// In a written type, the generic arguments that are left out have their defaults.
    fn with_defaults(mut self, path: &Path, generics: &Generics) -> syn::Result<Self> {
        let item = generics.items.item(&names(path), Kind::Type);
        let params = match item.as_ref().map(ItemRef::item) {
            Some(Item::Struct(item)) => &item.generics,
            Some(Item::Enum(item)) => &item.generics,
            _ => return Ok(self),
        };
        let (Self::Adt(_, args), Some(item)) = (&mut self, &item) else {
            return Ok(self);
        };
        let written = path
            .segments
            .last()
            .map(|last| Self::arguments(&last.arguments, generics));
        let all = params
            .params
            .iter()
            .skip(params.lifetimes().count())
            .enumerate();
        for (position, param) in all.skip(written.transpose()?.map_or(0, |args| args.len())) {
            let mut inner = generics.inside(item, path)?;
            inner.declare(params, |at| args[at].clone());
            args[position] = match param {
                GenericParam::Type(syn::TypeParam {
                    default: Some((_, ty)),
                    ..
                }) => Self::parse(ty, &inner)?,
                GenericParam::Const(syn::ConstParam {
                    default: Some((_, value)),
                    ..
                }) => inner.const_argument(value)?,
                _ => Self::Infer,
            };
        }
        Ok(self)
    }

    pub(crate) fn returned(output: &syn::ReturnType, generics: &Generics) -> syn::Result<Self> {
        match output {
            syn::ReturnType::Default => Ok(Self::Tuple(Vec::new())),
            syn::ReturnType::Type(_, ty) => Self::parse(ty, generics),
        }
    }

    /// The types and constants between angle brackets.
    pub(crate) fn arguments(
        written: &PathArguments,
        generics: &Generics,
    ) -> syn::Result<Vec<Self>> {
        let PathArguments::AngleBracketed(written) = written else {
            return Ok(Vec::new());
        };
        let argument = |argument: &GenericArgument| match argument {
            GenericArgument::Const(value) => Some(generics.const_argument(value)),
            // A constant's name reads as a type.
            GenericArgument::Type(Type::Path(named)) if generics.is_constant(&named.path) => {
                Some(generics.const_argument(&syn::parse_quote!(#named)))
            }
            GenericArgument::Type(ty) => Some(Self::parse(ty, generics)),
            _ => None,
        };
        written.args.iter().filter_map(argument).collect()
    }

    /// The type that a path names once its last `dropped` segments are removed, if it names one.
    pub(crate) fn named(
        path: &Path,
        dropped: usize,
        generics: &Generics,
    ) -> syn::Result<Option<Self>> {
        let Some(segment) = path.segments.iter().nth_back(dropped) else {
            return Ok(None);
        };
        let spelled = &names(path)[..path.segments.len() - dropped];
        if let Some(ty) = generics.get(&spelled.join("::")) {
            return Ok(Some(ty.clone()));
        }
        let args = || Self::arguments(&segment.arguments, generics);
        if let Some(item) = generics.items.item(spelled, Kind::Type) {
            return Self::marked(&item, args, generics, segment);
        }
        // A variant may have the name of a built-in type, as in `Direction::Reverse`.
        if matches!(spelled, [.., owner, _] if is_capitalised(owner)) {
            return Ok(None);
        }
        let expanded = generics.items.expanded(path);
        let name = &expanded[expanded.len() - 1 - dropped];
        let complex = |part| Self::Adt(AdtDef::builtin("Complex"), vec![Self::Scalar(part)]);
        if let Some(number) = Scalar::from_name(name) {
            return Ok(Some(Self::Scalar(number)));
        }
        if let Some((rank, is_mutable)) = crate::syntax::spelled::ndarray_view(name) {
            let view = Self::View(Box::new(args()?.pop().unwrap_or(Self::Infer)), rank);
            return Ok(Some(match is_mutable {
                true => Self::Mut(Box::new(view)),
                false => view,
            }));
        }
        Ok(Some(match (name.as_str(), AdtDef::find(name)) {
            ("Full", _) => Self::Scalar(Scalar::F32),
            ("Complex32", _) => complex(Scalar::F32),
            ("Complex64", _) => complex(Scalar::F64),
            (_, Some(def)) => {
                let mut args = args()?;
                args.resize(def.bounds.len(), Self::Infer);
                def.check_bounds(&args, segment)?;
                Self::Adt(def, args)
            }
            _ => return Ok(None),
        }))
    }

    /// A marked struct, enum or alias with these generic arguments. `None` for a trait.
    pub(crate) fn marked(
        item: &ItemRef,
        args: impl FnOnce() -> syn::Result<Vec<Self>>,
        outer: &Generics,
        at: &dyn quote::ToTokens,
    ) -> syn::Result<Option<Self>> {
        let params = match item.item() {
            Item::Struct(item) => &item.generics,
            Item::Enum(item) => &item.generics,
            Item::Type(item) => &item.generics,
            _ => return Ok(None),
        };
        let (mut inner, mut args) = (outer.inside(item, at)?, args()?);

        args.resize(
            crate::syntax::generics::parameter_names(params).len(),
            Self::Infer,
        );
        let Item::Type(alias) = item.item() else {
            let ty = Self::Adt(Rc::new(AdtDef::marked(item, inner)?), args);
            return check_array_size(ty.scalars(), at).map(|()| Some(ty));
        };
        inner.declare(params, |position| args[position].clone());
        // Lowering reads `&T` as `T`, which must not pass for the type of a field in memory.
        match Self::parse(&alias.ty, &inner)? {
            ty @ (Self::View(..) | Self::Mut(_)) => Ok(Some(ty)),
            _ if super::record::has_reference(&alias.ty) => Err(refuse(
                at,
                "an alias cannot hide a reference from a kernel",
                "write the `&` where the alias is used",
            )),
            ty => Ok(Some(ty)),
        }
    }
}

impl Generics {
    /// The refusal of a path that names no type, once its last `dropped` segments are removed.
    pub(crate) fn unknown_type(&self, path: &Path, dropped: usize) -> syn::Error {
        let segment = &path.segments[path.segments.len() - 1 - dropped];
        let name = segment.ident.unraw().to_string();
        let at: &dyn quote::ToTokens = if dropped == 0 { path } else { &segment.ident };
        if self.items.module().is_none() || crate::syntax::path::is_unavailable(&name) {
            return unavailable(at, name);
        }
        let help = format!("mark `{name}` with `#[fused]`, and import it with `#[fused] use`");
        refuse(
            at,
            format!("kernels cannot see `{name}` from this module"),
            &help,
        )
    }
}

const OTHER_TYPES: &str = "a kernel works with numbers, `bool`, `Complex`, tuples, fixed arrays, rows, and types that are marked `#[fused]`";

/// The refusal of the type with this name.
pub(crate) fn unavailable(at: impl quote::ToTokens, name: impl ToString) -> syn::Error {
    let name = name.to_string();
    let help = match name.as_str() {
        "Vec" | "Box" | "VecDeque" => {
            "take a row as `&[T]`; for working memory, use `vec![value; len]` or an array such as `[f32; 8]`"
        }
        "i128" | "u128" => "use `i64` or `u64`",
        "char" => "use `u8` or `u32`",
        "Result" | "Ok" | "Err" => "use `Option`, or an enum of your own that is marked `#[fused]`",
        _ => OTHER_TYPES,
    };
    refuse(at, format!("`{name}` is not available in a kernel"), help)
}

/// The types between angle brackets, as they are written.
pub(crate) fn type_arguments(arguments: &PathArguments) -> impl Iterator<Item = &Type> {
    let written = match arguments {
        PathArguments::AngleBracketed(written) => Some(&written.args),
        _ => None,
    };
    written.into_iter().flatten().filter_map(|arg| match arg {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}
