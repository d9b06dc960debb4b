//! Structs, enums, methods, selection, sorts and `vec!` in a differentiable kernel.

use super::Generator;

/// The module that every kernel of the family has. The kernel's seed replaces each `$`.
pub(super) const ITEMS: &str = "\
#[derive(Clone, Copy, Default)]
pub struct Point$ { pub x: f64, pub y: f64 }
#[derive(Clone, Copy, PartialEq)]
pub enum Kind$ { Soft = 2, Hard }
#[derive(Clone, Copy)]
pub struct Body$ { pub id: u16, pub at: Point$, pub kind: Kind$, pub masses: [f64; 2] }
pub enum Hit$ { Near { gap: f64 }, Far(Point$, f64), Miss }

impl Point$ {
    pub const UP: Self = Self { x: 0.0, y: 1.0 };
    pub fn new(x: f64, y: f64) -> Self { Self { x, y } }
    pub fn dot(self, other: Self) -> f64 { self.x * other.x + self.y * other.y }
    pub fn turn(&mut self, by: f64) { *self = Self::new(self.x - 0.3 * by * self.y, self.y + 0.3 * by * self.x); }
}
impl std::ops::Add for Point$ {
    type Output = Self;
    fn add(self, other: Self) -> Self { Self::new(self.x + other.x, self.y + other.y) }
}
impl std::ops::Mul<f64> for Point$ {
    type Output = Self;
    fn mul(self, by: f64) -> Self { Self { x: self.x * by, y: self.y * by } }
}

pub trait Field$ {
    fn at(&self, p: Point$) -> f64;
    fn probe(&self, p: Point$) -> Hit$ {
        match self.at(p) {
            gap if gap < -0.317 => Hit$::Near { gap },
            gap if gap < 0.431 => Hit$::Far(p * gap, gap),
            _ => Hit$::Miss,
        }
    }
}
impl Field$ for Body$ {
    fn at(&self, p: Point$) -> f64 {
        let mass = self.masses[self.id as usize % 2];
        if self.kind == Kind$::Soft { self.at.dot(p).sin() * mass } else { self.at.dot(p) - mass }
    }
}

pub fn twice$<T>(f: impl Fn(T) -> T, x: T) -> T { f(f(x)) }

";

/// The arguments of the harness's `record!` for those types.
pub(super) const RECORDS: [&str; 3] = [
    "struct Point$, 2, x, y",
    "enum Kind$, Soft, Hard",
    "struct Body$, 6, id, at, kind, masses",
];

/// In these, `◊` is a point and `¤` a body.
const FLOATS: &[&str] = &[
    "◊.x",
    "◊.y",
    "◊.dot(◊)",
    "¤.at(◊)",
    "¤.masses[0]",
    "(match ¤.probe(◊) { Hit$::Near { gap } => gap * #, Hit$::Far(p, gap) => p.y - gap, Hit$::Miss => # })",
    "x.iter().copied().max_by(|a, b| (a * k).total_cmp(&(b * k))).unwrap_or(#)",
    "x.iter().map(|t| (t * k, t.sin())).min_by(|a, b| a.0.partial_cmp(&b.0).unwrap()).map_or(#, |t| t.1 - t.0)",
    "x.iter().copied().reduce(f64::max).unwrap_or_default()",
    "{ let mut t = [#, # + 0.123, # - 0.317]; t.sort_by(f64::total_cmp); t[1] - 0.5 * t[0] }",
];

const POINTS: &[&str] = &[
    "Point$::new(#, #)",
    "(◊ + ◊)",
    "(◊ * #)",
    "(Point$ { y: #, ..◊ })",
    "(◊ + Point$::UP * k)",
    "twice$(|p: Point$| p * k + p * 0.3, ◊)",
    "{ let mut turned = ◊; turned.turn(#); turned }",
];

impl Generator {
    fn body(&mut self) -> String {
        match self.has("bodies") && self.percent(60) {
            true => format!("bodies[{}]", self.index("n")),
            false => "body".to_owned(),
        }
    }

    /// Fills the holes of one of this file's templates.
    fn fill_with_structs(&mut self, templates: &[&str], depth: u8) -> String {
        let template = self.pick(templates);
        let text = self.fill(template, depth);
        let piece = |c: char| match c {
            '◊' => self.point(depth),
            '¤' => self.body(),
            _ => c.to_string(),
        };
        text.chars().map(piece).collect()
    }

    pub(super) fn point(&mut self, depth: u8) -> String {
        match depth.checked_sub(1) {
            Some(depth) => self.fill_with_structs(POINTS, depth),
            None => format!("{}.at", self.body()),
        }
    }

    pub(super) fn of_structs(&mut self, depth: u8) -> String {
        self.degree = self.degree.max(self.scope.indices.len() + 1);
        self.fill_with_structs(FLOATS, depth)
    }

    /// Fills a row of working memory, changes it, and binds a float that is read from it.
    pub(super) fn working_memory(&mut self) -> String {
        let [row, index, result] = ["r", "i", "f"].map(|prefix| self.name(prefix));
        let first = self.leaf();
        let value = self.scoped(|this| {
            this.scope.indices.push((index.clone(), "n"));
            this.float(1)
        });
        let change = self.pick(&[
            "",
            "@.sort_by(f64::total_cmp);",
            "for t in 1..n { @[t] = 0.5 * @[t] + 0.4 * @[t - 1] * k; }",
            "for t in (1..n).rev() { @[t - 1] -= 0.5 * @[t] * x[t]; }",
            "for t in 0..n { @[t / 2] *= @[t].cos(); }",
        ]);
        let change = change.replace('@', &row);
        self.scope.floats.push(result.clone());
        format!(
            "let mut {row}: Vec<f64> = vec![{first}; n];\nfor {index} in 1..n {{ {row}[{index}] += {value}; }}\n{change}\n\
             let {result}: f64 = {row}.iter().zip(x).map(|(t, u)| 0.3 * t * u).sum();"
        )
    }

    /// Stores to an output row of structs: a whole one, or a field.
    pub(super) fn store_point(&mut self) -> String {
        let place = format!("trail[{}]", self.index("n"));
        match self.rng.u8(..3) {
            0 => format!("{place}.y += {};", self.float(1)),
            1 => format!("{{ let t = {}; {place}.turn(t); }}", self.float(1)),
            _ => format!("{place} = {};", self.point(1)),
        }
    }
}
