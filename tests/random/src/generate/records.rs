//! Structs and enums: their definitions, values and patterns.

use super::Generator;
use super::kernel::Declared;
use super::scope::Access;
use super::types::{Axis, BOOL, Record, Ty, Variant, View, commas};
use crate::operand::Operand;
use crate::{Extent, Role, Scalar};
use std::rc::Rc;

impl Variant {
    /// The variant with this text for each field, as a value, a pattern or a definition.
    fn with(&self, fields: impl IntoIterator<Item = String>, prefix: &str) -> String {
        let fields = self.fields.iter().zip(fields);
        let Some((first, _)) = self.fields.first() else {
            return String::new();
        };
        match first == "0" {
            true => format!(
                "({})",
                commas(fields.map(|(_, text)| format!("{prefix}{text}")))
            ),
            false => format!(
                " {{ {} }}",
                commas(fields.map(|((name, _), text)| format!("{prefix}{name}: {text}")))
            ),
        }
    }
}

impl Record {
    fn path(&self, variant: &Variant) -> String {
        match self.is_enum {
            true => format!("{}::{}", self.name, variant.name),
            false => self.name.clone(),
        }
    }

    /// The arguments of the harness's `record!`, if an operand can hold this type.
    pub(super) fn described(self: &Rc<Self>) -> Option<String> {
        let width = Ty::Record(self.clone()).scalars()?.len();
        let (name, variants) = (&self.name, &self.variants);
        Some(match self.is_enum {
            true => format!(
                "enum {name}, {}",
                commas(variants.iter().map(|it| &it.name))
            ),
            false => format!(
                "struct {name}, {width}, {}",
                commas(variants[0].fields.iter().map(|it| &it.0))
            ),
        })
    }
}

/// Whether the types of all their fields have `Ord`.
fn have_ord(variants: &[Variant]) -> bool {
    fn has_ord(ty: &Ty) -> bool {
        match ty {
            Ty::Record(record) => have_ord(&record.variants),
            Ty::Scalar(scalar) => scalar.is_int() || *ty == BOOL,
            _ => ty.parts().iter().all(has_ord),
        }
    }
    let mut fields = variants.iter().flat_map(|variant| &variant.fields);
    fields.all(|(_, ty)| has_ord(ty))
}

impl Generator {
    /// Defines a fieldless enum, some structs, and an enum with fields.
    pub(super) fn define_records(&mut self) {
        let variants = (0..self.rng.u8(2..5)).map(|at| self.variant(at, 0));
        let variants = variants.collect();
        self.define(true, variants);
        for _ in 0..self.rng.u8(1..4) {
            let count = self.rng.u8(1..5);
            let variant = self.variant(0, count);
            self.define(false, vec![variant]);
        }
        let counts = [self.rng.u8(1..3), 0, self.rng.u8(1..4)];
        let variants = (0..).zip(counts).map(|(at, count)| self.variant(at, count));
        let variants = variants.collect();
        self.define(true, variants);
    }

    fn variant(&mut self, at: u8, count: u8) -> Variant {
        let prefix = self.pick(&["", "m", "m"]);
        let field = |number| {
            let mut ty = match self.pick_any(&self.records.clone()) {
                Some(record) if number > 0 && self.one_in(3) => Ty::Record(record),
                _ => self.scalar_where(|it| !it.is_complex()).into(),
            };
            if self.one_in(6) && ty.scalars().is_some_and(|scalars| scalars.len() < 4) {
                ty = Ty::Array(Box::new(ty), self.rng.usize(2..=4));
            }
            (format!("{prefix}{number}"), ty)
        };
        Variant {
            name: format!("V{at}"),
            fields: (0..count).map(field).collect(),
        }
    }

    fn define(&mut self, is_enum: bool, variants: Vec<Variant>) {
        let name = self.name(&format!("T{}_", self.seed));
        let types = |it: &Variant| Vec::from_iter(it.fields.iter().map(|(_, ty)| ty.to_string()));
        let order = if have_ord(&variants) { ", Eq, Ord" } else { "" };
        let mut derives = format!("Clone, Copy, PartialEq, PartialOrd, Default{order})]");
        let definition = if is_enum {
            let mut written = Vec::from_iter(
                variants
                    .iter()
                    .map(|it| it.name.clone() + &it.with(types(it), "")),
            );
            written[1].insert_str(0, "#[default] ");
            if variants[0].fields.is_empty() && self.rng.bool() {
                derives += self.pick(&["", " #[repr(i16)]", " #[repr(i64)]"]);
                written[0] += self.pick(&[" = 3", " = -5"]);
                written
                    .iter_mut()
                    .skip(2)
                    .take(1)
                    .for_each(|third| *third += " = 100");
            }
            format!("enum {name} {{ {} }}", commas(written))
        } else {
            let fields = variants[0].with(types(&variants[0]), "pub ");
            format!(
                "struct {name}{fields}{}",
                if fields.ends_with(')') { ";" } else { "" }
            )
        };
        let mark = if self.in_module { "" } else { "#[fused]\n" };
        self.items += &format!("{mark}#[derive({derives}\npub {definition}\n\n");
        self.records.push(Rc::new(Record {
            name,
            is_enum,
            variants,
        }));
    }

    /// One of the kernel's structs or enums, now and then.
    pub(super) fn some_record(&mut self, odds: usize) -> Option<Ty> {
        let is_drawn = !self.records.is_empty() && self.one_in(odds);
        is_drawn.then(|| Ty::Record(self.pick(&self.records.clone())))
    }

    /// The operand whose elements have this type.
    pub(super) fn operand_of(&self, name: &str, role: Role, mut element: &Ty) -> Operand {
        let mut fixed = Vec::new();
        while let Ty::Array(inner, length) = element {
            fixed.push(*length);
            element = inner;
        }
        let scalars = element.scalars().expect("an operand can hold it");
        Operand {
            fixed,
            record: matches!(element, Ty::Record(_))
                .then(|| (element.to_string(), scalars.clone())),
            ..Operand::new(name, role, scalars[0])
        }
    }

    /// The parameters that the family `Types` adds. The first is a struct, which brings its module along.
    pub(super) fn record_parameters(&mut self, may_write: bool) -> Vec<Declared> {
        let mut declared = Vec::new();
        for number in 0..self.rng.u8(1..4) {
            let at = self
                .rng
                .usize(usize::from(number == 0)..self.records.len() - 1);
            let (ty, name) = (Ty::Record(self.records[at].clone()), self.name("p"));
            let role = if may_write && self.one_in(3) {
                Role::InOut
            } else {
                Role::In
            };
            let mut operand = self.operand_of(&name, role, &ty);
            let borrow = if role == Role::In { "&" } else { "&mut " };
            let written = match self.rng.u8(..if number == 0 { 1 } else { 4 }) {
                1 => {
                    let extents = self.extents(0);
                    declared.push(self.view_parameter(Role::In, ty, extents, None));
                    continue;
                }
                2 => {
                    let (length, written) = (self.name("len"), format!("{name}: {borrow}[{ty}]"));
                    self.preamble += &format!("\n    let {length} = {name}.len();");
                    let axes = vec![Axis {
                        length,
                        dim: Some(0),
                        times: 1,
                    }];
                    let view = View {
                        element: ty,
                        axes,
                        is_slice: true,
                    };
                    self.declare(&name, Ty::View(Rc::new(view)), role != Role::In)
                        .behind(1);
                    operand.core = vec![Extent::Core(0)];
                    written
                }
                _ if role == Role::InOut => {
                    self.declare(&name, ty.clone(), true).behind(1);
                    format!("{name}: &mut {ty}")
                }
                _ => {
                    operand.by_value = self.one_in(4);
                    self.declare(&name, ty.clone(), false);
                    format!("{name}: {ty}")
                }
            };
            declared.push(Declared { written, operand });
        }
        declared
    }

    /// A loop over a row of structs or enums.
    pub(super) fn record_loop(&mut self) -> Option<String> {
        let row = self.choose(
            Access::Read,
            |it| matches!(&it.ty, Ty::View(view) if view.is_slice),
        )?;
        let (element, writes) = (row.ty.parts().remove(0), row.access == Access::Write);
        let method = if writes { "iter_mut" } else { "iter" };
        self.may_loop(true).then(|| {
            self.without(&row.name, |this| {
                this.looping(true, None, |this| {
                    let item = this.name("v");
                    this.declare(&item, element, writes).behind(1);
                    format!("for {item} in {}.{method}() {}", row.name, this.body())
                })
            })
        })
    }

    /// A value of one variant, with what `field` writes for each of its fields.
    pub(super) fn record_value(
        &mut self,
        record: &Record,
        mut field: impl FnMut(&mut Self, &Ty) -> String,
    ) -> String {
        let variant = self.pick(&record.variants);
        let fields = Vec::from_iter(variant.fields.iter().map(|(_, ty)| field(self, ty)));
        let value = record.path(&variant) + &variant.with(fields, "");
        match variant.fields.is_empty() && !self.in_module {
            // A path alone does not fetch its type.
            true => format!("({{ let t: {} = {value}; t }})", record.name),
            false => format!("({value})"),
        }
    }

    pub(super) fn construct_record(&mut self, record: &Rc<Record>) -> String {
        let name = &record.name;
        match self.rng.u8(..8) {
            0 => format!("{name}::default()"),
            1 | 2 if !record.is_enum && self.fuel > 0 => {
                self.fuel -= 1;
                let (field, ty) = self.pick(&record.variants[0].fields);
                let (value, base) = (self.weak(&ty), self.strong(&Ty::Record(record.clone())));
                format!("({name} {{ {field}: {value}, ..{base} }})")
            }
            3..6 if have_ord(&record.variants) && self.fuel > 0 => {
                self.fuel -= 1;
                let [a, b, c] = [(); 3].map(|()| self.strong(&Ty::Record(record.clone())));
                let bounds = match self.dares() {
                    true => "t, u",
                    false => "t.min(u), t.max(u)",
                };
                format!("({{ let (s, t, u) = ({a}, {b}, {c}); s.clamp({bounds}) }})")
            }
            _ => self.record_value(record, Self::weak),
        }
    }

    /// A pattern of one variant, whose variables are declared.
    pub(super) fn record_pattern(&mut self, record: &Record, is_refutable: bool) -> String {
        let variant = self.pick(&record.variants);
        let path = record.path(&variant);
        if !variant.fields.is_empty() && self.one_in(4) {
            let (field, ty) = self.pick(&variant.fields);
            return format!("{path} {{ {field}: {}, .. }}", self.bind(ty));
        }
        let fields = variant
            .fields
            .iter()
            .map(|(_, ty)| match is_refutable && self.one_in(3) {
                true => self.pattern(ty),
                false => self.bind(ty.clone()),
            });
        let fields = Vec::from_iter(fields);
        path + &variant.with(fields, "")
    }

    /// A comparison, a cast or a `match` of a struct or an enum.
    pub(super) fn of_record(&mut self, ty: &Ty) -> Option<String> {
        let record = self.pick_any(&self.records.clone())?;
        let subject = Ty::Record(record.clone());
        let is_fieldless = record.variants.iter().all(|it| it.fields.is_empty());
        Some(match ty.scalar() {
            _ if *ty == BOOL => self.frozen(|this| {
                let operator = this.pick(&["==", "!=", "<", ">="]);
                format!(
                    "({} {operator} {})",
                    this.strong(&subject),
                    this.strong(&subject)
                )
            }),
            Some(scalar) if is_fieldless && Scalar::is_int(scalar) => {
                format!("({} as {scalar})", self.strong(&subject))
            }
            _ => {
                let value = self.strong(&subject);
                let arm = self.scoped(|this| {
                    let pattern = this.record_pattern(&record, true);
                    format!("{pattern} => {}", this.strong(ty))
                });
                format!("(match {value} {{ {arm}, _ => {} }})", self.strong(ty))
            }
        })
    }
}
