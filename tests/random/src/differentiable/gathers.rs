//! Reads of whole arrays, and additions to shared outputs.

use super::Generator;

/// A neighbour of the coordinate `@` along an axis of length `^`, at the offset `!`.
const BORDERS: &[&str] = &[
    "@.min(^ - 1)",
    "(@ as i32 + !).clamp(0, ^ as i32 - 1) as usize",
    "(@ as i32 + !).rem_euclid(^ as i32) as usize",
    "(@ + 1) % ^",
    "((@ as i32 + !).unsigned_abs() as usize).min(^ - 1)",
    "(2 * @ + 1) % ^",
];

impl Generator {
    /// A coordinate below `length`: near the element's own or a loop's, or chosen by data.
    fn coordinate(&mut self, own: &str, length: &str) -> String {
        let counter = match self.rng.choice(&self.scope.indices).cloned() {
            Some((index, _)) if self.percent(40) => format!("({own} + {index})"),
            _ => own.to_owned(),
        };
        if self.percent(15) {
            return format!("(({} + 1.317) * 3.0) as usize % {length}", self.input());
        }
        let offset = format!("({})", self.rng.i8(-2..=2));
        (self
            .pick(BORDERS)
            .replace('@', &counter)
            .replace('^', length))
        .replace('!', &offset)
    }

    fn pixel(&mut self, array: &str) -> String {
        let i = self.coordinate("row", &format!("{array}.nrows()"));
        format!(
            "{i}, {}",
            self.coordinate("column", &format!("{array}.ncols()"))
        )
    }

    pub(super) fn gather(&mut self) -> Option<String> {
        Some(match self.rng.u8(..8) {
            0 | 1 if self.has("table") => {
                format!("table[{}]", self.coordinate("column", "table.len()"))
            }
            2 if self.has("pairs") => {
                format!("pairs[[{}]][{}]", self.pixel("pairs"), self.rng.u8(..2))
            }
            3 if self.has("image") => {
                let [i, j] = [(); 2].map(|()| self.rng.u8(..3));
                format!(
                    "image.get([(row + {i}).wrapping_sub(1), (column + {j}).wrapping_sub(1)]).map_or(0.0 as Real, |t| *t)"
                )
            }
            4 if self.has("image") && self.percent(30) => {
                self.degree = self.degree.max(self.scope.indices.len() + 1);
                let row = self.coordinate("row", "image.nrows()");
                format!("(0.2 * image.row({row}).iter().map(|t| t * k).sum::<Real>())")
            }
            _ if self.has("image") => format!("image[[{}]]", self.pixel("image")),
            _ => return None,
        })
    }

    /// The arrays that are only accessed by whole rows, which a GPU sums by segments.
    pub(super) fn arrays_of_rows(&self) -> Vec<&'static str> {
        let names = ["vectors", "totals"].into_iter();
        Vec::from_iter(names.filter(|name| self.has(name)))
    }

    /// A loop that adds to one row of `totals`, or whose gradient adds to one row of `vectors`.
    pub(super) fn along_row(&mut self, array: &str) -> String {
        let row = self.coordinate("row", &format!("{array}.nrows()"));
        let (sum, index) = (self.name("s"), self.name("i"));
        let entry = format!("{array}[[line, {index}]]");
        let body = self.scoped(|this| {
            this.scope.indices.push((index.clone(), "n"));
            let update = match array {
                "totals" => format!("{entry} += {};", this.float(1)),
                _ => format!("{sum} += 0.3 * {entry} * {};", this.float(1)),
            };
            match this.percent(25) {
                true => format!("if {} {{ {update} }}", this.condition()),
                false => update,
            }
        });
        self.scope.floats.push(sum.clone());
        format!("let mut {sum}: Real = 0.0;\nlet line = {row};\nfor {index} in 0..n {{ {body} }}")
    }

    pub(super) fn shared_outputs(&self) -> Vec<&'static str> {
        Vec::from_iter(
            ["sums", "grid", "hits"]
                .into_iter()
                .filter(|name| self.has(name)),
        )
    }

    pub(super) fn scatter(&mut self) -> Option<String> {
        let output = self.rng.choice(self.shared_outputs())?;
        Some(self.scatter_to(output))
    }

    pub(super) fn scatter_to(&mut self, output: &str) -> String {
        let operator = self.pick(&["+=", "+=", "-="]);
        match output {
            "grid" if self.percent(20) => format!(
                "{{ let u = {}; if let Some(t) = grid.get_mut([row + 1, column]) {{ *t {operator} u; }} }}",
                self.float(1)
            ),
            "grid" => format!(
                "{{ let (i, j) = ({}); grid[[i, j]] {operator} {}; }}",
                self.pixel("grid"),
                self.float(1)
            ),
            "sums" => {
                let place = self.coordinate("column", "sums.len()");
                format!(
                    "{{ let i = {place}; sums[i] {operator} {}; }}",
                    self.float(2)
                )
            }
            // The gradient is not given this output, so it cannot ask for its length.
            _ => "hits[column / 2] += 1;".to_owned(),
        }
    }
}
