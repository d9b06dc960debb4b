//! A kernel's signature, and the kernel as a whole.

use super::Generator;
use super::expressions::bare_tail;
use super::scope::Access;
use super::types::{Ty, commas};
use crate::Scalar::{self, *};
use crate::program::{Family, Operand, Program, Role};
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
    is_returned: bool,
    /// Whether the caller passes a scalar and no array.
    by_value: bool,
}

pub(crate) fn program(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let mut palette: Vec<_> = (0..rng.u8(1..5))
        .map(|_| COMMON[rng.usize(..COMMON.len())])
        .collect();
    if rng.u8(..12) == 0 {
        palette.push(Real);
    }
    let generator = Generator {
        seed,
        statements: rng.usize(1..18),
        may_fail: rng.u8(..3) == 0,
        may_reorder: rng.u8(..8) == 0,
        rng,
        palette,
        variables: Vec::new(),
        targets: Vec::new(),
        returns: None,
        items: String::new(),
        helpers: Vec::new(),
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
            is_returned: false,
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

    /// `real` is what `Real` stands for, and `storage` how `f32` arrays are stored.
    fn operand(&self, real: Scalar, storage: Option<Scalar>) -> Operand {
        let (scalar, core, fixed) = self.layout();
        let scalar = if scalar == Real { real } else { scalar };
        let narrow = storage.filter(|_| scalar == F32 && !self.by_value);
        Operand {
            name: self.name.clone(),
            role: self.role,
            scalar,
            stored: narrow.unwrap_or(scalar),
            core,
            fixed,
            is_optional: self.is_optional,
            is_returned: self.is_returned,
            by_value: self.by_value,
        }
    }
}

impl Generator {
    fn parameters(&mut self) -> Vec<Parameter> {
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

    fn program(mut self) -> Program {
        let mut parameters = self.parameters();
        let is_random = self.one_in(12);
        if is_random {
            self.declare("rng", Ty::Rng, true).behind(1);
        }
        let results: Vec<_> = (0..self.pick(&[1, 1, 1, 2, 3]))
            .map(|_| self.operand_type())
            .collect();
        let result = if let [only] = &results[..] {
            only.clone()
        } else {
            Ty::Tuple(results.clone())
        };
        self.returns = Some(result.clone());
        let fills_rows = parameters
            .iter()
            .any(|parameter| parameter.role == Role::Out);
        let body = self.block(self.statements.min(9), |this| {
            let fill = if fills_rows {
                this.row_loop().map(|text| text + "\n    ")
            } else {
                None
            };
            this.fuel = 4;
            let value = bare_tail(this.written(&result));
            fill.unwrap_or_default() + &this.export(&mut parameters) + &value
        });

        let is_generic = self.palette.contains(&Real);
        let real = self.pick(&[F32, F64]);
        let has_f32_array = parameters
            .iter()
            .any(|p| p.layout().0 == F32 && !p.by_value && !p.is_optional && p.role != Role::Out);
        let storage =
            (has_f32_array && !is_generic && self.one_in(4)).then(|| self.pick(&[F16, Bf16]));
        let options = match storage {
            Some(_) => "(storage(f16, bf16))",
            None if is_generic => "(types(Real = [f32, f64]))",
            None => "",
        };
        let written = commas(
            parameters
                .iter()
                .map(Parameter::written)
                .chain(is_random.then(|| "rng: &mut Rng".to_owned())),
        );
        let marked = format!(
            "{}#[fused_kernel{options}]\npub fn kernel({written}) -> {result} {body}\n",
            self.items
        );
        for ty in results {
            parameters.push(Parameter {
                is_returned: true,
                ..Parameter::new(self.name("r"), Role::Out, ty)
            });
        }
        Program {
            seed: self.seed,
            family: Family::General,
            marked,
            operands: Vec::from_iter(parameters.iter().map(|it| it.operand(real, storage))),
            is_random,
            real,
            degree: self.degree,
            reorders: self.reorders,
            reduction: None,
        }
    }
}
