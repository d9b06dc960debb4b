//! Iterator chains over rows, small arrays and ranges.

use super::Generator;
use super::expressions::bare;
use super::scope::{Access, Variable};
use super::types::{Dim, Ty, USIZE};
use crate::Scalar;

#[derive(Clone)]
enum Item {
    Value(Ty),
    Shared(Ty),
    Unique(Ty),
    /// A `usize` that may be known to be below a length.
    Index(Option<Dim>),
    Window(Scalar),
    Pair(Box<[Item; 2]>),
}

struct Chain {
    text: String,
    item: Item,
    over_row: bool,
    /// A length that its number of items cannot exceed.
    dim: Option<Dim>,
    /// The variables that it borrows, and what can still be done with each.
    borrows: Vec<(String, Access)>,
}

fn is_sequence(variable: &Variable) -> bool {
    matches!(variable.ty, Ty::Row(..) | Ty::Array(..))
}

impl Generator {
    fn source(&mut self, access: Access) -> Option<Chain> {
        let may_take_row = self.may_loop(true);
        let variable = self
            .choose(access, |v| {
                is_sequence(v) && (may_take_row || v.ty.is_value())
            })
            .filter(|_| self.may_loop(false))?;
        let (name, element) = (&variable.place, variable.ty.parts().remove(0));
        let dim = variable.ty.dim();
        let (text, item) = match (self.rng.u8(..10), element.scalar()) {
            _ if access == Access::Write => (format!("{name}.iter_mut()"), Item::Unique(element)),
            (0 | 1, _) => (format!("(0..{name}.len())"), Item::Index(dim)),
            (2 | 3, _) => (format!("{name}.iter().copied()"), Item::Value(element)),
            (4, _) if dim.is_some() => (
                format!("{name}[{}].iter()", self.bounds(name)),
                Item::Shared(element),
            ),
            (5, Some(scalar)) if dim.is_some() => (
                format!(
                    "{name}.{}({})",
                    self.pick(&["windows", "chunks_exact"]),
                    self.rng.u8(2..4)
                ),
                Item::Window(scalar),
            ),
            (6, _) if dim.is_none() => (format!("{name}.into_iter()"), Item::Value(element)),
            _ => (format!("{name}.iter()"), Item::Shared(element)),
        };
        let left = if access == Access::Write {
            Access::Hidden
        } else {
            Access::Read
        };
        Some(Chain {
            text,
            item,
            over_row: dim.is_some(),
            dim,
            borrows: vec![(variable.name, left)],
        })
    }

    /// A source, and adapters that need an exact length, such as `rev`, `zip` and `enumerate`.
    fn positional(&mut self, access: Access) -> Option<Chain> {
        let mut chain = self.limited(|_| access, |this| this.source(access))?;
        while self.one_in(2) {
            let borrowed = chain.borrows[0].0.clone();
            let hidden = if access == Access::Write {
                &borrowed[..]
            } else {
                ""
            };
            let adapter = self.without(hidden, |this| this.frozen(|this| this.adapter(&mut chain)));
            chain.text += &adapter;
        }
        Some(chain)
    }

    fn adapter(&mut self, chain: &mut Chain) -> String {
        match self.rng.u8(..9) {
            0 => ".rev()".to_owned(),
            1 | 2 => {
                let amount = if self.rng.bool() {
                    self.rng.u8(..4).to_string()
                } else {
                    format!("{} % 40", self.strong(&USIZE))
                };
                format!(".{}({amount})", self.pick(&["skip", "take"]))
            }
            3 => format!(".step_by({})", self.rng.u8(1..4)),
            4 | 5 => {
                chain.item = Item::Pair(Box::new([Item::Index(chain.dim), chain.item.clone()]));
                ".enumerate()".to_owned()
            }
            _ => self.source(Access::Read).map_or_else(String::new, |other| {
                chain.item = Item::Pair(Box::new([chain.item.clone(), other.item]));
                chain.borrows.extend(other.borrows);
                format!(".zip({})", other.text)
            }),
        }
    }

    /// A pattern for an item, whose variables are declared.
    fn bind_item(&mut self, item: &Item) -> String {
        let name = self.name("v");
        match item {
            Item::Value(ty) => _ = self.declare(&name, ty.clone(), false),
            Item::Shared(ty) if self.rng.bool() => return format!("&{}", self.bind(ty.clone())),
            Item::Shared(ty) => self.declare(&name, ty.clone(), false).behind(1),
            Item::Unique(ty) => self.declare(&name, ty.clone(), true).behind(1),
            Item::Index(dim) => self.declare(&name, USIZE, false).below = *dim,
            Item::Window(scalar) => {
                _ = self.declare(&name, Ty::Row(*scalar, 2 + self.names), false)
            }
            Item::Pair(pair) => {
                return format!(
                    "({}, {})",
                    self.bind_item(&pair[0]),
                    self.bind_item(&pair[1])
                );
            }
        }
        name
    }

    /// A closure that takes one item. `before` goes in front of the item's pattern.
    fn of_item(
        &mut self,
        chain: &Chain,
        before: &str,
        body: impl FnOnce(&mut Self) -> String,
    ) -> String {
        self.fuel = self.fuel.max(1);
        self.nested(chain.over_row, |this| {
            this.lambda(|this| {
                (
                    format!("{before}{}", this.bind_item(&chain.item)),
                    body(this),
                )
            })
        })
    }

    fn filter(&mut self, chain: &mut Chain) {
        let test = self.of_item(chain, "&", Self::condition);
        chain.text += &format!(".filter({test})");
    }

    fn map(&mut self, chain: &mut Chain, ty: &Ty, body: impl FnOnce(&mut Self) -> String) {
        let function = self.of_item(chain, "", body);
        chain.text += &format!(".map({function})");
        chain.item = Item::Value(ty.clone());
    }

    /// A chain that ends in a value.
    pub(super) fn consumer(&mut self, ty: &Ty) -> Option<String> {
        let mut chain = self.positional(Access::Read)?;
        if self.one_in(4) {
            self.filter(&mut chain);
        }
        let scalar = ty
            .scalar()
            .filter(|scalar| !scalar.is_half() && !scalar.is_complex() && !self.one_in(5));
        let Some(scalar) = scalar else {
            let first = self.frozen(|this| this.strong(ty));
            let step = self.scoped(|this| {
                let state = this.bind(ty.clone());
                this.of_item(&chain, &format!("{state}, "), |this| this.written(ty))
            });
            return Some(format!("{}.fold({first}, {step})", chain.text));
        };
        let end = match (scalar, self.rng.u8(..6)) {
            (Scalar::Bool, _) => format!(
                "{}({})",
                self.pick(&["any", "all"]),
                self.of_item(&chain, "", Self::condition)
            ),
            (Scalar::Usize, 0) => return self.search(),
            (Scalar::Usize, 1) => format!(
                "position({}).unwrap_or(99)",
                self.of_item(&chain, "", Self::condition)
            ),
            (_, 0) => {
                self.filter(&mut chain);
                return Some(format!("({}.count() as {scalar})", chain.text));
            }
            (_, 1 | 2) => {
                self.map(&mut chain, ty, |this| this.strong(ty));
                let mark = if scalar.is_float() { "§" } else { "" };
                format!(
                    "fold({}, {scalar}::{mark}{})",
                    self.frozen(|this| this.weak(ty)),
                    self.pick(&["min", "max"])
                )
            }
            _ if scalar.is_int() || self.may_reorder => {
                self.reorders |= scalar.is_float();
                self.map(&mut chain, ty, |this| this.strong(ty));
                format!("{}::<{scalar}>()", self.pick(&["sum", "sum", "product"]))
            }
            // Small whole numbers have the same sum in any order.
            _ => {
                self.map(&mut chain, ty, |this| {
                    format!("({} as i8 as {scalar})", this.strong(ty))
                });
                format!("sum::<{scalar}>()")
            }
        };
        Some(format!("{}.{end}", chain.text))
    }

    fn search(&mut self) -> Option<String> {
        let row = self.choose(Access::Read, |variable| matches!(variable.ty, Ty::Row(..)))?;
        let item = Item::Shared(row.ty.parts().remove(0));
        Some(format!(
            "{}.partition_point({})",
            row.name,
            self.lambda(|this| (this.bind_item(&item), this.condition()))
        ))
    }

    /// A `for` over a chain.
    pub(super) fn for_each(&mut self) -> Option<String> {
        let access = self.pick(&[Access::Read, Access::Write]);
        let mut chain = self.on_one_line(|this| this.positional(access))?;
        if access == Access::Read && self.one_in(3) {
            let ty = self.operand_type();
            self.on_one_line(|this| {
                this.constant(|this| {
                    if this.rng.bool() {
                        this.filter(&mut chain)
                    } else {
                        this.map(&mut chain, &ty, |this| this.strong(&ty))
                    }
                })
            });
        }
        let is_independent = access == Access::Write && self.rng.bool();
        let limit = |variable: &Variable| {
            let left = chain
                .borrows
                .iter()
                .filter(|(name, _)| *name == variable.name)
                .map(|(_, left)| *left)
                .min();
            left.unwrap_or(if is_independent {
                Access::Read
            } else {
                Access::Write
            })
        };
        Some(self.limited(limit, |this| {
            this.looping(chain.over_row, None, |this| {
                format!(
                    "for {} in {} {}",
                    this.bind_item(&chain.item),
                    bare(chain.text.clone()),
                    this.body()
                )
            })
        }))
    }
}
