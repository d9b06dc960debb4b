//! Patterns.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Expr, ExprPath, Pat, PatIdent, PatRange, RangeLimits, Token};

use super::place::{Place, Root, Step};
use super::scope::Binding;
use super::val::Val;
use super::{Lowerer, Res, unsupported};
use crate::ir::{Op, Value};
use crate::syntax::last_name;

/// What is matched, and whether a `&mut` was passed on the way to it, so that bindings borrow.
#[derive(Clone)]
struct Subject {
    place: Place,
    borrowed: bool,
}

impl Subject {
    fn part(&self, part: usize) -> Self {
        Self {
            place: self.place.clone().then(Step::Part(part)),
            borrowed: self.borrowed,
        }
    }
}

/// Whether the pattern matches; `None` if it always does.
type Test = Res<Option<Value>>;

impl Lowerer {
    /// Binds the pattern's variables in the current scope.
    pub(super) fn pattern(&mut self, pattern: &Pat, place: Place) -> Test {
        self.matches(
            pattern,
            Subject {
                place,
                borrowed: false,
            },
        )
    }

    fn matches(&mut self, pattern: &Pat, subject: Subject) -> Test {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Ok(None),
            Pat::Paren(inner) => self.matches(&inner.pat, subject),
            Pat::Ident(variable) => self.variable_pattern(variable, subject),
            Pat::Type(typed) => {
                let (value, shape) = (self.read(&subject.place)?, self.shape(&typed.ty)?);
                let value = self.ascribe(value, &shape)?;
                self.pattern(&typed.pat, Place::of(value))
            }
            Pat::Reference(inner) => {
                let place = self.followed(subject.place)?;
                self.pattern(&inner.pat, place)
            }
            Pat::Tuple(tuple) => self.sequence_pattern(&tuple.elems, subject),
            Pat::Slice(array) => self.sequence_pattern(&array.elems, subject),
            Pat::Lit(literal) => self.equals(&Expr::Lit(literal.clone()), &subject),
            Pat::Path(path) => self.path_pattern(path, subject),
            Pat::Range(range) => self.range_pattern(range, &subject),
            Pat::Or(or) => {
                let (mut any, mut tests) = (self.no, Vec::new());
                for case in &or.cases {
                    let before = self.scopes.bindings();
                    let test = self.matches(case, subject.clone())?;
                    if self.scopes.bindings() != before {
                        return unsupported(
                            case,
                            "a variable inside an or-pattern",
                            "write one arm for each case, or `name @ (a | b)`",
                        );
                    }
                    let test = test.unwrap_or_else(|| self.boolean(true));
                    any = self.op(Op::Or, &[any, test]);
                    tests.push(test);
                }
                self.or_cases.push(tests);
                Ok(Some(any))
            }
            Pat::TupleStruct(some) if last_name(&some.path) == "Some" && some.elems.len() == 1 => {
                let (subject, present) = self.option_subject(subject)?;
                let content = self.matches(&some.elems[0], subject.part(0))?;
                Ok(self.both(Some(present), content))
            }
            Pat::Struct(complex) if last_name(&complex.path).starts_with("Complex") => {
                let (subject, _) = self.looked_through(subject)?;
                complex.fields.iter().try_fold(None, |test, field| {
                    let imaginary =
                        matches!(&field.member, syn::Member::Named(name) if name == "im");
                    let part = self.matches(&field.pat, subject.part(imaginary.into()))?;
                    Ok(self.both(test, part))
                })
            }
            _ => unsupported(
                pattern,
                "this pattern",
                "match on numbers, ranges, tuples, arrays or `Option`",
            ),
        }
    }

    fn both(&mut self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        a.zip(b).map(|(a, b)| self.op(Op::And, &[a, b])).or(a).or(b)
    }

    fn looked_through(&mut self, subject: Subject) -> Res<(Subject, Val)> {
        let borrowed = subject.borrowed || matches!(self.read(&subject.place)?, Val::Ref(_));
        let place = self.followed(subject.place)?;
        let value = self.read(&place)?;
        let value = self.plain(value)?;
        let mutable = matches!(place.root, Root::Slot(_) | Root::Element(..));
        let place = if mutable {
            place
        } else {
            Place::of(value.clone())
        };
        Ok((
            Subject {
                place,
                borrowed: borrowed && mutable,
            },
            value,
        ))
    }

    fn option_subject(&mut self, subject: Subject) -> Res<(Subject, Value)> {
        match self.looked_through(subject)? {
            (subject, Val::Option(present, _)) => Ok((subject, present)),
            (_, other) => self.unexpected("an `Option`", &other),
        }
    }

    fn variable_pattern(&mut self, variable: &PatIdent, subject: Subject) -> Test {
        let name = variable.ident.unraw().to_string();
        let bare =
            variable.by_ref.is_none() && variable.mutability.is_none() && variable.subpat.is_none();
        // Only rustc knows whether a name from outside the body is a constant, so its case decides.
        let may_be_constant = bare && self.refutable;
        if may_be_constant
            && self
                .scopes
                .find(&self.env, &variable.ident)
                .map_or(name.starts_with(char::is_uppercase), Binding::is_item)
        {
            let path = ExprPath {
                attrs: Vec::new(),
                qself: None,
                path: variable.ident.clone().into(),
            };
            return self.path_pattern(&path, subject);
        }
        if may_be_constant {
            self.assume_name(super::Assumption::Variable(variable.ident.clone()));
        }
        let by_mut_ref = variable.by_ref.is_some() && variable.mutability.is_some();
        // `mut` and `ref` override the binding mode that a `&mut` on the way implies.
        let by_default = variable.by_ref.is_none() && variable.mutability.is_none();
        let value = if (subject.borrowed && by_default) || by_mut_ref {
            Val::Ref(Rc::new(subject.place.clone()))
        } else {
            let value = self.read(&subject.place)?;
            self.copied(value)?
        };
        if let (Val::Scalar(scalar), false) = (&value, self.in_library()) {
            self.values[scalar.index()]
                .name
                .get_or_insert_with(|| name.as_str().into());
        }
        let binding = if variable.mutability.is_some() && !by_mut_ref {
            let value = self.settle(value)?;
            let slot = self.new_variable(value);
            if !self.in_library() {
                self.slot_names.insert(slot.index, name.as_str().into());
            }
            Binding::Slot(slot)
        } else {
            Binding::Value(value)
        };
        self.scopes.bind(&mut self.env, &variable.ident, binding);
        variable
            .subpat
            .as_ref()
            .map_or(Ok(None), |(_, inner)| self.matches(inner, subject))
    }

    /// As [`Self::pattern`], where it may fail to match, and so may name constants.
    pub(super) fn refutable_pattern(&mut self, pattern: &Pat, place: Place) -> Test {
        let outer = std::mem::replace(&mut self.refutable, true);
        let test = self.pattern(pattern, place);
        self.refutable = outer;
        test
    }

    fn path_pattern(&mut self, path: &ExprPath, subject: Subject) -> Test {
        if last_name(&path.path) == "None" {
            let (_, present) = self.option_subject(subject)?;
            return Ok(Some(self.op(Op::Not, &[present])));
        }
        self.equals(&Expr::Path(path.clone()), &subject)
    }

    fn compare(
        &mut self,
        op: Op,
        subject: &Subject,
        bound: &Expr,
        subject_first: bool,
    ) -> Res<Value> {
        let value = self.read(&subject.place)?;
        let (value, bound) = (self.scalar(value)?, self.number(bound)?);
        self.unify(value, bound)?;
        Ok(self.op(
            op,
            &if subject_first {
                [value, bound]
            } else {
                [bound, value]
            },
        ))
    }

    fn equals(&mut self, constant: &Expr, subject: &Subject) -> Test {
        self.compare(Op::Eq, subject, constant, true).map(Some)
    }

    fn range_pattern(&mut self, range: &PatRange, subject: &Subject) -> Test {
        let upper = if matches!(range.limits, RangeLimits::Closed(_)) {
            Op::Le
        } else {
            Op::Lt
        };
        let above = range
            .start
            .as_ref()
            .map(|start| self.compare(Op::Le, subject, start, false))
            .transpose()?;
        let below = range
            .end
            .as_ref()
            .map(|end| self.compare(upper, subject, end, true))
            .transpose()?;
        Ok(self.both(above, below))
    }

    fn sequence_pattern(
        &mut self,
        patterns: &Punctuated<Pat, Token![,]>,
        subject: Subject,
    ) -> Test {
        let (subject, value) = self.looked_through(subject)?;
        let (Val::Tuple(parts) | Val::Array(parts)) = &value else {
            return self.unexpected("a tuple or a fixed array", &value);
        };
        let is_rest = |pattern: &Pat| match pattern {
            Pat::Ident(PatIdent {
                subpat: Some((_, inner)),
                ..
            }) => matches!(**inner, Pat::Rest(_)),
            other => matches!(other, Pat::Rest(_)),
        };
        let rests = patterns.iter().filter(|pattern| is_rest(pattern)).count();
        let spare = parts
            .len()
            .checked_sub(patterns.len() - rests)
            .filter(|spare| rests == 1 || (*spare, rests) == (0, 0));
        let Some(spare) = spare else {
            return self.error(
                format!("this pattern does not fit {} elements", parts.len()),
                "add or remove some",
            );
        };
        let (mut position, mut test) = (0, None);
        for pattern in patterns {
            let (part, len) = match is_rest(pattern) {
                true if subject.borrowed && !matches!(pattern, Pat::Rest(_)) => {
                    return unsupported(
                        pattern,
                        "a mutable slice of a small array",
                        "loop over the indices",
                    );
                }
                true => (
                    Subject {
                        place: Place::of(Val::array(parts[position..][..spare].to_vec())),
                        borrowed: false,
                    },
                    spare,
                ),
                false => (subject.part(position), 1),
            };
            let matches = self.matches(pattern, part)?;
            test = self.both(test, matches);
            position += len;
        }
        Ok(test)
    }
}
