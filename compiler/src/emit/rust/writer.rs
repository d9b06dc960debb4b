//! Writes straight-line code: values, masks and operations.

use std::fmt::Write;

use super::delay::Delayed;
use super::lanes::{Class, Lanes, Mode};
use crate::ir::{Block, Context, Inst, Kind, Op, Scalar, Value};
use crate::program::Program;

/// With debug info, rustc nests a scope for each `let`, and overflows its stack on thousands.
pub(super) const MOST_LETS: usize = 400;

/// Appends a formatted line.
macro_rules! put {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.push(&text)
    }};
}
pub(super) use put;

pub(super) struct Writer<'p> {
    pub(super) program: &'p Program,
    pub(super) mode: Mode,
    pub(super) lanes: Lanes,
    pub(super) definitions: Vec<Option<&'p Inst>>,
    /// The number of the variant, which its constants and opaque helpers are named by.
    pub(super) variant: usize,
    /// The type of mask that control flow uses: that of most comparisons.
    pub(super) native: &'static str,
    /// The mask type of each `bool` that does not have the native one.
    widths: Vec<Option<&'static str>>,
    /// Whether the code being written has lanes.
    pub(super) vector: bool,
    /// The variable that holds the lanes which run this code, unless all that have data do.
    pub(super) mask: Option<String>,
    /// Whether lanes can fail, and are then noted in `failed` and `codes`.
    pub(super) fallible: bool,
    /// Whether the block's values are declared already.
    declared: bool,
    /// The sweeps with lanes written so far.
    pub(super) sweeps: usize,
    /// Whether light sweeps get a second loop, over whole groups of 64 iterations.
    pub(super) unrolls: bool,
    /// The outputs that may have to be added to memory.
    pub(super) adding: Vec<usize>,
    pub(super) delayed: Delayed<'p>,
    temporaries: usize,
    pub(super) text: String,
}

pub(super) fn mask_for(ty: Scalar) -> &'static str {
    if ty.bits() == 64 { "m64" } else { "m32" }
}

pub(super) fn literal(bits: u64, ty: Scalar) -> String {
    match ty {
        Scalar::Bool => (bits == 1).to_string(),
        Scalar::F32 if ty.float(bits).is_finite() => {
            format!("{:?}f32", f32::from_bits(bits as u32))
        }
        Scalar::F64 if ty.float(bits).is_finite() => format!("{:?}f64", f64::from_bits(bits)),
        Scalar::F32 | Scalar::F64 => format!("{ty}::from_bits({bits:#x})"),
        _ => format!("{}{ty}", ty.integer(bits)),
    }
}

/// A tuple, or a tuple pattern, of any length.
pub(super) fn tuple(items: impl IntoIterator<Item = String>) -> String {
    format!(
        "({})",
        items
            .into_iter()
            .map(|item| item + ", ")
            .collect::<String>()
    )
}

impl<'p> Writer<'p> {
    pub(super) fn new(program: &'p Program, mode: Mode, variant: usize) -> Self {
        let (function, lanes) = (program.on_cpu(), Lanes::of(program.on_cpu(), mode));
        let mut wide = 0;
        function.body.walk(&mut |inst| {
            if matches!(
                inst.kind,
                Kind::Op(Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Select)
            ) && lanes.varies(inst.results[0])
            {
                wide += if function.ty(inst.args[1]).bits() == 64 {
                    1
                } else {
                    -1
                };
            }
        });
        Self {
            program,
            mode,
            lanes,
            definitions: function.definitions(),
            variant,
            native: if wide > 0 { "m64" } else { "m32" },
            widths: vec![None; function.values.len()],
            vector: mode == Mode::Across,
            mask: None,
            fallible: false,
            declared: false,
            sweeps: 0,
            unrolls: false,
            adding: (0..program.signature.operands.len())
                .filter(|operand| program.can_add(*operand))
                .collect(),
            delayed: Delayed::of(program),
            temporaries: 0,
            text: String::new(),
        }
    }

    pub(super) fn push(&mut self, line: &str) {
        let _ = writeln!(self.text, "{line}");
    }

    pub(super) fn temporary(&mut self, stem: &str) -> String {
        self.temporaries += 1;
        format!("{stem}{}", self.temporaries)
    }

    pub(super) fn ty(&self, value: Value) -> Scalar {
        self.program.on_cpu().ty(value)
    }

    pub(super) fn bits(&self, value: Value) -> Option<u64> {
        match self.definitions[value.index()]?.kind {
            Kind::Literal(bits) => Some(bits),
            _ => None,
        }
    }

    /// The value's variable, or its literal. For a linear value, that is the first lane.
    pub(super) fn name(&self, value: Value) -> String {
        if let Some(bits) = self.bits(value) {
            return literal(bits, self.ty(value));
        }
        // The suffix keeps it apart from the names of the operations, which end in a type.
        let name = self.program.on_cpu().values[value.index()].name.as_deref();
        format!(
            "{}_{}",
            name.filter(|name| name.is_ascii()).unwrap_or("v"),
            value.0
        )
    }

    pub(super) fn names(&self, values: &[Value]) -> String {
        tuple(values.iter().map(|value| self.name(*value)))
    }

    /// The suffix of the vector operations on this value's type.
    pub(super) fn suffix(&self, value: Value) -> &'static str {
        match self.ty(value) {
            Scalar::Bool => self.widths[value.index()].unwrap_or(self.native),
            ty => ty.name(),
        }
    }

    /// The value as a vector with this suffix, which only for a mask can differ from its own.
    pub(super) fn vector_as(&self, value: Value, suffix: &str) -> String {
        let name = self.name(value);
        match self.lanes.class(value) {
            Class::Uniform => format!("splat_{suffix}({name})"),
            Class::Linear => format!("iota_u64({name})"),
            Class::Varying => convert(name, self.suffix(value), suffix),
        }
    }

    pub(super) fn vector(&self, value: Value) -> String {
        self.vector_as(value, self.suffix(value))
    }

    /// The value in the form that `target` has.
    pub(super) fn like(&self, value: Value, target: Value) -> String {
        if self.lanes.varies(target) {
            self.vector_as(value, self.suffix(target))
        } else {
            self.name(value)
        }
    }

    pub(super) fn zero(&self, value: Value) -> String {
        format!(
            "splat_{}({})",
            self.suffix(value),
            literal(0, self.ty(value))
        )
    }

    /// Chooses between two vectors like `target` by a native mask.
    pub(super) fn blend(&self, mask: &str, target: Value, then: &str, otherwise: &str) -> String {
        let suffix = self.suffix(target);
        let wanted = if self.ty(target) == Scalar::Bool {
            suffix
        } else {
            mask_for(self.ty(target))
        };
        format!(
            "select_{suffix}({}, {then}, {otherwise})",
            convert(mask.to_owned(), self.native, wanted)
        )
    }

    /// The lanes that have data, run this code and have not failed, as a native mask.
    pub(super) fn active(&self) -> String {
        let running = self
            .mask
            .clone()
            .unwrap_or_else(|| convert("first_lanes(rest)".into(), "m32", self.native));
        if self.fallible {
            format!("and_not_{}({running}, failed)", self.native)
        } else {
            running
        }
    }

    pub(super) fn define(&mut self, pattern: &str, expression: &str) {
        let keyword = if self.declared { "" } else { "let " };
        put!(self, "{keyword}{pattern} = {expression};");
    }

    pub(super) fn block(&mut self, block: &'p Block) {
        self.insts(&block.insts);
    }

    pub(super) fn insts(&mut self, insts: &'p [Inst]) {
        let outer = std::mem::replace(&mut self.declared, insts.len() > MOST_LETS);
        if self.declared {
            let simple = insts.iter().filter(|inst| {
                inst.blocks().next().is_none() && !matches!(inst.kind, Kind::Literal(_))
            });
            put!(
                self,
                "let {};",
                self.names(
                    &simple
                        .flat_map(|inst| inst.results.clone())
                        .collect::<Vec<_>>()
                )
            );
        }
        insts.iter().for_each(|inst| self.inst(inst));
        self.declared = outer;
    }

    pub(super) fn inst(&mut self, inst: &'p Inst) {
        self.statement(inst);
        self.release_after(inst);
    }

    fn statement(&mut self, inst: &'p Inst) {
        let expression = match &inst.kind {
            Kind::Literal(_) => return,
            Kind::Op(op) => self.op(*op, &inst.args, inst.results[0]),
            Kind::Context(context) => self.context(*context),
            Kind::Constant(number) => self.constant(*number, inst.results[0]),
            Kind::Table(number) => self.table(*number, inst.args[0], inst.results[0]),
            Kind::Lookup(table) => {
                let (ty, index) = (self.ty(inst.results[0]), inst.args[0]);
                let entries: Vec<_> = table.iter().map(|bits| literal(*bits, ty)).collect();
                let module = if self.lanes.varies(index) {
                    ""
                } else {
                    "scalar::"
                };
                format!(
                    "{module}lookup_{ty}(&const {{ [{}] }}, {})",
                    entries.join(", "),
                    self.name(index)
                )
            }
            Kind::Load(access) => self.load(*access, &inst.args, inst.results[0]),
            Kind::Store(access) => return self.store(*access, &inst.args),
            Kind::Check(failure) => return self.check(inst.args[0], failure.code),
            Kind::Opaque(_) | Kind::Call(_) => return self.call(inst),
            Kind::If(arms) => return self.branch(inst, arms),
            Kind::Loop(repeat) => return self.repeat(inst, repeat),
            Kind::Sweep(sweep) => return self.sweep(inst, sweep),
            other => unreachable!("the passes remove {other:?}"),
        };
        self.define(&self.name(inst.results[0]), &expression);
    }

    fn context(&self, context: Context) -> String {
        match context {
            Context::Dim(dim) => format!("dim{dim}"),
            Context::Present(operand) => format!("!view{operand}.ptr.is_null()"),
            Context::Index if self.mode == Mode::Across => {
                "load_u64(frame.indices.add(at), rest)".into()
            }
            Context::Index => "*frame.indices.add(at)".into(),
            Context::SeedKey => "frame.seed[0]".into(),
            Context::SeedOffset => "frame.seed[1]".into(),
        }
    }

    fn op(&mut self, op: Op, args: &[Value], result: Value) -> String {
        let (from, to) = (self.ty(args[args.len() - 1]), self.ty(result));
        let name = match op {
            Op::Cast => format!("cast_{from}_{to}"),
            Op::F16ToF32 | Op::F32ToF16 => op.name().to_owned(),
            Op::FromBits => format!("from_bits_{to}"),
            _ => format!("{}_{from}", op.name()),
        };
        if self.lanes.class(result) != Class::Varying {
            return format!("scalar::{name}{}", self.names(args));
        }
        if to == Scalar::Bool {
            let first = args
                .iter()
                .find(|arg| self.lanes.varies(**arg))
                .expect("the result varies");
            self.widths[result.index()] = Some(if from == Scalar::Bool {
                self.suffix(*first)
            } else {
                mask_for(from)
            });
        }
        match (op, args) {
            _ if from == Scalar::Bool => {
                let width = self.suffix(result);
                format!(
                    "{}_{width}{}",
                    op.name(),
                    tuple(args.iter().map(|arg| self.vector_as(*arg, width)))
                )
            }
            (Op::Shl | Op::Shr, [value, count]) if !self.lanes.varies(*count) => {
                format!(
                    "{}_by_{from}({}, {} as u32 % {})",
                    op.name(),
                    self.vector(*value),
                    self.name(*count),
                    from.bits()
                )
            }
            (Op::Select, [condition, a, b]) => {
                let (then, otherwise) = (self.vector(*a), self.vector(*b));
                match self.definitions[condition.index()]
                    .filter(|test| matches!(test.kind, Kind::Op(Op::Lt)) && from.is_float())
                {
                    Some(test) if test.args == [*a, *b] => {
                        format!("select_lt_{from}({then}, {otherwise})")
                    }
                    Some(test) if test.args == [*b, *a] => {
                        format!("select_gt_{from}({then}, {otherwise})")
                    }
                    _ => format!(
                        "{name}({}, {then}, {otherwise})",
                        self.vector_as(*condition, mask_for(from))
                    ),
                }
            }
            _ => format!("{name}{}", tuple(args.iter().map(|arg| self.vector(*arg)))),
        }
    }

    fn check(&mut self, holds: Value, code: u32) {
        if !self.vector {
            return put!(self, "if !{} {{ return Err({code}); }}", self.name(holds));
        }
        let (m, failing) = (self.native, self.temporary("failing"));
        put!(
            self,
            "let {failing} = and_not_{m}({}, {});",
            self.active(),
            self.vector_as(holds, m)
        );
        put!(self, "if any_{m}({failing}) {{");
        put!(
            self,
            "note_failure(&mut codes, bits_{m}({failing}), {code}); failed = or_{m}(failed, {failing}); }}"
        );
    }

    /// Calls a scalar function once for each active lane. Its arguments and results travel as words.
    fn call(&mut self, inst: &Inst) {
        let per_lane = self.vector
            && (matches!(inst.kind, Kind::Opaque(_)) || self.lanes.varies(inst.results[0]));
        let mut prologue = String::new();
        let words = inst.args.iter().enumerate().map(|(at, arg)| {
            if !self.lanes.varies(*arg) {
                return format!("to_word({})", self.name(*arg));
            }
            if self.ty(*arg) == Scalar::Bool {
                return format!(
                    "bits_{}({}) >> lane & 1",
                    self.suffix(*arg),
                    self.name(*arg)
                );
            }
            prologue += &format!(
                "let argument{at} = to_array_{}({});",
                self.ty(*arg),
                self.vector(*arg)
            );
            format!("to_word(argument{at}[lane])")
        });
        let words: Vec<_> = words.collect();
        let count = inst.results.len();
        let results = match &inst.kind {
            Kind::Call(call) => {
                let (args, parts) = (
                    tuple(words.iter().map(|word| format!("from_word({word})"))),
                    (0..count).map(|at| format!("part{at}")),
                );
                let pattern = if count == 1 {
                    "part0".to_owned()
                } else {
                    tuple(parts.clone())
                };
                let words: Vec<_> = parts.map(|part| format!("to_word({part})")).collect();
                format!(
                    "{{ let {pattern} = ::fused_kernel::__private::library::{}{args}; [{}] }}",
                    call.name,
                    words.join(", ")
                )
            }
            Kind::Opaque(number) => format!(
                "call_opaque::<{count}>(OPAQUES_{}[{number}], &[{}])",
                self.variant,
                words.join(", ")
            ),
            _ => unreachable!("only calls come here"),
        };
        let mut values = Vec::new();
        let mut stores = String::new();
        for (at, result) in inst.results.iter().enumerate() {
            let ty = self.ty(*result);
            let held = if ty == Scalar::Bool { Scalar::U32 } else { ty };
            let vector = format!("from_array_{held}(result{at})");
            values.push(match ty {
                _ if !per_lane => format!("from_word::<{ty}>(words[{at}])"),
                Scalar::Bool => convert(
                    format!("ne_u32({vector}, splat_u32(0))"),
                    "m32",
                    self.native,
                ),
                _ => vector,
            });
            prologue += &format!("let mut result{at} = [{}; LANES];", literal(0, held));
            stores += &format!("result{at}[lane] = from_word(words[{at}]);");
        }
        let (values, lanes) = (
            tuple(values),
            format!("bits_{}({})", self.native, self.active()),
        );
        let expression = match per_lane {
            true => format!(
                "{{ {prologue} for lane in set_lanes({lanes}) {{ let words = {results}; {stores} }} {values} }}"
            ),
            false => format!("{{ let words = {results}; {values} }}"),
        };
        self.define(&self.names(&inst.results), &expression);
    }
}

/// A mask as another type of mask.
pub(super) fn convert(mask: String, from: &str, to: &str) -> String {
    if from == to {
        mask
    } else {
        format!("cast_{from}_{to}({mask})")
    }
}
