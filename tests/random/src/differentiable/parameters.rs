//! The parameters and results that a kernel draws from.

use crate::operand::Operand;
use crate::{Addressing, Extent, Family, Role, Scalar};
use fastrand::Rng;

/// What the body does with a parameter or a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// Reads its elements, which are floats.
    Read,
    /// Reads and writes its elements, which are floats.
    Write,
    /// Only the code that names it knows.
    Special,
}

pub(super) struct Parameter {
    pub(super) name: &'static str,
    /// The type, after any attributes.
    pub(super) ty: &'static str,
    /// The length of each axis, as the body writes it.
    pub(super) axes: &'static [&'static str],
    pub(super) used: Use,
    pub(super) is_returned: bool,
    /// A statement that the body starts with.
    pub(super) preamble: &'static str,
    /// How many kernels in a hundred have it.
    chance: u8,
}

const fn parameter(
    name: &'static str,
    ty: &'static str,
    axes: &'static [&'static str],
    used: Use,
    chance: u8,
) -> Parameter {
    Parameter {
        name,
        ty,
        axes,
        used,
        is_returned: false,
        preamble: "",
        chance,
    }
}

impl Parameter {
    const fn returned(self) -> Self {
        Self {
            is_returned: true,
            ..self
        }
    }

    const fn after(self, preamble: &'static str) -> Self {
        Self { preamble, ..self }
    }

    /// `None` for the `Rng`. The plain function is in `f64`, and `real` is the type of the arrays.
    pub(super) fn operand(&self, real: Scalar, seed: u64) -> Option<Operand> {
        use Scalar::{C32, C64, F32, F64, U16, U32, Usize, Variant};
        let has = |text| self.ty.contains(text);
        let (scalar, stored) = match real {
            _ if has("Rng") => return None,
            _ if has("u32") => (U32, U32),
            _ if has("usize") => (Usize, Usize),
            F32 if has("Complex") => (C64, C32),
            _ if has("Complex") => (C64, C64),
            _ => (F64, real),
        };
        let core = self.axes.iter().filter_map(|axis| match *axis {
            "n" => Some(Extent::Core(0)),
            "m" => Some(Extent::Core(1)),
            "row" => Some(Extent::Along {
                from_end: 1,
                times: 1,
            }),
            "column" => Some(Extent::Along {
                from_end: 0,
                times: 1,
            }),
            "half" => Some(Extent::Computed {
                times: 1,
                plus: 2,
                over: 2,
            }),
            "free" => Some(Extent::Free),
            _ => None,
        });
        let fixed = |axis: &&str| axis.strip_suffix("usize")?.parse::<usize>().ok();
        let role = match self.is_returned || has("#[out]") {
            true => Role::Out,
            false if has("ViewMut") => Role::Summed,
            false => Role::In,
        };
        let records = [
            ("Point", vec![F64; 2]),
            ("Body", vec![U16, F64, F64, Variant(2), F64, F64]),
        ];
        let record = records.into_iter().find(|(name, _)| has(name));
        Some(Operand {
            addressing: match has("ArrayView") && !has("#[dim") {
                true => Addressing::Whole,
                false if has("#[index]") => Addressing::Ranges,
                false => Addressing::Broadcast,
            },
            stored,
            record: record.map(|(name, fields)| (format!("{name}_{seed}"), fields)),
            core: core.collect(),
            fixed: self.axes.iter().filter_map(fixed).collect(),
            is_view: has("ArrayView"),
            is_optional: has("Option"),
            is_returned: self.is_returned,
            ..Operand::new(self.name, role, scalar)
        })
    }
}

use Use::{Read, Special, Write};

#[rustfmt::skip]
static OF_ROW_KERNELS: &[Parameter] = &[
    parameter("x", "&[Real]", &["n"], Read, 100).after("let n = x.len();"),
    parameter("w", "&[Real]", &["n"], Read, 100),
    parameter("v", "#[dim(m)] &[Real]", &["m"], Read, 30).after("let m = v.len();"),
    parameter("a", "#[dim(m, n)] ArrayView2<Real>", &["m", "n"], Read, 22),
    parameter("p", "&[[Real; 2]]", &["n", "2usize"], Read, 15),
    parameter("bias", "Option<&[Real]>", &["n"], Special, 20),
    parameter("order", "&[u32]", &["n"], Special, 20),
    parameter("waves", "&[Complex<Real>]", &["n"], Special, 10),
    parameter("y", "#[out] &mut [Real]", &["n"], Write, 85),
    parameter("z", "#[out] &mut [Real]", &["n"], Write, 25),
    parameter("u", "#[out] #[dim(m)] &mut [Real]", &["m"], Write, 15),
    parameter("b", "#[out] #[dim(m, n)] ArrayViewMut2<Real>", &["m", "n"], Write, 15),
    parameter("e", "#[out] &mut [[Real; 2]]", &["n", "2usize"], Write, 15),
    parameter("counts", "#[out] &mut [u32]", &["n"], Special, 25),
    parameter("poles", "#[out] &mut [Real]", &["n"], Special, 15),
];

#[rustfmt::skip]
static OF_ELEMENTWISE_KERNELS: &[Parameter] = &[
    parameter("x", "[Real; 3]", &["3usize"], Read, 100),
    parameter("w", "Real", &[], Read, 100),
    parameter("y", "[Real; 3]", &["3usize"], Write, 50).returned().after("let mut y: [Real; 3] = [0.0; 3];"),
];

#[rustfmt::skip]
static OF_ALL_KERNELS: &[Parameter] = &[
    parameter("k", "Real", &[], Special, 100),
    parameter("gain", "Option<Real>", &[], Special, 20),
    parameter("shift", "usize", &[], Special, 25),
    parameter("c", "Complex<Real>", &[], Special, 15),
    parameter("rng", "&mut Rng", &[], Special, 10),
    parameter("value", "Real", &[], Special, 100).returned(),
    parameter("wave", "Complex<Real>", &[], Special, 8).returned(),
    parameter("pole", "Real", &[], Special, 12).returned(),
];

static OF_RECURRENCES: &[Parameter] = &[parameter("steps", "u32", &[], Special, 100)];

#[rustfmt::skip]
static OF_GATHERS: &[Parameter] = &[
    parameter("at", "#[index] [usize; 2]", &["2usize"], Special, 100).after("let [row, column] = at;"),
    parameter("image", "ArrayView2<Real>", &["row", "column"], Special, 85),
    parameter("table", "ArrayView1<Real>", &["free"], Special, 50),
    parameter("pairs", "ArrayView2<[Real; 2]>", &["row", "column", "2usize"], Special, 25),
    parameter("sums", "ArrayViewMut1<Real>", &["free"], Special, 40),
    parameter("grid", "ArrayViewMut2<Real>", &["row", "column"], Special, 20),
    parameter("vectors", "ArrayView2<Real>", &["free", "n"], Special, 50),
    parameter("totals", "ArrayViewMut2<Real>", &["free", "n"], Special, 40),
    parameter("hits", "ArrayViewMut1<u32>", &["column"], Special, 10),
];

#[rustfmt::skip]
static OF_STRUCTS: &[Parameter] = &[
    parameter("body", "Body$", &[], Special, 100),
    parameter("bodies", "&[Body$]", &["n"], Special, 60),
    parameter("trail", "#[out] &mut [Point$]", &["n"], Special, 25),
    parameter("pooled", "#[out] #[dim((n + 2) / 2)] &mut [Real]", &["half"], Write, 25).after("let half = pooled.len();"),
    parameter("scale", "Scale", &[], Read, 10).after("let scale: Real = (scale * scale - Scale::one()).to_f64().unwrap();"),
    parameter("point", "Point$", &[], Special, 40).returned(),
];

/// A kernel's parameters and results, and the lengths of the axes that its loops run along.
pub(super) fn choose(
    family: Family,
    rng: &mut Rng,
) -> (Vec<&'static Parameter>, &'static [&'static str]) {
    let (more, rows_in_five) = match family {
        Family::Recurrences => (OF_RECURRENCES, 3),
        Family::Gathers => (OF_GATHERS, 2),
        Family::Structs => (OF_STRUCTS, 3),
        _ => (&[][..], 4),
    };
    let has_rows = rng.u8(..5) < rows_in_five;
    let own = match has_rows {
        true => OF_ROW_KERNELS,
        false => OF_ELEMENTWISE_KERNELS,
    };
    let is_row = |it: &Parameter| matches!(it.axes, ["n" | "half"] | ["free", "n"]);
    let more = more.iter().filter(|it| has_rows || !is_row(it));
    let all = own.iter().chain(more).chain(OF_ALL_KERNELS);
    let mut chosen = Vec::from_iter(all.filter(|parameter| rng.u8(..100) < parameter.chance));
    // The results come after the parameters, and an `Rng` is the last of those.
    chosen.sort_by_key(|parameter| parameter.is_returned);
    let has_m = chosen.iter().any(|parameter| parameter.axes.contains(&"m"));
    if has_m && chosen.iter().all(|parameter| parameter.name != "v") {
        let defines_m = own.iter().filter(|parameter| parameter.name == "v");
        chosen.splice(2..2, defines_m);
    }
    let axes: &[_] = match (has_rows, has_m) {
        (false, _) => &["3usize"],
        (true, false) => &["n"],
        (true, true) => &["n", "n", "m"],
    };
    (chosen, axes)
}

/// The parameter list and the result type.
pub(super) fn signature(parameters: &[&Parameter]) -> (String, String) {
    let (mut passed, mut returned) = (Vec::new(), Vec::new());
    for Parameter {
        name,
        ty,
        is_returned,
        ..
    } in parameters
    {
        let (attributes, ty) = ty.split_at(ty.rfind("] ").map_or(0, |end| end + 2));
        match is_returned {
            true => returned.push(ty.to_owned()),
            false if ty.contains("ViewMut") => passed.push(format!("{attributes}mut {name}: {ty}")),
            false => passed.push(format!("{attributes}{name}: {ty}")),
        }
    }
    (passed.join(", "), tuple(&returned))
}

/// The items as a tuple, or the only one alone.
pub(super) fn tuple(items: &[String]) -> String {
    match items {
        [only] => only.clone(),
        _ => format!("({})", items.join(", ")),
    }
}
