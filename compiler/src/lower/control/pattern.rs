//! Patterns. Matching one binds its variables, and computes whether it matches.

use std::collections::BTreeSet;

use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Member, Pat, PatIdent, Path, Token};

use crate::ir::{Op, Value};
use crate::lower::{Assumption, Binding, FALSE, Lowerer, Place, Res, Root, Step, SymValue};

const PATTERNS: &str = "match on numbers, ranges, tuples, arrays, structs or enums";

/// What a pattern is matched against.
#[derive(Clone)]
struct Subject {
    place: Place,
    /// Whether a `&mut` was passed on the way to it, so that variables borrow by default.
    borrowed: bool,
    /// Whether the pattern may fail to match, and so may name constants.
    refutable: bool,
}

impl Subject {
    fn at(&self, place: Place, borrowed: bool) -> Self {
        Self {
            place,
            borrowed,
            ..*self
        }
    }

    fn part(&self, part: usize) -> Self {
        self.at(self.place.clone().then(Step::Part(part)), self.borrowed)
    }
}

/// Whether the pattern matches; `None` if it always does.
pub(super) type Test = Res<Option<Value>>;

/// Whether it is `..` or `name @ ..`.
pub(super) fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(named) => {
            (named.subpat.iter()).any(|(_, inner)| matches!(**inner, Pat::Rest(_)))
        }
        other => matches!(other, Pat::Rest(_)),
    }
}

impl Lowerer {
    /// Binds the pattern's variables in the current scope.
    pub(crate) fn pattern(&mut self, pattern: &Pat, place: Place, refutable: bool) -> Test {
        let borrowed = false;
        self.matches(
            pattern,
            Subject {
                place,
                borrowed,
                refutable,
            },
        )
    }

    /// Binds a pattern that always matches.
    pub(crate) fn bind(&mut self, pattern: &Pat, value: SymValue) -> Res<()> {
        self.pattern(pattern, Place::of(value), false).map(drop)
    }

    fn matches(&mut self, pattern: &Pat, subject: Subject) -> Test {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Ok(None),
            Pat::Paren(inner) => self.matches(&inner.pat, subject),
            Pat::Ident(variable) => self.variable_pattern(variable, subject),
            Pat::Type(typed) => {
                let value = self.read(&subject.place)?;
                let value = self.ascribe(value, &self.ty(&typed.ty)?)?;
                self.pattern(&typed.pat, Place::of(value), subject.refutable)
            }
            Pat::Reference(inner) => {
                let (place, _) = self.autoderef(subject.place)?;
                self.pattern(&inner.pat, place, subject.refutable)
            }
            Pat::Tuple(tuple) => self.sequence_pattern(&tuple.elems, subject),
            Pat::Slice(array) => self.sequence_pattern(&array.elems, subject),
            Pat::Lit(literal) => self.equals(&Expr::Lit(literal.clone()), &subject),
            Pat::Path(path) => self.path_pattern(path, subject),
            Pat::Range(range) => {
                let value = self.read(&subject.place)?;
                let range = self.range_expr(range)?;
                self.range_contains(range, value).map(Some)
            }
            Pat::Or(or) => self.or_pattern(or, &subject),
            Pat::TupleStruct(variant) => {
                let fields = (0..).map(Member::from).zip(&variant.elems);
                self.variant_pattern(&variant.path, fields.collect(), subject)
            }
            Pat::Struct(variant) => {
                let fields = variant
                    .fields
                    .iter()
                    .map(|field| (field.member.clone(), &*field.pat));
                self.variant_pattern(&variant.path, fields.collect(), subject)
            }
            _ => self.unsupported(pattern, "this pattern", PATTERNS),
        }
    }

    pub(super) fn both(&mut self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        a.zip(b).map(|(a, b)| self.op(Op::And, &[a, b])).or(a).or(b)
    }

    fn or_pattern(&mut self, or: &syn::PatOr, subject: &Subject) -> Test {
        if let Some(test) = self.variants_pattern(or, subject)? {
            return Ok(Some(test));
        }
        let (bindings, mut tests) = (self.scopes.bindings, Vec::new());
        for case in &or.cases {
            let test = self.matches(case, subject.clone())?;
            if self.scopes.bindings != bindings {
                let help = "write one arm for each case, or `name @ (a | b)`";
                return self.unsupported(case, "a variable inside an or-pattern", help);
            }
            tests.push(test.unwrap_or_else(|| self.boolean(true)));
        }
        let any = tests
            .iter()
            .fold(FALSE, |any, test| self.op(Op::Or, &[any, *test]));
        self.or_cases.push(tests);
        Ok(Some(any))
    }

    /// An or-pattern that binds variables, if each case is for another variant, so that at most one matches.
    fn variants_pattern(&mut self, or: &syn::PatOr, subject: &Subject) -> Test {
        let variant = |case: &Pat| match case {
            Pat::Struct(syn::PatStruct { path, .. })
            | Pat::TupleStruct(syn::PatTupleStruct { path, .. }) => {
                Some(crate::syntax::last_name(path))
            }
            _ => None,
        };
        let variants: Option<BTreeSet<_>> = or.cases.iter().map(variant).collect();
        if variants.is_none_or(|distinct| distinct.len() < or.cases.len()) {
            return Ok(None);
        }
        let (mut any, mut chosen) = (FALSE, Vec::<(Ident, SymValue, bool)>::new());
        for case in &or.cases {
            let (test, bound) = self.scoped(|this| {
                let test = this.matches(case, subject.clone());
                test.map(|test| (test, this.scopes.variables(&this.env)))
            })?;
            let test = test.unwrap_or_else(|| self.boolean(true));
            any = self.op(Op::Or, &[any, test]);
            for (name, binding) in bound {
                let value = self.peek(&binding).cloned().unwrap_or_default();
                match chosen.iter_mut().find(|(known, ..)| *known == name) {
                    Some(_) if matches!(value, SymValue::Ref(_)) => {
                        return self.unsupported(
                            case,
                            "a `&mut` inside an or-pattern",
                            "write one arm for each case",
                        );
                    }
                    Some((_, earlier, _)) => *earlier = self.select(test, &value, earlier)?,
                    None => chosen.push((name, value, matches!(binding, Binding::Slot(_)))),
                }
            }
        }
        for (name, value, is_mutable) in chosen {
            let binding = if is_mutable {
                Binding::Slot(self.slots.add(value))
            } else {
                Binding::Value(value)
            };
            self.scopes.bind(&mut self.env, &name, binding);
        }
        Ok(Some(any))
    }

    /// Looks through references, as a pattern for an aggregate does. Gives the aggregate too.
    fn dereferenced(&mut self, subject: Subject) -> Res<(Subject, SymValue)> {
        let borrowed = subject.borrowed || self.pointee(&subject.place).is_some();
        let (place, value) = self.autoderef(subject.place.clone())?;
        let value = self.deref_value(value)?;
        Ok(match place.root {
            Root::Value(_) => (subject.at(Place::of(value.clone()), false), value),
            _ => (subject.at(place, borrowed), value),
        })
    }

    fn variant_pattern(
        &mut self,
        path: &Path,
        fields: Vec<(Member, &Pat)>,
        subject: Subject,
    ) -> Test {
        let (subject, value) = self.dereferenced(subject)?;
        let SymValue::Adt(def, parts) = &value else {
            return self.unexpected("a struct or an enum", &value);
        };
        let Some(variant) = def.variant(&crate::syntax::last_name(path)) else {
            return self.unsupported(path, "this pattern", PATTERNS);
        };
        let mut test = def
            .is_enum()
            .then(|| self.is_variant(def, parts[0].scalars()[0], variant));
        // In a tuple's pattern, `..` stands for the fields that the others leave.
        let (mut skipped, count) = (0, fields.len());
        for (mut member, pattern) in fields {
            match (&mut member, pattern) {
                (Member::Unnamed(_), Pat::Rest(_)) => {
                    skipped = def.fields_of(variant).len() as u32;
                    skipped = skipped.wrapping_sub(count as u32);
                    continue;
                }
                (Member::Unnamed(at), _) => at.index = at.index.wrapping_add(skipped),
                _ => {}
            }
            let Some(part) = def.field(variant, &member) else {
                return self.unsupported(pattern, "this pattern", PATTERNS);
            };
            let matches = self.matches(pattern, subject.part(part))?;
            test = self.both(test, matches);
        }
        Ok(test)
    }

    fn variable_pattern(&mut self, variable: &PatIdent, subject: Subject) -> Test {
        let PatIdent {
            by_ref,
            mutability,
            ident,
            subpat,
            ..
        } = variable;
        let (name, is_bare) = (
            ident.unraw().to_string(),
            by_ref.is_none() && mutability.is_none(),
        );
        if is_bare && subpat.is_none() && subject.refutable {
            // Only rustc knows whether a name from outside the body is a constant, so its case decides.
            let binding = self.scopes.find(&self.env, ident);
            if binding.map_or(name.starts_with(char::is_uppercase), Binding::is_item) {
                return self.path_pattern(&syn::parse_quote!(#ident), subject);
            }
            self.assume_name(Assumption::Variable(ident.clone()));
        }
        // `mut` and `ref` override the binding mode that a `&mut` on the way implies.
        let by_mut_ref = by_ref.is_some() && mutability.is_some();
        let value = match by_mut_ref || (subject.borrowed && is_bare) {
            true => subject.place.clone().borrow(),
            false => self
                .read(&subject.place)
                .and_then(|value| self.copied(value))?,
        };
        let name = (!self.in_library()).then(|| name.into());
        if let SymValue::Scalar(scalar) = value {
            let known = &mut self.values[scalar.index()].name;
            *known = known.take().or(name.clone());
        }
        let binding = if mutability.is_some() && !by_mut_ref {
            let value = self.materialize(value)?;
            let slot = self.slots.add(value);
            self.slots.owners[slot.index].1 = name;
            Binding::Slot(slot)
        } else {
            Binding::Value(value)
        };
        self.scopes.bind(&mut self.env, ident, binding);
        subpat
            .as_ref()
            .map_or(Ok(None), |(_, inner)| self.matches(inner, subject))
    }

    fn path_pattern(&mut self, path: &syn::ExprPath, subject: Subject) -> Test {
        match self.variant_at(&path.path)? {
            Some(_) => self.variant_pattern(&path.path, Vec::new(), subject),
            // A variant that is imported, or whose enum came with another item, is known by its name.
            None => match self.dereferenced(subject.clone())? {
                (_, SymValue::Adt(def, _))
                    if def.is_enum()
                        && def.variant(&crate::syntax::last_name(&path.path)).is_some() =>
                {
                    self.variant_pattern(&path.path, Vec::new(), subject)
                }
                _ => self.equals(&Expr::Path(path.clone()), &subject),
            },
        }
    }

    fn equals(&mut self, constant: &Expr, subject: &Subject) -> Test {
        let (value, constant) = (self.read(&subject.place)?, self.expr(constant)?);
        self.equal(value, constant).map(Some)
    }

    fn sequence_pattern(
        &mut self,
        patterns: &Punctuated<Pat, Token![,]>,
        subject: Subject,
    ) -> Test {
        let (subject, value) = self.dereferenced(subject)?;
        let parts = match &value {
            SymValue::Tuple(parts) | SymValue::Array(parts) => parts,
            SymValue::View(row) if row.rank() == 1 => return self.row_pattern(patterns, row),
            _ => return self.unexpected("a tuple, an array or a row", &value),
        };
        let rests = patterns.iter().filter(|pattern| is_rest(pattern)).count();
        let spare = parts.len().checked_sub(patterns.len() - rests);
        let Some(spare) = spare.filter(|spare| rests == 1 || (*spare, rests) == (0, 0)) else {
            let problem = format!("this pattern does not fit {} elements", parts.len());
            return self.error(problem, "add or remove some");
        };
        let (mut position, mut test) = (0, None);
        for pattern in patterns {
            let (step, len) = match (is_rest(pattern), position, spare) {
                (true, start, len) => (Step::Slice { start, len }, len),
                (false, ..) => (Step::Part(position), 1),
            };
            let part = subject.at(subject.place.clone().then(step), subject.borrowed);
            let matches = self.matches(pattern, part)?;
            test = self.both(test, matches);
            position += len;
        }
        Ok(test)
    }
}
