//! The code that lets the harness call a kernel and its plain function.

use crate::generate::commas;
use crate::operand::Operand;
use crate::{Addressing, Program, Reduction, Role};

impl Operand {
    /// The element type without its fixed axes, as `module` defines it.
    fn element(&self, module: &str, scalar: crate::Scalar) -> String {
        let record = self.record.as_ref();
        record.map_or(scalar.to_string(), |(path, _)| format!("{module}::{path}"))
    }

    /// The statement that takes one element's part from the harness, and how that is passed.
    fn held(&self) -> (String, String) {
        let name = &self.name;
        let axes = self.fixed.iter().rev();
        let element = self.element("plain", self.scalar);
        let element = axes.fold(element, |ty, len| format!("[{ty}; {len}]"));
        let ty = match self.core.len() {
            rank if self.is_view => format!("fused_kernel::ndarray::Array{rank}<{element}>"),
            0 => element,
            _ => format!("Vec<{element}>"),
        };
        let argument = match (self.core.len(), self.role, self.is_optional) {
            (_, Role::In, _) if self.is_view => format!("{name}.view()"),
            _ if self.is_view => format!("{name}.view_mut()"),
            (1, Role::In, true) => format!("{name}.as_deref()"),
            (1, _, true) => format!("{name}.as_deref_mut()"),
            (1, Role::In, false) => format!("&{name}"),
            (_, Role::In, _) => name.clone(),
            (_, _, true) => format!("{name}.as_mut()"),
            _ => format!("&mut {name}"),
        };
        let statement = match (self.addressing, self.is_optional) {
            (Addressing::Whole, _) => format!("let {name}: &mut {ty} = {name}_values.whole();"),
            (_, true) => format!("let mut {name}: Option<{ty}> = {name}_values.get();"),
            (_, false) => format!("let mut {name}: {ty} = {name}_values.get();"),
        };
        (statement, argument)
    }

    /// The kernel's argument, from the harness's array of this name, to be used in this role.
    fn view(&self, array: &str, role: Role) -> String {
        if self.addressing.is_index() {
            let is_shape = self.addressing == Addressing::Index;
            let method = if is_shape { "shape" } else { "ranges" };
            return match self.fixed[..] {
                _ if self.by_value => "..".to_owned(),
                [rank] => format!("{array}.{method}::<{rank}>()"),
                _ => format!("{array}.{method}::<1>()[0].clone()"),
            };
        }
        let method = match role {
            _ if self.by_value => "scalar",
            Role::In => "view",
            _ => "view_mut",
        };
        let view = format!(
            "{array}.{method}::<{}>()",
            self.element("fused", self.stored)
        );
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
            addressing,
            core,
            fixed,
            is_optional,
            by_value,
            ..
        } = self;
        let [scalars, stored] = [self.scalar, self.stored].map(|own| {
            let fields = self.record.as_ref().map(|(_, fields)| fields.clone());
            commas(
                fields
                    .unwrap_or(vec![own])
                    .iter()
                    .map(|ty| format!("Scalar::{ty:?}")),
            )
        });
        let core = commas(core.iter().map(|extent| format!("Extent::{extent:?}")));
        format!(
            "        Operand {{ name: {name:?}, role: Role::{role:?}, addressing: Addressing::{addressing:?}, scalars: &[{scalars}], \
             stored: &[{stored}], core: &[{core}], fixed: &{fixed:?}, is_optional: {is_optional}, by_value: {by_value} }},\n"
        )
    }
}

impl Program {
    /// The functions and the `CASE` for the harness, given modules `fused` and `plain`.
    pub fn glue(&self) -> String {
        let operands = String::from_iter(self.operands.iter().map(Operand::described));
        let records = (self.records.iter()).map(|record| format!("record!({record});\n"));
        let map = self.forward("map_into", "");
        let reduce = self.reduction.map(|op| {
            let calls = match op {
                Reduction::Xor => self.forward("combine_into", "0, "),
                _ => self.forward("reduce_into", &format!("{op:?}, 0, ")),
            };
            format!("(Reduction::{op:?}, {calls})")
        });
        let vjp = self.family.is_smooth().then(|| self.vjp());
        // An absent input still needs a tangent, for which the harness has no array.
        let has_optional = self.operands.iter().any(|it| it.is_optional);
        let jvp = (self.has_jvp && !has_optional).then(|| self.jvp());
        let jacobian = (!self.jacobian.is_empty()).then(|| self.jacobian());
        let [reduce, vjp, jvp, jacobian] = [reduce, vjp, jvp, jacobian]
            .map(|calls| calls.map_or("None".to_owned(), |calls| format!("Some({calls})")));
        let Self {
            seed,
            degree,
            reorders,
            ..
        } = self;
        format!(
            "{}{}\npub const CASE: Case = Case {{\n    seed: {seed},\n    degree: {degree},\n    reorders: {reorders},\n    \
             operands: &[\n{operands}    ],\n    plain,\n    map: {map},\n    reduce: {reduce},\n    vjp: {vjp},\n    \
             jvp: {jvp},\n    jacobian: {jacobian},\n}};\n",
            String::from_iter(records),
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
        for operand in &self.operands {
            let (name, (statement, argument)) = (&operand.name, operand.held());
            if operand.is_returned {
                returned.push(name);
            } else {
                reads += &format!("    {statement}\n");
                arguments.push(argument);
            }
            if matches!(operand.role, Role::InOut | Role::Out) {
                writes += &format!("    {name}_values.put({name});\n");
            }
        }
        let instance = self.instance;
        let rng = |seed| format!("&mut Rng::new({seed}, index)");
        arguments.extend(self.seed_argument().map(rng));
        format!(
            "fn plain(values: &mut [Values], index: u64) {{\n    let [{}] = values else {{ unreachable!() }};\n\
             {reads}    let ({}) = plain::{instance}({});\n{writes}}}\n",
            commas(self.operands.iter().map(|it| format!("{}_values", it.name))),
            commas(returned),
            commas(arguments)
        )
    }

    fn with_role(&self, test: impl Fn(Role) -> bool) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(move |it| test(it.role))
    }

    /// The arguments for the parameters whose role passes the test, and any seed.
    fn inputs(&self, test: impl Fn(Role) -> bool) -> String {
        let views = self.with_role(test).map(|it| it.view(&it.name, it.role));
        commas(views.chain(self.seed_argument()))
    }

    fn outputs(&self) -> Vec<String> {
        let outputs = self.with_role(|role| role == Role::Out);
        outputs.map(|it| it.view(&it.name, Role::Out)).collect()
    }

    /// The harness's `Calls` for a method of the kernel. It gets an array for each operand, and then those that `more` names.
    fn calls(&self, more: impl Iterator<Item = String>, call: &str) -> String {
        let names = commas(self.operands.iter().map(|it| it.name.clone()).chain(more));
        let instance = self.instance;
        let arrays = format!("let [{names}] = arrays else {{ unreachable!() }};");
        format!(
            "Calls {{\n        host: |cpu, arrays| {{ {arrays} fused::{instance}::on(cpu).{call} }},\n        \
             device: |stream, arrays| {{ {arrays} fused::{instance}::on(stream).{} }},\n    }}",
            call.replace(".view", ".device_view")
        )
    }

    /// The arrays `d_NAME` of the operands that hold floats and whose role passes the test.
    fn derivatives(&self, test: impl Fn(Role) -> bool, role: Role) -> String {
        let floats = self.with_role(test).filter(|it| it.has_floats());
        commas(floats.map(|it| it.view(&format!("d_{}", it.name), role)))
    }

    fn forward(&self, method: &str, leading: &str) -> String {
        let (inputs, outputs) = (self.inputs(|role| role != Role::Out), self.outputs());
        let call = format!("{method}({leading}{inputs}, ({}))", commas(outputs));
        self.calls([].into_iter(), &call)
    }

    /// A call that also takes an array `d_NAME` for each operand. Those of integers are not used.
    fn with_derivatives(&self, call: &str) -> String {
        self.calls(
            self.operands.iter().map(|it| format!("d_{}", it.name)),
            call,
        )
    }

    fn vjp(&self) -> String {
        self.with_derivatives(&format!(
            "vjp_into({}, ({}), ({}))",
            self.inputs(|role| role == Role::In),
            self.derivatives(|role| role != Role::In, Role::In),
            self.derivatives(|role| role == Role::In, Role::Out)
        ))
    }

    fn jvp(&self) -> String {
        self.with_derivatives(&format!(
            "jvp_into({}, ({}), ({}, {}))",
            self.inputs(|role| role == Role::In),
            self.derivatives(|role| role == Role::In, Role::In),
            commas(self.outputs()),
            self.derivatives(|role| role == Role::Out, Role::Out)
        ))
    }

    /// The kernel has one output. The call also takes an array for its derivative by each listed input.
    fn jacobian(&self) -> String {
        let listed = || self.jacobian.iter().map(|at| &self.operands[*at]);
        let name = |input: &Operand| format!("d_{}", input.name);
        let call = format!(
            "jacobian_into({}, ({}, {}))",
            self.inputs(|role| role == Role::In),
            commas(self.outputs()),
            commas(listed().map(|it| it.view(&name(it), Role::Out)))
        );
        format!(
            "(&{:?}, {})",
            self.jacobian,
            self.calls(listed().map(name), &call)
        )
    }
}
