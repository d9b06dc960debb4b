//! Prints the instructions that have no blocks.

use super::values::{literal, mask_type};
use super::{Emitter, each, tuple};
use crate::analysis::uniformity::Variation;
use crate::cpu::schedule::plan::Layout;
use crate::ir::{Access, Inst, InstKind, Op, Scalar, SystemValue, Value};

impl Emitter<'_> {
    /// A statement. `keyword` is `let`, or empty if the results are declared already.
    pub(super) fn instruction(self, inst: &Inst, keyword: &str) -> String {
        let (args, result) = (&inst.args[..], || inst.results[0]);
        let expression = match &inst.kind {
            InstKind::Op(op) => self.op(*op, args, result()),
            InstKind::SystemValue(context) => self.context(*context),
            InstKind::Constant(number) => self.constant(*number, result()),
            InstKind::LoadConst(number) => self.table(*number, args[0], result()),
            InstKind::LiteralTable(table) => {
                let (ty, index) = (self.ty(result()), self.name(args[0]));
                let entries = each(table.iter(), |bits| literal(*bits, ty) + ", ");
                let module = if self.varies(args[0]) { "" } else { "scalar::" };
                format!("{module}lookup_{ty}(&const {{ [{entries}] }}, {index})")
            }
            InstKind::Load(access) if self.schedule.layouts[access.operand] == Layout::Index => {
                self.coordinate(*access, result())
            }
            InstKind::Load(access) => self.widened(self.load(*access, args), result()),
            InstKind::Store(access) | InstKind::Combine(access, _) => {
                return match self
                    .interior
                    .filter(|_| self.operand(access.operand).is_shared())
                {
                    Some(plan) => self.defer(plan, inst),
                    None => self.write(inst),
                };
            }
            InstKind::Check(failure) => return self.check(args[0], failure.code),
            InstKind::Opaque(_) | InstKind::Call(_) => {
                return format!(
                    "{keyword} {} = {};",
                    self.names(&inst.results),
                    self.call(inst)
                );
            }
            other => unreachable!("the passes or the schedule remove {other:?}"),
        };
        format!("{keyword} {} = {expression};", self.name(result()))
    }

    fn coordinate(self, access: Access, result: Value) -> String {
        let (n, axis) = (access.operand, access.component);
        let first = format!("coordinates{n}[{axis}]");
        if !self.schedule.program.signature.is_position(access) {
            return first;
        }
        let moved = format!("{first}.wrapping_add(at as u64 * view{n}.step as u64)");
        match self.version.uniformity.variation(result) {
            Variation::Linear(_) => first + ".wrapping_add(at as u64)",
            Variation::Uniform => moved,
            Variation::Varying => format!(
                "add_u64(splat_u64({moved}), and_u64(iota_u64(0), splat_u64(-view{n}.step as u64)))"
            ),
        }
    }

    fn context(self, context: SystemValue) -> String {
        match context {
            SystemValue::Dim(dim) => format!("dim{dim}"),
            SystemValue::Present(operand) => format!("!view{operand}.ptr.is_null()"),
            SystemValue::Index if self.version.uniformity.is_across() => {
                "load_u64(frame.indices.add(at), rest)".into()
            }
            SystemValue::Index => "*frame.indices.add(at)".into(),
            SystemValue::SeedKey => "frame.seed[0]".into(),
            SystemValue::SeedOffset => "frame.seed[1]".into(),
        }
    }

    fn op(self, op: Op, args: &[Value], result: Value) -> String {
        let (stem, from, to) = (op.name(), self.ty(args[args.len() - 1]), self.ty(result));
        let name = match op {
            Op::Cast => format!("cast_{from}_{to}"),
            Op::F16ToF32 | Op::F32ToF16 => stem.to_owned(),
            Op::FromBits => format!("from_bits_{to}"),
            _ => format!("{stem}_{from}"),
        };
        if self.version.uniformity.variation(result) != Variation::Varying {
            let is_lone = op == Op::F16ToF32 && self.schedule.widens_singly;
            return format!(
                "scalar::{}{name}{}",
                if is_lone { "lone_" } else { "" },
                self.names(args)
            );
        }
        if let Some((float, limit)) = self.clamped_cast(op, args) {
            return format!("cast_clamped_f32({}, {limit}f32)", self.vector(float));
        }
        match (op, args) {
            _ if from == Scalar::Bool => {
                let mask = self.suffix(result);
                format!(
                    "{stem}_{mask}{}",
                    tuple(args, |arg| self.vector_as(*arg, mask))
                )
            }
            (Op::Cast, &[value])
                if to.is_int()
                    && to.bits() == 32
                    && matches!(
                        self.version.uniformity.variation(value),
                        Variation::Linear(_)
                    ) =>
            {
                let lanes = self.linear_as_i32(value);
                if to.is_signed() {
                    lanes
                } else {
                    format!("cast_i32_u32({lanes})")
                }
            }
            (Op::Shl | Op::Shr, &[value, count]) if !self.varies(count) => {
                let (value, count, bits) = (self.vector(value), self.name(count), from.bits());
                format!("{stem}_by_{from}({value}, {count} as u32 % {bits})")
            }
            (Op::Select, &[condition, a, b]) => {
                let sides = format!("{}, {}", self.vector(a), self.vector(b));
                let mask = self.vector_as(condition, mask_type(from.bits()));
                // x86's minimum and maximum of floats are exactly these selections.
                let test = self.version.definitions[condition.index()];
                match test
                    .filter(|test| matches!(test.kind, InstKind::Op(Op::Lt)) && from.is_float())
                {
                    Some(test) if test.args == [a, b] => format!("select_lt_{from}({sides})"),
                    Some(test) if test.args == [b, a] => format!("select_gt_{from}({sides})"),
                    _ if from.is_float() && self.bits(b) == Some(0) => {
                        format!("keep_{from}({mask}, {})", self.vector(a))
                    }
                    _ => format!("{name}({mask}, {sides})"),
                }
            }
            _ => name + &tuple(args, |arg| self.vector(*arg)),
        }
    }

    /// The float and the limit, if the operation is `(float as i32).max(0).min(limit)`. Fission may part those
    /// three, so this is only for an interior.
    fn clamped_cast(self, op: Op, args: &[Value]) -> Option<(Value, u64)> {
        let args_of = |value: Value, wanted: Op| {
            let inst = self.version.definitions[value.index()]?;
            matches!(inst.kind, InstKind::Op(op) if op == wanted).then_some(&inst.args[..])
        };
        (op == Op::Min && self.interior.is_some() && self.ty(args[0]) == Scalar::I32)
            .then_some(())?;
        let limit = self
            .bits(args[1])
            .filter(|limit| *limit < 1 << 31 && *limit as f32 as u64 == *limit)?;
        let raised = args_of(args[0], Op::Max).filter(|args| self.bits(args[1]) == Some(0))?;
        let float = args_of(raised[0], Op::Cast)?[0];
        (self.ty(float) == Scalar::F32).then_some((float, limit))
    }

    /// Calls a scalar function, once for each active lane if its results vary. Values travel as 64-bit words.
    fn call(self, inst: &Inst) -> String {
        let (mut arrays, results) = (String::new(), inst.results.iter().copied().enumerate());
        let words = inst.args.iter().enumerate().map(|(n, &arg)| {
            let (name, suffix) = (self.name(arg), self.suffix(arg));
            if !self.varies(arg) {
                format!("to_word({name})")
            } else if self.ty(arg) == Scalar::Bool {
                format!("bits_{suffix}({name}) >> lane & 1")
            } else {
                arrays += &format!("let argument{n} = to_array_{suffix}({});", self.vector(arg));
                format!("to_word(argument{n}[lane])")
            }
        });
        let words = self.call_on_words(inst, &words.collect::<Vec<_>>());
        if !self.has_lanes
            || !(matches!(inst.kind, InstKind::Opaque(_)) || self.varies(inst.results[0]))
        {
            let values = tuple(results, |(n, value)| {
                format!("from_word::<{}>(words[{n}])", self.ty(value))
            });
            return format!("{{ let words = {words}; {values} }}");
        }
        let mut stores = String::new();
        let values = tuple(results, |(n, value)| {
            let is_mask = self.ty(value) == Scalar::Bool;
            let ty = if is_mask { Scalar::U32 } else { self.ty(value) };
            arrays += &format!("let mut result{n} = [{}; LANES];", literal(0, ty));
            stores += &format!("result{n}[lane] = from_word(words[{n}]);");
            self.widened(format!("from_array_{ty}(result{n})"), value)
        });
        let (m, active) = (self.control(), self.active(self.control()));
        format!(
            "{{ {arrays} for lane in set_lanes(bits_{m}({active})) {{ let words = {words}; {stores} }} {values} }}"
        )
    }

    /// The array of a call's results, as words.
    fn call_on_words(self, inst: &Inst, words: &[String]) -> String {
        let count = inst.results.len();
        match &inst.kind {
            InstKind::Opaque(number) => {
                let (variant, words) = (self.variant, words.join(", "));
                format!("call_opaque::<{count}>(OPAQUES_{variant}[{number}], &[{words}])")
            }
            InstKind::Call(call) => {
                let name = &call.name;
                let args = tuple(words, |word| format!("from_word({word})"));
                let parts = tuple(0..count, |n| format!("part{n}"));
                let pattern = if count == 1 { "part0" } else { &parts };
                let words = each(0..count, |n| format!("to_word(part{n}), "));
                format!(
                    "{{ let {pattern} = ::fused_kernel::__private::library::{name}{args}; [{words}] }}"
                )
            }
            _ => unreachable!("only calls come here"),
        }
    }
}
