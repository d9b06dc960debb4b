//! The user's own types, traits and generic functions. The symbol `own` is a `$` that passes through some.

use super::Need::{Float, Module, NoModule, Number};
use super::{Rule, rule};

#[rustfmt::skip]
pub(super) const RULES: &[Rule] = &[
    rule("own", &[Module], &["#value"]),
    rule("own", &[Module], STRUCTS),
    rule("own", &[Module], TRAITS),
    rule("own", &[Module, Number], OPERATORS),
    rule("own", &[Module, Number], TRAITS_OF_STD),
    rule("own", &[Module, Number], CONSTANTS),
    rule("own", &[Module, Float], NUM_TRAITS),
    rule("value", &[NoModule], MARKED_ONE_BY_ONE),
    // An item of the array `s`, whose type has `Ord`.
    rule("ranked", &[], &[
        "s[0].‹min,max›(s[1])",
        "std::cmp::‹min,max›(s[0], s[2])",
        "s[0].clamp(s[1].min(s[2]), s[1].max(s[2]))",
        "{ s.sort(); s[i] }",
        "s.into_iter().‹min,max›().unwrap()",
    ]),
];

const STRUCTS: &[&str] = &[
    "pub struct First¤;
     impl First¤ { pub fn of(&self, pair: ($, $)) -> $ { pair.0 } }
     ¶ ({ let t: First¤ = First¤; t.of((#value, b)) })",
    "pub struct Held¤ { pub pair: ($, bool), pub maybe: Option<$> }
     impl Held¤ { pub fn take(&mut self) -> $ { std::mem::take(&mut self.maybe).unwrap_or(self.pair.0) } }
     ¶ ({ let mut t = Held¤ { pair: (a, p), maybe: #option }; let u = t.take(); if t.pair.1 { u } else { Held¤::take(&mut t) } })",
    "pub struct Lazy¤<'s, F> { pub source: &'s [$], pub f: F }
     impl<F: Fn($) -> $> Lazy¤<'_, F> { pub fn at(&self, j: usize) -> Option<$> { self.source.get(j).map(|t| (self.f)(*t)) } }
     ¶ (Lazy¤ { source: &#slice[..], f: |t: $| #next }).at(i).unwrap_or(c)",
    "pub enum Choice¤<T> { One(T), Other { value: T, flag: bool }, Neither }
     impl<T> Choice¤<T> {
         pub fn or(self, default: T) -> T {
             use Choice¤::*;
             match self { One(value) | Other { value, flag: true } => value, Other { .. } | Neither => default }
         }
     }
     ¶ (match i { 0 => Choice¤::One(#value), 1 => Choice¤::Other { value: b, flag: p }, _ => Choice¤::Neither }).or(c)",
    "#[derive(Clone, Copy)]
     pub struct Ring¤<T, const N: usize>(pub [T; N]);
     pub type Three¤ = Ring¤<$, 3>;
     impl<T: Copy, const N: usize> Ring¤<T, N> {
         pub fn turned(self, by: usize) -> Self { Self(std::array::from_fn(|j| self.0[(j + by) % N])) }
     }
     ¶ ({ let t: Three¤ = Ring¤(#array); t.turned(i).0[1] })",
    "pub struct Cells¤(pub [$; 3]);
     impl std::ops::Index<usize> for Cells¤ { type Output = $; fn index(&self, j: usize) -> &$ { &self.0[2 - j] } }
     impl std::ops::IndexMut<usize> for Cells¤ { fn index_mut(&mut self, j: usize) -> &mut $ { &mut self.0[2 - j] } }
     ¶ ({ let mut t = Cells¤(#array); t[i] = #value; std::mem::replace(&mut t[1], c) })",
    "pub fn last¤(pair: [$; 2]) -> $ { pair[1] }
     pub fn applied¤<T, U>(f: impl Fn(T) -> U, x: T) -> U { f(x) }
     #[fused(skip)]
     pub fn unseen¤() -> String { format!(\"{:?}\", vec![1]) }
     ¶ applied¤(last¤, [a, #value])",
];

const TRAITS: &[&str] = &[
    "pub trait Pick¤ { type Item; const AT: usize; fn at¤(&self, j: usize) -> Self::Item; }
     pub trait Usual¤: Pick¤ { fn usual¤(&self) -> Self::Item { self.at¤(Self::AT) } }
     impl<T: Copy, const N: usize> Pick¤ for [T; N] { type Item = T; const AT: usize = N / 2; fn at¤(&self, j: usize) -> T { self[j] } }
     impl<P: Pick¤> Usual¤ for P {}
     pub fn either¤<P: Usual¤>(from: P, j: usize) -> P::Item { if j == 0 { from.usual¤() } else { P::at¤(&from, j) } }
     ¶ ({ let t: <[$; 3] as Pick¤>::Item = either¤(#array, i); t })",
    "pub struct Duo¤(pub $, pub $);
     pub trait Left¤ { fn side(&self) -> $; }
     pub trait Right¤ { fn side(&self) -> $; }
     impl Left¤ for Duo¤ { fn side(&self) -> $ { self.0 } }
     impl Right¤ for Duo¤ { fn side(&self) -> $ { self.1 } }
     ¶ ({ let t = Duo¤(#value, b); if p { Left¤::side(&t) } else { <Duo¤ as Right¤>::side(&t) } })",
];

const OPERATORS: &[&str] = &[
    "pub struct Two¤(pub $, pub $);
     impl std::ops::‹Add,Sub,Mul,Div,Rem,BitAnd,BitOr,BitXor,Shl,Shr›<Two¤> for $ {
         type Output = $;
         fn ‹add,sub,mul,div,rem,bitand,bitor,bitxor,shl,shr›(self, other: Two¤) -> $ { self * other.0 - other.1 }
     }
     ¶ (#value ‹+,-,*,/,%,&,|,^,<<,>>› Two¤(b, c))",
    "pub struct Two¤(pub $, pub $);
     impl std::ops::‹Add,Sub,Mul,Div,Rem,BitAnd,BitOr,BitXor,Shl,Shr›<$> for Two¤ {
         type Output = Self;
         fn ‹add,sub,mul,div,rem,bitand,bitor,bitxor,shl,shr›(self, other: $) -> Self { Self(self.1, self.0 * other - self.1) }
     }
     ¶ (Two¤(#value, b) ‹+,-,*,/,%,&,|,^,<<,>>› c).1",
    "pub struct Two¤(pub $, pub $);
     impl std::ops::‹Add,Sub,Mul,Div,Rem,BitAnd,BitOr,BitXor,Shl,Shr›Assign<$> for Two¤ {
         fn ‹add,sub,mul,div,rem,bitand,bitor,bitxor,shl,shr›_assign(&mut self, other: $) { self.0 -= self.1 * other; }
     }
     ¶ ({ let mut t = [Two¤(#value, b), Two¤(b, a)]; t[i / 2] ‹+,-,*,/,%,&,|,^,<<,>>›= c; t[0].0 })",
    "pub struct Two¤(pub $, pub $);
     impl std::ops::‹Neg,Not› for Two¤ { type Output = $; fn ‹neg,not›(self) -> $ { self.1 - self.0 } }
     ¶ (‹-,!›Two¤(#value, b))",
    "#[derive(Clone, Copy)]
     pub struct Two¤(pub $, pub $);
     impl std::ops::Mul for Two¤ { type Output = $; fn mul(self, other: Self) -> $ { self.0 * other.1 - self.1 } }
     impl std::ops::Mul for &Two¤ { type Output = $; fn mul(self, other: Self) -> $ { *self * *other } }
     ¶ (‹,&›Two¤(#value, b) * ‹,&›Two¤(a, c))",
    "pub trait Mix¤: Copy { fn mix¤(self, other: Self) -> Self; fn own¤(self) -> Self { self.mix¤(self) } }
     impl Mix¤ for $ { fn mix¤(self, other: Self) -> Self { self * other - self } }
     ¶ Mix¤::mix¤(#value, b).own¤()",
];

const TRAITS_OF_STD: &[&str] = &[
    "pub struct Odd¤(pub $, pub $);
     impl Clone for Odd¤ { fn clone(&self) -> Self { Self(self.1, self.0 * self.1) } }
     #[derive(Clone)]
     pub struct Outer¤(pub [Odd¤; 1], pub $);
     ¶ Outer¤([Odd¤(#value, b)], c).clone().0[0].1",
    "pub struct Odd¤(pub $);
     impl Default for Odd¤ { fn default() -> Self { Self(1 as $) } }
     #[derive(Default)]
     pub struct Outer¤ { pub odd: Odd¤, pub plain: $ }
     ¶ ({ let mut t = Outer¤ { plain: #value, ..Default::default() }; t.odd.0 *= b; let u = std::mem::take(&mut t); \
     u.odd.0 * u.plain - t.odd.0 })",
    "pub struct Coarse¤(pub $);
     impl PartialEq for Coarse¤ { fn eq(&self, other: &Self) -> bool { self.0 as i8 == other.0 as i8 } }
     impl PartialOrd for Coarse¤ {
         fn partial_cmp(&self, other: &Self) -> Option<Ordering> { (other.0 as i8).partial_cmp(&(self.0 as i8)) }
     }
     ¶ (if Coarse¤(#value) ‹==,!=,<,<=,>,>=› Coarse¤(b) { a } else { c })",
    "#[derive(Clone, Copy)]
     pub struct Coarse¤(pub $);
     impl Ord for Coarse¤ { fn cmp(&self, other: &Self) -> Ordering { ((self.0 + self.0) as i8).cmp(&((other.0 + other.0) as i8)) } }
     impl PartialOrd for Coarse¤ { fn partial_cmp(&self, other: &Self) -> Option<Ordering> { Some(self.cmp(other)) } }
     impl PartialEq for Coarse¤ { fn eq(&self, other: &Self) -> bool { self.cmp(other).is_eq() } }
     impl Eq for Coarse¤ {}
     #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
     pub struct Ranked¤(pub bool, pub Coarse¤);
     ¶ ({ let mut s = [Ranked¤(p, Coarse¤(#value)), Ranked¤(q, Coarse¤(b)), Ranked¤(p, Coarse¤(c))]; (#ranked).1.0 })",
    "pub struct Two¤(pub $, pub $);
     impl From<$> for Two¤ { fn from(value: $) -> Self { Self(value, value * value) } }
     impl From<Two¤> for $ { fn from(two: Two¤) -> Self { two.1 - two.0 } }
     ¶ ({ let t: Two¤ = #value.into(); let u: $ = t.into(); <$>::from(Two¤(Two¤::from(b).1, u)) })",
    "pub struct Two¤(pub $, pub $);
     impl std::iter::‹Sum,Product› for Two¤ {
         fn ‹sum,product›<I: Iterator<Item = Self>>(items: I) -> Self {
             items.fold(Self(0 as $, 1 as $), |all, two| Self(all.1 - two.0, all.0 * two.1))
         }
     }
     ¶ #run.take(4).map(|t| Two¤(t, b)).‹sum,product›::<Two¤>().0",
];

const CONSTANTS: &[&str] = &[
    "#[derive(Clone, Copy)]
     pub struct Line¤ { pub slope: $, pub offset: $ }
     pub const LINES¤: [Line¤; 2] = [Line¤ { slope: 1 as $, offset: 0 as $ }, Line¤::STEEP];
     impl Line¤ {
         pub const STEEP: Self = Self { slope: 2 as $, offset: 1 as $ };
         pub fn at(self, x: $) -> $ { self.slope * x + self.offset }
     }
     pub fn line¤(j: usize) -> Line¤ { LINES¤[j / 2] }
     ¶ line¤(i).at(#value)",
    "pub const BITS¤: [u8; 18] = [1, 0, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1];
     pub const fn half¤(x: usize) -> usize { x / 2 }
     pub const MIDDLE¤: usize = half¤(18);
     pub fn bit¤(j: usize) -> $ { (BITS¤[(MIDDLE¤ + 3 * j) % 18] % 2) as $ }
     ¶ (#value * bit¤(i) + b)",
];

const NUM_TRAITS: &[&str] = &[
    "pub fn soft¤<T: num_traits::Float>(x: T, y: T) -> T {
         if x.is_zero() || y.is_one() { T::zero() } else { (x * x + T::one()).sqrt().mul_add(T::from(0.5).unwrap(), y) }
     }
     ¶ soft¤(#value, b)",
    "pub fn turn¤<T>(x: T) -> T where T: num_traits::Float + num_traits::FloatConst + num_traits::FromPrimitive {
         x * T::FRAC_1_PI() + T::from_f64(x.to_f64().unwrap() * 0.25).unwrap() + T::from(x.to_f32().unwrap() as i8).unwrap()
     }
     ¶ turn¤(#value)",
    "pub fn bounded¤<T: num_traits::Float>(x: T, y: T) -> T {
         if x < T::‹infinity,neg_infinity,epsilon,max_value,min_value,min_positive_value,nan›() { x } else { y }
     }
     ¶ bounded¤(#value, b)",
];

/// These name the subject only in the expression, since it may be a parameter of `types(..)`.
const MARKED_ONE_BY_ONE: &[&str] = &[
    "#[fused]
     pub const LEN¤: usize = 3;
     #[fused]
     pub type Few¤<T> = [T; LEN¤];
     ¶ ({ let t: Few¤<$> = #array; let u: [$; LEN¤] = t; u[i] })",
    "#[fused]
     pub struct Pair¤<T>(pub T, pub T);
     #[fused]
     pub mod sides¤ {
         #[fused]
         use super::Pair¤;
         pub fn side¤<T>(pair: Pair¤<T>, is_left: bool) -> T { if is_left { pair.0 } else { pair.1 } }
     }
     ¶ sides¤::side¤(Pair¤(#value, b), p)",
    "pub const ONE¤: usize = 1;
     pub static SHIFT¤: usize = 2;
     ¶ (match (i + SHIFT¤) % 3 { ONE¤ => #value, _ => b })",
];
