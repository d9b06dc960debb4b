//! Writes a random kernel with the `grad` option, whose gradient finite differences can check.
//!
//! Every function gets an argument well inside its domain, so values stay modest, and the kernel is
//! smooth except at kinks and jumps that a random input rarely meets. The float type is written
//! `Real`. The compiler refuses about one kernel in four, for a loop that it cannot differentiate.

mod expressions;
mod helpers;
mod parameters;
mod statements;

use crate::Scalar;
use crate::program::{Family, Program, Reduction};
use fastrand::Rng;
#[cfg(feature = "compiler")]
pub(crate) use helpers::opaque_helper;
use parameters::Parameter;
use statements::{RowUse, Total};

/// What is in scope. A block or a closure restores it when it ends.
#[derive(Clone, Default)]
struct Scope {
    floats: Vec<String>,
    /// Each enclosing loop's index, and the length of the axis that it runs along.
    indices: Vec<(String, &'static str)>,
    /// Integers that a loop counts up.
    counters: Vec<String>,
    /// The totals of the enclosing loops.
    totals: Vec<Total>,
    /// What the outermost loop may do with each output. Empty outside loops.
    uses: Vec<(&'static str, RowUse)>,
    in_closure: bool,
}

struct Generator {
    rng: Rng,
    parameters: Vec<&'static Parameter>,
    /// The lengths of the axes that loops run along.
    axes: &'static [&'static str],
    /// The positions in [`helpers::HELPERS`] of those that are called.
    helpers: std::collections::BTreeSet<usize>,
    scope: Scope,
    names: usize,
    /// The deepest nesting of loops.
    degree: usize,
}

pub(crate) fn program(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (parameters, axes) = parameters::choose(&mut rng);
    let generator = Generator {
        rng,
        parameters,
        axes,
        helpers: Default::default(),
        scope: Scope::default(),
        names: 0,
        degree: 0,
    };
    generator.program(seed)
}

impl Generator {
    fn percent(&mut self, chance: u8) -> bool {
        self.rng.u8(..100) < chance
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn has(&self, name: &str) -> bool {
        self.parameters.iter().any(|other| other.name == name)
    }

    /// Writes something in a scope of its own.
    fn scoped(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.scope.clone();
        let text = write(self);
        self.degree = self.degree.max(self.scope.indices.len());
        self.scope = outer;
        text
    }

    fn program(mut self, seed: u64) -> Program {
        self.scope.floats.push("k".to_owned());
        let preambles = self.parameters.iter().map(|parameter| parameter.preamble);
        let mut lines = Vec::from_iter(preambles.filter(|line| !line.is_empty()).map(String::from));
        for _ in 0..self.rng.u8(1..=4) {
            lines.push(self.statement());
        }
        lines.push(self.result());

        let (is_generic, has_reduce) = (self.percent(15), self.percent(50));
        let options = [
            (true, "grad"),
            (self.percent(25), "fast_math"),
            (has_reduce, "reduce"),
            (is_generic, "types(Real = [f32, f64])"),
        ];
        let options = options.iter().filter(|(is_on, _)| *is_on);
        let options = Vec::from_iter(options.map(|(_, option)| *option)).join(", ");
        let (parameters, result) = parameters::signature(&self.parameters);
        let helpers = self.helpers.iter().map(|at| helpers::HELPERS[*at].items);
        let text = format!(
            "{}#[fused_kernel({options})]\npub fn kernel({parameters}) -> {result} {}\n",
            String::from_iter(helpers),
            statements::block(&lines)
        );
        // A build script compiles a kernel with every helper that has the name it calls.
        let text = text.replace('$', &format!("_{seed}"));
        let (marked, stored) = match is_generic {
            true => (text, Scalar::F32),
            false => (text.replace("Real", "f64"), Scalar::F64),
        };
        let reduction = match self.has("wave") {
            true => Reduction::Sum,
            false => self.pick(&[Reduction::Sum, Reduction::Min, Reduction::Max]),
        };
        let operands = self.parameters.iter().filter_map(|it| it.operand(stored));
        Program {
            seed,
            family: Family::Differentiable,
            marked,
            operands: operands.collect(),
            is_random: self.has("rng"),
            real: Scalar::F64,
            degree: if self.axes[0] == "n" { self.degree } else { 0 },
            reorders: true,
            reduction: has_reduce.then_some(reduction),
        }
    }
}
