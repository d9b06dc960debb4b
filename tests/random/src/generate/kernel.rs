//! A kernel's signature, and the kernel as a whole.

use super::Generator;
use super::expressions::bare_tail;
use super::scope::Access;
use super::types::{Ty, USIZE, commas};
use crate::Scalar::{self, *};
use crate::operand::Operand;
use crate::program::in_module;
use crate::{Extent, Family, Program, Reduction, Role};
use fastrand::Rng;

/// The types to draw from, the usual ones several times.
pub(super) const COMMON: [Scalar; 28] = [
    Bool, Bool, I8, I16, I32, I32, I32, I64, I64, Isize, U8, U8, U16, U32, U32, U64, Usize, F16,
    Bf16, F32, F32, F32, F32, F64, F64, F64, C32, C64,
];

struct Parameter {
    name: String,
    role: Role,
    /// Without any `Option` or reference.
    ty: Ty,
    is_optional: bool,
    /// Whether the caller passes a scalar and no array.
    by_value: bool,
}

/// A parameter as the kernel writes it and as the harness sees it, before any `storage`.
pub(super) struct Declared {
    pub(super) written: String,
    pub(super) operand: Operand,
}

pub(crate) fn program(family: Family, seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let mut palette: Vec<_> = (0..rng.u8(1..5))
        .map(|_| COMMON[rng.usize(..COMMON.len())])
        .collect();
    if rng.u8(..12) == 0 && family != Family::Types {
        palette.push(Real);
    }
    let generator = Generator {
        family,
        seed,
        // The other families have more in each statement.
        statements: rng.usize(1..if family == Family::General { 18 } else { 10 }),
        may_fail: rng.u8(..3) == 0,
        may_reorder: rng.u8(..8) == 0,
        in_module: family == Family::Types && rng.u8(..4) > 0,
        rng,
        palette,
        variables: Vec::new(),
        targets: Vec::new(),
        returns: None,
        items: String::new(),
        helpers: Vec::new(),
        records: Vec::new(),
        operators: Default::default(),
        preamble: String::new(),
        names: 0,
        fuel: 0,
        inline: false,
        indent: 0,
        loops: 0,
        row_loops: 0,
        degree: 0,
        reorders: false,
    };
    generator.program()
}

impl Parameter {
    fn new(name: String, role: Role, ty: Ty) -> Self {
        Self {
            name,
            role,
            ty,
            is_optional: false,
            by_value: false,
        }
    }

    fn written(&self) -> String {
        let Self { name, ty, .. } = self;
        let passed = match (self.role, ty) {
            (Role::In, Ty::Row(..)) => format!("&{ty}"),
            (Role::In, _) => ty.to_string(),
            _ => format!("&mut {ty}"),
        };
        let out = if self.role == Role::Out {
            "#[out] "
        } else {
            ""
        };
        let dim = match ty {
            Ty::Row(_, 1) => "#[dim(m)] ",
            Ty::Matrix(_) => "#[dim(m, n)] ",
            _ => "",
        };
        match (self.is_optional, self.role) {
            (false, _) => format!("{out}{dim}{name}: {passed}"),
            (true, Role::In) => format!("{dim}{name}: Option<{passed}>"),
            (true, _) => format!("{dim}mut {name}: Option<{passed}>"),
        }
    }

    /// The element type, the core dimensions and the fixed axes.
    fn layout(&self) -> (Scalar, Vec<usize>, Vec<usize>) {
        match (&self.ty, self.ty.as_operand()) {
            (_, Some((scalar, fixed))) => (scalar, vec![], fixed),
            (&Ty::Row(scalar, dim), _) => (scalar, vec![dim], vec![]),
            (&Ty::Matrix(scalar), _) => (scalar, vec![1, 0], vec![]),
            (ty, _) => unreachable!("{ty} is not an operand"),
        }
    }

    fn declared(&self) -> Declared {
        let (scalar, core, fixed) = self.layout();
        let operand = Operand {
            is_view: core.len() == 2,
            core: core.into_iter().map(Extent::Core).collect(),
            fixed,
            is_optional: self.is_optional,
            by_value: self.by_value,
            ..Operand::new(&self.name, self.role, scalar)
        };
        let written = self.written();
        Declared { written, operand }
    }
}

impl Generator {
    fn parameters(&mut self, may_write: bool) -> Vec<Parameter> {
        let mut wanted = Vec::new();
        if self.palette.contains(&Real) {
            wanted.push((Role::In, Real.into()));
        }
        if self.rng.u8(..5) < 2 {
            let dims = self.rng.usize(1..3);
            for dim in (0..dims).chain(self.rng.bool().then_some(0)) {
                wanted.push((
                    self.pick(&[Role::In, Role::In, Role::In, Role::InOut]),
                    Ty::Row(self.scalar(), dim),
                ));
            }
            if dims == 2 && self.one_in(3) {
                wanted.push((Role::In, Ty::Matrix(self.scalar())));
            }
            for _ in 0..self.pick(&[0, 1, 1, 1, 2]) {
                wanted.push((Role::Out, Ty::Row(self.scalar(), self.rng.usize(..dims))));
            }
        }
        for _ in 0..self.rng.u8(1..4) {
            wanted.push((
                if self.one_in(6) {
                    Role::InOut
                } else {
                    Role::In
                },
                self.operand_type(),
            ));
        }
        wanted
            .iter_mut()
            .filter(|_| !may_write)
            .for_each(|(role, _)| *role = Role::In);
        let mut parameters = Vec::new();
        for (role, ty) in wanted {
            let mut parameter = Parameter::new(self.name("p"), role, ty.clone());
            let repeats_dim = parameters
                .iter()
                .any(|earlier: &Parameter| earlier.layout().1 == parameter.layout().1);
            parameter.is_optional = repeats_dim && role != Role::Out && self.one_in(8);
            parameter.by_value = role == Role::In
                && ty.scalar().is_some()
                && !parameter.is_optional
                && self.one_in(6);
            if parameter.is_optional {
                self.declare(&parameter.name, Ty::Option(Box::new(ty)), role != Role::In)
                    .is_unique = role != Role::In;
            } else if role == Role::In {
                self.declare(&parameter.name, ty, false);
            } else {
                self.declare(&parameter.name, ty, true).behind(1);
            }
            parameters.push(parameter);
        }
        parameters
    }

    /// Gives the body's variables `&mut` parameters, so that the harness sees their values.
    fn export(&mut self, parameters: &mut Vec<Parameter>) -> String {
        let is_local = |name: &str| name.starts_with('v');
        let found = self.find(Access::Read, |v| {
            is_local(&v.name) && v.ty.as_operand().is_some() && (v.is_mutable || !v.is_used)
        });
        let mut text = String::new();
        for at in found.into_iter().take(4) {
            let name = self.name("seen");
            text += &format!("*{name} = {};\n    ", self.variables[at].place);
            parameters.push(Parameter::new(
                name,
                Role::InOut,
                self.variables[at].ty.clone(),
            ));
        }
        text
    }

    /// An output row whose length is computed from that of an input row.
    fn computed_row(&mut self) -> Option<Declared> {
        self.choose(Access::Read, |it| it.ty.dim() == Some(0))
            .filter(|_| self.one_in(3))?;
        let lengths = [
            ("n / 2", 1, 0, 2),
            ("n + 1", 1, 1, 1),
            ("2 * n", 2, 0, 1),
            ("(n + 2) / 3", 1, 2, 3),
            ("3", 0, 3, 1),
        ];
        let (length, times, plus, over) = self.pick(&lengths);
        let (name, scalar) = (self.name("y"), self.scalar());
        self.declare(&name, Ty::Row(scalar, 2 + self.names), true)
            .behind(1);
        Some(Declared {
            written: format!("#[out] #[dim({length})] {name}: &mut [{scalar}]"),
            operand: Operand {
                core: vec![Extent::Computed { times, plus, over }],
                ..Operand::new(&name, Role::Out, scalar)
            },
        })
    }

    /// The parameters that only this family has.
    fn family_parameters(&mut self, may_write: bool) -> Vec<Declared> {
        match self.family {
            Family::Arrays => self.array_parameters(),
            Family::Types => {
                self.define_records();
                let mut declared = self.record_parameters(may_write);
                declared.extend(may_write.then(|| self.computed_row()).flatten());
                declared
            }
            _ => Vec::new(),
        }
    }

    /// Statements that use each view and shared output, so that none is left idle.
    fn use_views(&mut self) -> String {
        let mut lines = Vec::from_iter(self.nest());
        for at in self.find(Access::Read, |it| {
            matches!(it.ty, Ty::View(_) | Ty::Shared(..))
        }) {
            self.fuel = 3;
            let (variable, ty) = (self.variables[at].clone(), self.scalar().into());
            if let Ty::Shared(..) = variable.ty {
                lines.push(self.scatter_to(&variable));
            } else if let Some(value) = self.on_one_line(|this| this.gather(&ty)) {
                lines.push(format!("let {} = {value};", self.bind(ty)));
            }
        }
        String::from_iter(lines.into_iter().map(|line| line + "\n    "))
    }

    /// Defines the helper for `combine`, which takes the exclusive or of each result.
    fn combiner(&mut self, results: &[Ty], result: &Ty) -> String {
        let name = format!("mix{}", self.seed);
        let body = match results.len() {
            1 => "a ^ b".to_owned(),
            count => format!(
                "({})",
                commas((0..count).map(|at| format!("a.{at} ^ b.{at}")))
            ),
        };
        let mark = self.helper_mark("");
        self.items +=
            &format!("{mark}fn {name}(a: {result}, b: {result}) -> {result} {{ {body} }}\n\n");
        format!("combine = {name}")
    }

    fn result_type(&mut self, combines: bool) -> Ty {
        match self.some_record(3).filter(|ty| ty.scalars().is_some()) {
            _ if combines => self.scalar_where(|it| it.is_int() || it == Bool).into(),
            Some(record) => record,
            None => self.operand_type(),
        }
    }

    fn program(mut self) -> Program {
        let [combines, has_const] =
            [8, 8].map(|odds| self.family == Family::Types && self.one_in(odds));
        let mut parameters = self.parameters(!combines);
        let mut declared = self.family_parameters(!combines);
        if has_const {
            self.declare("K", USIZE, false);
        }
        let is_random = self.one_in(12);
        if is_random {
            self.declare("rng", Ty::Rng, true).behind(1);
        }
        let results =
            Vec::from_iter((0..self.pick(&[1, 1, 1, 2, 3])).map(|_| self.result_type(combines)));
        let result = match &results[..] {
            [only] => only.clone(),
            _ => Ty::Tuple(results.clone()),
        };
        self.returns = Some(result.clone());
        let roles = parameters.iter().map(|it| it.role);
        let fills_rows = roles
            .chain(declared.iter().map(|it| it.operand.role))
            .any(|role| role == Role::Out);
        let body = self.block(self.statements.min(9), |this| {
            let fill = fills_rows.then(|| this.row_loop()).flatten();
            let mut text = fill.map(|text| text + "\n    ").unwrap_or_default();
            text += &this.use_views();
            this.fuel = 4;
            let value = bare_tail(this.written(&result));
            if !combines {
                text += &this.export(&mut parameters);
            }
            text + &value
        });
        declared.extend(parameters.iter().map(Parameter::declared));
        let (mut written, mut operands): (Vec<_>, Vec<_>) =
            (declared.into_iter().map(|it| (it.written, it.operand))).unzip();
        written.extend(is_random.then(|| "rng: &mut Rng".to_owned()));

        let is_generic = self.palette.contains(&Real);
        let real = self.pick(&[F32, F64]);
        let is_f32_array = |it: &Operand| it.scalar == F32 && it.record.is_none() && !it.by_value;
        let may_narrow = |it: &Operand| {
            is_f32_array(it) && !it.is_optional && matches!(it.role, Role::In | Role::InOut)
        };
        let first_narrow = (operands.iter().position(may_narrow))
            .filter(|_| !is_generic && self.family != Family::Types && self.one_in(4));
        let storage = first_narrow.map(|_| self.pick(&[F16, Bf16]));
        // A later parameter may stay wide.
        let full = first_narrow
            .and_then(|first| (first + 1..operands.len()).find(|&at| is_f32_array(&operands[at])))
            .filter(|_| self.rng.bool());
        if let Some(at) = full {
            written[at] = written[at].replace("f32", "Full");
        }
        let options = [
            storage.map(|_| "storage(f16, bf16)".to_owned()),
            is_generic.then(|| "types(Real = [f32, f64])".to_owned()),
            has_const.then(|| "consts(K = [1, 3])".to_owned()),
            combines.then(|| self.combiner(&results, &result)),
        ];
        let mut options = commas(options.into_iter().flatten());
        if !options.is_empty() {
            options = format!("({options})");
        }
        for ty in results {
            let name = self.name("r");
            operands.push(Operand {
                is_returned: true,
                ..self.operand_of(&name, Role::Out, &ty)
            });
        }
        for (at, operand) in operands.iter_mut().enumerate() {
            operand.scalar = if operand.scalar == Real {
                real
            } else {
                operand.scalar
            };
            operand.stored = storage
                .filter(|_| is_f32_array(operand) && full != Some(at))
                .unwrap_or(operand.scalar);
        }
        let generics = if has_const { "<const K: usize>" } else { "" };
        let items = if self.in_module {
            in_module(&self.items, self.seed)
        } else {
            self.items
        };
        let (written, preamble, body) = (commas(written), self.preamble, &body[1..]);
        Program {
            seed: self.seed,
            family: self.family,
            marked: format!(
                "{items}#[fused_kernel{options}]\npub fn kernel{generics}({written}) -> {result} {{{preamble}{body}\n"
            ),
            instance: if has_const { "kernel::<3>" } else { "kernel" },
            operands,
            records: self
                .records
                .iter()
                .filter_map(|it| it.described())
                .collect(),
            is_random,
            real,
            degree: self.degree,
            reorders: self.reorders,
            reduction: combines.then_some(Reduction::Xor),
            has_jvp: false,
            jacobian: Vec::new(),
        }
    }
}
