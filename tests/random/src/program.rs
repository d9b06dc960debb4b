//! A kernel from either generator, and the code that lets the harness call it.

use crate::Scalar;
use crate::generate::commas;

/// Which generator writes the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Any types and control flow, with results that are exact.
    General,
    /// Smooth functions of floats, with `grad`, `reduce`, `fast_math` and every kind of helper.
    Differentiable,
}

/// What a kernel does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads it.
    In,
    /// Updates it.
    InOut,
    /// Writes it.
    Out,
}

/// The operation of a `reduce` call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are those of the prelude")]
pub enum Reduction {
    Sum,
    Min,
    Max,
}

/// A parameter or a result.
pub(crate) struct Operand {
    pub(crate) name: String,
    pub(crate) role: Role,
    /// The element type that the plain function sees.
    pub(crate) scalar: Scalar,
    /// The element type of the array.
    pub(crate) stored: Scalar,
    /// Its core dimensions: 0 is `n`, and 1 is `m`.
    pub(crate) core: Vec<usize>,
    /// The lengths of its fixed axes.
    pub(crate) fixed: Vec<usize>,
    pub(crate) is_optional: bool,
    pub(crate) is_returned: bool,
    /// Whether the caller passes a scalar and no array.
    pub(crate) by_value: bool,
}

/// A random kernel.
pub struct Program {
    /// What it was made from.
    pub seed: u64,
    pub(crate) family: Family,
    /// The text. `§` marks a function whose result Rust leaves open.
    pub(crate) marked: String,
    /// The parameters, then the results.
    pub(crate) operands: Vec<Operand>,
    /// Whether its last parameter is an `Rng`.
    pub(crate) is_random: bool,
    /// What `Real` stands for in the plain function.
    pub(crate) real: Scalar,
    /// The deepest nesting of loops over rows.
    pub(crate) degree: usize,
    /// Whether its result depends on the order of a sum.
    pub(crate) reorders: bool,
    /// What to call `reduce` with, if it has that option.
    pub(crate) reduction: Option<Reduction>,
}

impl Family {
    /// The same seed always gives the same kernel.
    pub fn program(self, seed: u64) -> Program {
        match self {
            Self::General => crate::generate::program(seed),
            Self::Differentiable => crate::differentiable::program(seed),
        }
    }
}

impl Operand {
    /// The type in which the glue holds one element's value, and how it passes that.
    fn held(&self) -> (String, String) {
        let name = &self.name;
        let axes = self.fixed.iter().rev();
        let element = axes.fold(self.scalar.to_string(), |ty, len| format!("[{ty}; {len}]"));
        let ty = match self.core.len() {
            0 => element,
            1 => format!("Vec<{element}>"),
            _ => format!("fused_kernel::ndarray::Array2<{element}>"),
        };
        let argument = match (self.core.len(), self.role, self.is_optional) {
            (2, Role::In, _) => format!("{name}.view()"),
            (2, ..) => format!("{name}.view_mut()"),
            (1, Role::In, true) => format!("{name}.as_deref()"),
            (1, _, true) => format!("{name}.as_deref_mut()"),
            (1, Role::In, false) => format!("&{name}"),
            (_, Role::In, _) => name.clone(),
            (_, _, true) => format!("{name}.as_mut()"),
            _ => format!("&mut {name}"),
        };
        match self.is_optional {
            true => (format!("Option<{ty}>"), argument),
            false => (ty, argument),
        }
    }

    /// The kernel's argument, from the harness's array of this name, to be used in this role.
    fn view(&self, array: &str, role: Role) -> String {
        let method = match role {
            _ if self.by_value => "scalar",
            Role::In => "view",
            _ => "view_mut",
        };
        let view = format!("{array}.{method}::<{}>()", self.stored);
        match self.is_optional {
            true => format!("if {array}.is_present() {{ Some({view}) }} else {{ None }}"),
            false => view,
        }
    }

    /// Its description for the harness.
    fn described(&self) -> String {
        let Self {
            name,
            role,
            scalar,
            stored,
            core,
            fixed,
            is_optional,
            by_value,
            ..
        } = self;
        format!(
            "        Operand {{ name: {name:?}, role: Role::{role:?}, scalar: Scalar::{scalar:?}, stored: Scalar::{stored:?}, \
             core: &{core:?}, fixed: &{fixed:?}, is_optional: {is_optional}, by_value: {by_value} }},\n"
        )
    }
}

impl Program {
    /// The kernel, after its constants and helpers.
    pub fn source(&self) -> String {
        let text = self.marked.replace('§', "");
        format!("use fused_kernel::prelude::*;\n\n{text}")
    }

    /// The same lines for rustc alone.
    pub fn plain(&self) -> String {
        let text = ["#[out] ", "#[dim(m)] ", "#[dim(m, n)] "]
            .iter()
            .fold(self.marked.clone(), |text, mark| text.replace(mark, ""));
        let text = text.replace("#[fused", "// #[fused").replace('§', "fixed_");
        format!(
            "use {{fused_kernel::prelude::*, fused_random_harness::fixed::*}}; pub type Real = {};\n\n{text}",
            self.real
        )
    }

    /// The functions and the `CASE` for the harness, given modules `fused` and `plain`.
    pub fn glue(&self) -> String {
        let operands = String::from_iter(self.operands.iter().map(Operand::described));
        let map = self.forward("map_into", "");
        let reduce = self.reduction.map_or("None".to_owned(), |op| {
            let calls = self.forward("reduce_into", &format!("{op:?}, 0, "));
            format!("Some((Reduction::{op:?}, {calls}))")
        });
        let vjp = match self.family {
            Family::General => "None".to_owned(),
            Family::Differentiable => format!("Some({})", self.backward()),
        };
        let Self {
            seed,
            degree,
            reorders,
            ..
        } = self;
        format!(
            "{}\npub const CASE: Case = Case {{\n    seed: {seed},\n    degree: {degree},\n    reorders: {reorders},\n    \
             operands: &[\n{operands}    ],\n    plain,\n    map: {map},\n    reduce: {reduce},\n    vjp: {vjp},\n}};\n",
            self.plain_call()
        )
    }

    fn seed_argument(&self) -> Option<String> {
        self.is_random
            .then(|| format!("Seed::new({}, 3)", self.seed))
    }

    fn plain_call(&self) -> String {
        let (mut reads, mut writes) = (String::new(), String::new());
        let (mut arguments, mut returned) = (Vec::new(), Vec::new());
        for (at, operand) in self.operands.iter().enumerate() {
            let (name, (held, argument)) = (&operand.name, operand.held());
            if operand.is_returned {
                returned.push(name);
            } else {
                reads += &format!("    let mut {name}: {held} = values[{at}].get();\n");
                arguments.push(argument);
            }
            if operand.role != Role::In {
                writes += &format!("    values[{at}].put({name});\n");
            }
        }
        let rng = |seed| format!("&mut Rng::new({seed}, index)");
        arguments.extend(self.seed_argument().map(rng));
        format!(
            "fn plain(values: &mut [Values], index: u64) {{\n{reads}    let ({}) = plain::kernel({});\n{writes}}}\n",
            commas(returned),
            commas(arguments)
        )
    }

    fn inputs(&self) -> String {
        let inputs = self.operands.iter().filter(|it| it.role != Role::Out);
        let views = inputs.map(|input| input.view(&input.name, input.role));
        commas(views.chain(self.seed_argument()))
    }

    /// A call that takes an array for each operand.
    fn forward(&self, method: &str, leading: &str) -> String {
        let outputs = self.operands.iter().filter(|it| it.role == Role::Out);
        let outputs = commas(outputs.map(|output| output.view(&output.name, Role::Out)));
        let call = format!("{method}({leading}{}, ({outputs}))", self.inputs());
        calls(&commas(self.operands.iter().map(|it| &it.name)), &call)
    }

    /// A call that takes the inputs, the outputs' cotangents, and a gradient for each input. Those
    /// of integers are not used.
    fn backward(&self) -> String {
        let floats = |role| {
            let all = self.operands.iter();
            all.filter(move |it| it.role == role && it.stored.part().is_float())
        };
        let cotangents = commas(floats(Role::Out).map(|it| it.view(&it.name, Role::In)));
        let gradients = floats(Role::In).map(|it| it.view(&format!("d_{}", it.name), Role::Out));
        let call = format!(
            "vjp_into({}, ({cotangents}), ({}))",
            self.inputs(),
            commas(gradients)
        );
        let inputs = self.operands.iter().filter(|it| it.role == Role::In);
        let names = self.operands.iter().map(|it| it.name.clone());
        let names = names.chain(inputs.map(|it| format!("d_{}", it.name)));
        calls(&commas(names), &call)
    }
}

/// The harness's `Calls` for a method of the kernel, whose arguments use arrays with these names.
fn calls(names: &str, call: &str) -> String {
    let arrays = format!("let [{names}] = arrays else {{ unreachable!() }};");
    format!(
        "Calls {{\n        host: |arrays| {{ {arrays} fused::kernel::{call} }},\n        \
         device: |stream, arrays| {{ {arrays} fused::kernel::on(stream).{} }},\n    }}",
        call.replace(".view", ".device_view")
    )
}
