//! Writes a random kernel that rustc accepts.
//!
//! An expression is *strong* if it has its type by itself, as a method's receiver must, and *weak*
//! if it may take it from its surroundings. `§` marks a function whose result Rust leaves open: the
//! plain copy of the kernel calls the harness's version of it.

mod borders;
mod calls;
mod effects;
mod expressions;
mod idioms;
mod iterators;
mod kernel;
mod literals;
mod loops;
mod methods;
mod phrases;
mod places;
mod records;
mod scope;
mod selection;
mod statements;
mod templates;
mod types;
mod views;

pub(crate) use kernel::program;
pub(crate) use types::commas;

use crate::{Family, Scalar};
use fastrand::Rng;
use scope::{Target, Variable};
use std::collections::BTreeSet;
use std::rc::Rc;
use types::{Record, Ty};

struct Generator {
    family: Family,
    seed: u64,
    rng: Rng,
    /// The few types that this kernel prefers, so that its values can be combined without casts.
    palette: Vec<Scalar>,
    variables: Vec<Variable>,
    /// The enclosing loops and labelled blocks, which `break` can leave.
    targets: Vec<Target>,
    /// The type that `return` takes here. `None` where it is not allowed.
    returns: Option<Ty>,
    /// The source of the helpers and constants defined so far.
    items: String,
    /// Whether those are in a `#[fused]` module, rather than marked one by one.
    in_module: bool,
    helpers: Vec<calls::Helper>,
    records: Vec<Rc<Record>>,
    /// The headers of the operators' `impl`s, none of which may come twice.
    operators: BTreeSet<String>,
    /// The lines that the kernel's body starts with.
    preamble: String,
    names: usize,
    /// How many more operations the current statement may have.
    fuel: usize,
    /// How many more statements the kernel may have.
    statements: usize,
    /// Whether the text is inside an expression, which stays on one line.
    inline: bool,
    indent: usize,
    loops: usize,
    row_loops: usize,
    /// The deepest nesting of loops over rows.
    degree: usize,
    may_fail: bool,
    /// Whether it may sum floats along a row, where the order changes the result.
    may_reorder: bool,
    reorders: bool,
}

impl Generator {
    fn one_in(&mut self, n: usize) -> bool {
        self.rng.usize(..n) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn pick_any<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| self.pick(items))
    }

    /// Decides at random to leave out a guard, so that the kernel may fail.
    fn dares(&mut self) -> bool {
        self.may_fail && self.one_in(4)
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// A type that passes the test, from the palette if possible.
    fn scalar_where(&mut self, test: impl Fn(Scalar) -> bool) -> Scalar {
        let preferred: Vec<_> = self
            .palette
            .iter()
            .copied()
            .filter(|&scalar| test(scalar))
            .collect();
        if !preferred.is_empty() && !self.one_in(10) {
            return self.pick(&preferred);
        }
        self.pick(&Vec::from_iter(
            kernel::COMMON.into_iter().filter(|&scalar| test(scalar)),
        ))
    }

    fn scalar(&mut self) -> Scalar {
        self.scalar_where(|_| true)
    }

    /// Now and then, an expression of a kind that only this family has.
    fn family_expression(&mut self, ty: &Ty) -> Option<String> {
        let family = self.family;
        match family {
            Family::Arrays if self.one_in(3) => self.gather(ty),
            Family::Arrays if self.one_in(12) => self.phrase(ty),
            Family::Types => match self.rng.u8(..28) {
                0..3 => self.method_call(ty),
                3 | 4 => self.generic_call(ty),
                5..8 => self.of_record(ty),
                8..11 => self.selection(ty),
                11 => self.ordering(ty),
                12 => self.gather(ty),
                13 => self.with_const_parameter(ty),
                14..20 => self.phrase(ty),
                _ => None,
            },
            _ => None,
        }
    }

    /// The same for a statement.
    fn family_statement(&mut self) -> Option<String> {
        let family = self.family;
        match family {
            Family::Arrays if self.one_in(4) => self.scatter(),
            Family::Arrays if self.one_in(3) => self.view_update(),
            Family::Types => match self.rng.u8(..16) {
                0 | 1 => self.mutating_call(),
                2 | 3 => self.sort(),
                4 => self.working_memory(),
                5 | 6 => self.record_loop(),
                _ => None,
            },
            _ => None,
        }
    }

    /// The type of a parameter or a result.
    fn operand_type(&mut self) -> Ty {
        let mut ty = self.scalar().into();
        for odds in [6, 5] {
            if !self.one_in(odds) {
                break;
            }
            ty = Ty::Array(Box::new(ty), self.pick(&[1, 2, 2, 3, 3, 4, 5]));
        }
        ty
    }

    fn value_type(&mut self) -> Ty {
        if let Some(record) = self.some_record(3) {
            return match self.rng.u8(..8) {
                0 => Ty::Option(Box::new(record)),
                1 => Ty::Array(Box::new(record), 2),
                _ => record,
            };
        }
        match self.rng.u8(..30) {
            0..3 => Ty::Tuple(
                (0..self.rng.u8(2..4))
                    .map(|_| self.operand_type())
                    .collect(),
            ),
            3 => Ty::Option(Box::new(self.scalar().into())),
            4 => Ty::Array(
                Box::new(Ty::Tuple(vec![self.scalar().into(), self.scalar().into()])),
                2,
            ),
            5 => Ty::Array(Box::new(self.scalar().into()), self.rng.usize(2..20)),
            _ => self.operand_type(),
        }
    }
}
