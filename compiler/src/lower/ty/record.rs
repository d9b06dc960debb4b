//! The layout in memory of a marked type, by the rules of `repr(C)`.

use super::Ty;
use crate::ir::{Record, RecordField, Scalar};
use crate::syntax::module;

/// Where a value's scalars lie.
pub(crate) struct Layout {
    pub(crate) size: usize,
    pub(crate) align: usize,
    /// The offset of each field of a struct.
    pub(crate) offsets: Vec<usize>,
    scalars: Vec<RecordField>,
}

/// Resolves the type of a number.
type Number<'a> = &'a dyn Fn(&Ty) -> Option<Scalar>;

impl Ty {
    /// Whether it is a struct or enum of the user's.
    pub(crate) fn is_marked(&self) -> bool {
        matches!(self, Self::Adt(def, _) if def.origin.is_some())
    }

    /// A marked type as an operand's element. The error says what to change if it cannot be one.
    pub(crate) fn record(&self, number: Number, is_32_bit: bool) -> Result<Record, String> {
        let Self::Adt(def, _) = self else {
            unreachable!("only a struct or an enum is a record")
        };
        let layout = self.layout(number, is_32_bit)?;
        if layout.scalars.is_empty() {
            return Err(format!("{} holds no number; give it a field", def.noun));
        }
        Ok(Record {
            name: def.origin.iter().map(|origin| origin.name()).collect(),
            size: layout.size,
            align: layout.align,
            fields: layout.scalars,
        })
    }

    pub(crate) fn layout(&self, number: Number, is_32_bit: bool) -> Result<Layout, String> {
        let Self::Adt(def, args) = self else {
            return self.builtin_layout(number, is_32_bit);
        };
        let noun = &def.noun;
        let attributes = def
            .origin
            .as_ref()
            .and_then(|origin| module::attributes(origin.item()));
        let (attributes, mut whole) = (attributes.map_or(&[][..], |all| all), Layout::empty());
        let written = module::listed(attributes, "repr");
        let is_open = |word: &&String| {
            *word == "packed" || *word == "Rust" || (*word == "align" && def.is_enum())
        };
        if let Some(word) = written.iter().find(is_open) {
            return Err(format!("{noun} has `repr({word})`; remove that"));
        }
        match (
            def.origin.as_ref().map(|origin| origin.item()),
            def.field_types(args).next(),
        ) {
            (None, _) if !self.is_adt("Complex") && !self.is_adt("PhantomData") => {
                return Err(format!("it holds {noun}, whose layout Rust leaves open"));
            }
            (_, Some(Self::Scalar(tag))) if def.tag_is_discriminant => {
                return Ok(Layout::scalar(tag, def.tags[0], is_32_bit));
            }
            _ if def.is_enum() => {
                return Err(format!(
                    "{noun} has variants with fields; pass a struct with a fieldless enum in it"
                ));
            }
            (Some(syn::Item::Struct(item)), _)
                if item.fields.iter().any(|field| has_reference(&field.ty))
                    || has_reference(&item.generics) =>
            {
                return Err(format!(
                    "{noun} holds a reference; pass that data as a parameter of its own"
                ));
            }
            _ => {}
        }
        for field in def.field_types(args) {
            whole.append(&field.layout(number, is_32_bit)?);
        }
        whole.align = whole.align.max(written_alignment(attributes));
        whole.size = whole.size.next_multiple_of(whole.align);
        Ok(whole)
    }

    fn builtin_layout(&self, number: Number, is_32_bit: bool) -> Result<Layout, String> {
        if let Some((element, len)) = self.as_array() {
            let element = element.layout(number, is_32_bit)?;
            let mut whole = Layout::empty();
            (0..len).for_each(|_| whole.append(&element));
            whole.align = element.align;
            return Ok(whole);
        }
        let what = match (self, number(self)) {
            (_, Some(ty)) => return Ok(Layout::scalar(ty, 0, is_32_bit)),
            (Self::Tuple(_), _) => "a tuple, whose layout Rust leaves open",
            (Self::View(..) | Self::Mut(_), _) => "a reference",
            _ => "a type that is not written out",
        };
        Err(format!(
            "it holds {what}; a struct in an array holds numbers, `bool`s, arrays, fieldless enums and such structs"
        ))
    }
}

/// A [`Ty`] does not show a shared reference.
pub(super) fn has_reference(tokens: impl quote::ToTokens) -> bool {
    crate::syntax::bundle::spelling(tokens.into_token_stream()).contains('&')
}

/// The `N` of `repr(align(N))`, or 1.
fn written_alignment(attributes: &[syn::Attribute]) -> usize {
    let entries = attributes
        .iter()
        .filter(|each| each.path().is_ident("repr"));
    let numbers = entries
        .flat_map(module::arguments)
        .filter_map(|token| match token {
            proc_macro2::TokenTree::Group(number) => {
                syn::parse2::<syn::LitInt>(number.stream()).ok()
            }
            _ => None,
        });
    numbers
        .filter_map(|number| number.base10_parse().ok())
        .max()
        .unwrap_or(1)
}

impl Layout {
    fn empty() -> Self {
        Self {
            size: 0,
            align: 1,
            offsets: Vec::new(),
            scalars: Vec::new(),
        }
    }

    fn scalar(scalar: Scalar, zero: i128, is_32_bit: bool) -> Self {
        let size = match scalar {
            Scalar::Usize | Scalar::Isize if is_32_bit => 4,
            _ => scalar.bits().div_ceil(8) as usize,
        };
        let zero = if zero == 0 { 0 } else { scalar.wrap(zero) };
        Self {
            size,
            align: size,
            offsets: Vec::new(),
            scalars: vec![RecordField {
                offset: 0,
                scalar,
                zero,
            }],
        }
    }

    fn append(&mut self, field: &Self) {
        let start = self.size.next_multiple_of(field.align);
        let moved = |scalar: &RecordField| RecordField {
            offset: start + scalar.offset,
            ..*scalar
        };
        self.scalars.extend(field.scalars.iter().map(moved));
        self.offsets.push(start);
        (self.size, self.align) = (start + field.size, self.align.max(field.align));
    }
}
