//! Methods, operators, traits and generic functions.

use super::Generator;
use super::expressions::{bare, converted};
use super::scope::Access;
use super::types::Ty;
use crate::Scalar;

/// Generic functions, in which the kernel's seed replaces `$`.
const CHOOSE: &str =
    "fn choose$<T: Copy>(test: bool, pair: [T; 2]) -> T { if test { pair[0] } else { pair[1] } }";
const TWICE: &str = "fn twice$<T>(f: impl Fn(T) -> T, x: T) -> T { f(f(x)) }";
const LEAST: &str =
    "fn least$<T>(a: T, b: T) -> T where T: PartialOrd { if b < a { b } else { a } }";
const TOTAL: &str = "fn total$<T: Copy + std::ops::Add<Output = T>, const N: usize>(terms: [T; N]) -> T \
    { let mut sum = terms[0]; for i in 1..N { sum = sum + terms[i]; } sum }";
/// This one needs a module.
const PAIR: &str = "struct Pair$<A, B> { pub first: A, pub second: B }
impl<A, B> Pair$<A, B> {
    pub fn new(first: A, second: B) -> Self { Self { first, second } }
    pub fn swap(self) -> Pair$<B, A> { Pair$::new(self.second, self.first) }
    pub fn map<C, F: Fn(A) -> C>(self, f: F) -> Pair$<C, B> { Pair$ { first: f(self.first), second: self.second } }
}";

impl Generator {
    /// What goes before `fn`, for a helper with these options.
    pub(super) fn helper_mark(&self, options: &str) -> String {
        match self.in_module {
            true => "pub ".to_owned(),
            false => format!("#[fused_fn{options}]\n"),
        }
    }

    fn define_once(&mut self, item: &str) {
        let item = item.replace('$', &self.seed.to_string());
        if !self.items.contains(&item) {
            self.items += &format!("{}{item}\n\n", self.helper_mark(""));
        }
    }

    pub(super) fn generic_call(&mut self, ty: &Ty) -> Option<String> {
        let seed = self.seed;
        let of_one = |this: &mut Self, from: &Ty| {
            this.lambda(|this| {
                (
                    format!("{}: {from}", this.bind(from.clone())),
                    this.strong(ty),
                )
            })
        };
        let (item, call) = match self.rng.u8(..5) {
            0 => {
                let (test, a, b) = (self.condition(), self.strong(ty), self.weak(ty));
                (CHOOSE, format!("choose{seed}({test}, [{a}, {b}])"))
            }
            1 => {
                let (f, x) = (of_one(self, ty), self.frozen(|this| this.strong(ty)));
                (TWICE, format!("twice{seed}({f}, {x})"))
            }
            2 if matches!(ty, Ty::Record(_)) || ty.scalar().is_some_and(Scalar::is_number) => {
                let (a, b) = (self.strong(ty), self.weak(ty));
                (LEAST, format!("least{seed}::<{ty}>({a}, {b})"))
            }
            3 if ty.scalar().is_some_and(Scalar::is_number) => {
                let terms = Ty::Array(Box::new(ty.clone()), self.rng.usize(1..5));
                (TOTAL, format!("total{seed}({})", self.strong(&terms)))
            }
            _ if self.in_module => {
                let (first, second) = (self.value_type(), self.value_type());
                let (a, b) = (self.strong(&first), self.strong(&second));
                let f = of_one(self, &second);
                (
                    PAIR,
                    format!("Pair{seed}::new({a}, {b}).swap().map({f}).first"),
                )
            }
            _ => return None,
        };
        self.define_once(item);
        Some(call)
    }

    /// Defines a method, an operator or an associated constant, and uses it.
    pub(super) fn method_call(&mut self, ty: &Ty) -> Option<String> {
        let owner = self
            .some_record(1)
            .filter(|_| self.in_module && self.statements > 0)?;
        let (name, form) = (self.name("method"), self.rng.u8(..7));
        if form == 0 {
            let (name, value) = (name.to_uppercase(), self.literal(ty, false));
            self.items += &format!("impl {owner} {{ pub const {name}: {ty} = {value}; }}\n\n");
            return Some(format!("{owner}::{name}"));
        }
        let other = self.value_type();
        let (operator, bound, method) = self.pick(&[
            ("+", "Add", "add"),
            ("*", "Mul", "mul"),
            ("%", "Rem", "rem"),
        ]);
        let header = format!("impl std::ops::{bound}<{other}> for {owner} ");
        let is_operator = form < 3;
        if is_operator && !self.operators.insert(header.clone()) {
            return None;
        }
        let receiver = if is_operator || self.rng.bool() {
            "self"
        } else {
            "&self"
        };
        let function = self.function(Some((receiver, &owner)), std::slice::from_ref(&other), ty);
        let [this, argument] = self.frozen(|this| [this.strong(&owner), this.strong(&other)]);
        let (item, call) = match form {
            1 | 2 => (
                format!("{header}{{ type Output = {ty}; fn {method}{function} }}"),
                format!("({this} {operator} {argument})"),
            ),
            3 => {
                let (bound, seed) = (self.name("Trait"), self.seed);
                let parameters = format!("({receiver}, t: {other}) -> {ty}");
                let item = format!(
                    "pub trait {bound}: Copy {{ fn {name}{parameters}; fn by_{name}{parameters} {{ self.{name}(t) }} }}\n\
                     impl {bound} for {owner} {{ fn {name}{function} }}\n\
                     pub fn {name}_{seed}<T: {bound}>(this: &T, t: {other}) -> {ty} {{ this.by_{name}(t) }}"
                );
                (item, format!("{name}_{seed}(&{this}, {argument})"))
            }
            _ => {
                let call = match (self.one_in(3), receiver) {
                    (true, "self") => format!("{owner}::{name}({this}, {argument})"),
                    _ => format!("{this}.{name}({argument})"),
                };
                (format!("impl {owner} {{ pub fn {name}{function} }}"), call)
            }
        };
        self.items += &format!("{item}\n\n");
        Some(call)
    }

    /// A statement that changes a struct or an enum by a new method or operator.
    pub(super) fn mutating_call(&mut self) -> Option<String> {
        let owner = self.some_record(1).filter(|_| self.in_module)?;
        let (place, variable) = self.place(&owner, Access::Write)?;
        let (other, unit) = (self.value_type(), Ty::Tuple(Vec::new()));
        let function = self.function(
            Some(("&mut self", &owner)),
            std::slice::from_ref(&other),
            &unit,
        );
        let argument = self.without(&variable.name, |this| {
            this.frozen(|this| this.strong(&other))
        });
        let header = format!("impl std::ops::SubAssign<{other}> for {owner} ");
        if self.rng.bool() && self.operators.insert(header.clone()) {
            self.items += &format!("{header}{{ fn sub_assign{function} }}\n\n");
            return Some(format!("{} -= {argument};", bare(place)));
        }
        let name = self.name("method");
        self.items += &format!("impl {owner} {{ pub fn {name}{function} }}\n\n");
        Some(format!("{place}.{name}({argument});"))
    }

    /// A value that depends on an array whose length is the kernel's constant parameter.
    pub(super) fn with_const_parameter(&mut self, ty: &Ty) -> Option<String> {
        self.choose(Access::Read, |variable| variable.name == "K")?;
        let (seed, first) = (self.seed, self.strong(&Scalar::I32.into()));
        self.define_once(TOTAL);
        let text = format!(
            "({{ let u = {first}; let mut t = [u; K]; for i in 1..K {{ t[i] = t[i - 1] * 3 + i as i32; }} total{seed}(t) }})"
        );
        Some(converted(&text, Scalar::I32, ty.scalar()?))
    }
}
