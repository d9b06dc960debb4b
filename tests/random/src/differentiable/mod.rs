//! Writes a random kernel with the `grad` option, whose gradient finite differences can check.
//!
//! Every function gets an argument well inside its domain, so values stay modest, and the kernel is
//! smooth except at kinks and jumps that a random input rarely meets. The float type is written
//! `Real`.

mod expressions;
mod gathers;
mod helpers;
mod parameters;
mod phrases;
mod recurrences;
mod statements;
mod structs;

use crate::generate::commas;
use crate::operand::Operand;
use crate::program::{Family, Program, Reduction, in_module};
use crate::{Role, Scalar};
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
    family: Family,
    rng: Rng,
    parameters: Vec<&'static Parameter>,
    /// The lengths of the axes that loops run along.
    axes: &'static [&'static str],
    /// The positions in [`helpers::HELPERS`] of those that are called.
    helpers: std::collections::BTreeSet<usize>,
    /// The definitions that its phrases need.
    items: String,
    seed: u64,
    scope: Scope,
    names: usize,
    /// The deepest nesting of loops.
    degree: usize,
}

pub(crate) fn program(family: Family, seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (parameters, axes) = parameters::choose(family, &mut rng);
    let generator = Generator {
        family,
        rng,
        parameters,
        axes,
        helpers: Default::default(),
        items: String::new(),
        seed,
        scope: Scope::default(),
        names: 0,
        degree: 0,
    };
    generator.program()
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

    fn program(mut self) -> Program {
        let seed = self.seed;
        self.scope.floats.push("k".to_owned());
        let preambles = self.parameters.iter().map(|parameter| parameter.preamble);
        let mut lines = Vec::from_iter(preambles.filter(|line| !line.is_empty()).map(String::from));
        let has_structs = self.family == Family::Structs;
        let has_const = has_structs && !self.has("scale") && self.percent(10);
        if has_const {
            lines.push("let power = [k; K].iter().product::<Real>();".to_owned());
            self.scope.floats.push("power".to_owned());
        }
        let most = if self.family == Family::Differentiable {
            4
        } else {
            3
        };
        for _ in 0..self.rng.u8(1..=most) {
            lines.push(self.statement());
        }
        for output in self.shared_outputs() {
            lines.push(self.scatter_to(output));
        }
        for array in self.arrays_of_rows() {
            lines.push(self.along_row(array));
        }
        lines.push(self.result());

        let is_generic = self.percent(15) && !has_structs;
        let stored = if is_generic { Scalar::F32 } else { Scalar::F64 };
        let operands = self
            .parameters
            .iter()
            .filter_map(|it| it.operand(stored, seed));
        let operands = Vec::from_iter(operands);
        let is_shared = operands.iter().any(|it| it.role.is_shared());
        let has_reduce = self.percent(50) && self.family == Family::Differentiable;
        let has_jvp = self.family != Family::Differentiable && !is_shared && self.percent(60);
        let has_one_output = operands.iter().filter(|it| it.role != Role::In).count() == 1;
        let has_jacobian = self.family != Family::Differentiable && has_one_output;
        let is_listed = |it: &Operand| ["k", "x", "w"].contains(&&*it.name) && it.core.is_empty();
        let jacobian = (0..operands.len()).filter(|at| has_jacobian && is_listed(&operands[*at]));
        let jacobian = Vec::from_iter(jacobian);
        let options = [
            (true, "grad"),
            (has_jvp, "jvp"),
            (
                has_jacobian,
                &format!(
                    "jacobian({})",
                    commas(jacobian.iter().map(|at| &operands[*at].name))
                ),
            ),
            (self.percent(25), "fast_math"),
            (has_reduce, "reduce"),
            (is_generic, "types(Real = [f32, f64])"),
            (self.has("scale"), "types(Scale = [f32, f64])"),
            (has_const, "consts(K = [1, 3])"),
        ];
        let options = commas(options.iter().filter(|it| it.0).map(|it| it.1));
        let (parameters, result) = parameters::signature(&self.parameters);
        let helpers = self.helpers.iter().map(|at| helpers::HELPERS[*at].items);
        let generics = match has_const {
            true => "<const K: usize>",
            false if self.has("scale") => "<Scale: num_traits::Float>",
            false => "",
        };
        let text = format!(
            "{}{}#[fused_kernel({options})]\npub fn kernel{generics}({parameters}) -> {result} {}\n",
            if has_structs {
                in_module(&(structs::ITEMS.to_owned() + &self.items), seed)
            } else {
                self.items.clone()
            },
            String::from_iter(helpers),
            statements::block(&lines)
        );
        // A build script compiles a kernel with every helper that has the name it calls.
        let with_seed = |text: &str| text.replace('$', &format!("_{seed}"));
        let reduction = match self.has("wave") {
            true => Reduction::Sum,
            false => self.pick(&[Reduction::Sum, Reduction::Min, Reduction::Max]),
        };
        let records = structs::RECORDS.into_iter().filter(|_| has_structs);
        Program {
            seed,
            family: self.family,
            marked: with_seed(&text).replace("Real", if is_generic { "Real" } else { "f64" }),
            instance: if has_const { "kernel::<3>" } else { "kernel" },
            operands,
            records: records.map(with_seed).collect(),
            is_random: self.has("rng"),
            real: Scalar::F64,
            degree: self.degree,
            reorders: true,
            reduction: has_reduce.then_some(reduction),
            has_jvp,
            jacobian,
        }
    }
}
