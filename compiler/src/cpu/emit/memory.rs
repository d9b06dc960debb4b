//! Prints loads and stores, and reads of named constants.

use super::values::{literal, splat};
use super::{Emitter, each};
use crate::analysis::uniformity::Variation;
use crate::ir::{Access, Scalar, Value};

/// The type by which memory of this type is accessed.
pub(super) fn in_memory(ty: Scalar) -> Scalar {
    match ty {
        Scalar::Bool | Scalar::F16 | Scalar::Bf16 => ty.unsigned(),
        Scalar::Isize | Scalar::Usize => ty.register(),
        other => other,
    }
}

/// The address of this component in the current vector's first element or row.
pub(super) fn pointer(Access { operand, component }: Access) -> String {
    match component {
        0 => format!("data{operand}"),
        _ => format!("data{operand}.wrapping_offset({component} * view{operand}.component)"),
    }
}

/// The variable that holds a delayed store's value.
pub(super) fn delayed(Access { operand, component }: Access) -> String {
    format!("delayed{operand}_{component}")
}

/// Where the lanes of an access lie, from its pointer.
enum Lanes {
    /// All at the pointer.
    Single,
    Dense,
    /// At the offsets in this vector.
    Scattered(String),
}

impl Emitter<'_> {
    pub(super) fn stored(self, access: Access) -> Scalar {
        in_memory(self.schedule.program.signature.operands[access.operand].scalar)
    }

    fn address(self, access: Access, indices: &[Value]) -> (String, Lanes) {
        let across = self.plan.uniformity.is_across();
        let (mut pointer, mut is_dense, mut offsets) = (pointer(access), across, Vec::new());
        for (axis, &index) in indices.iter().enumerate().rev() {
            let stride = format!("view{}.strides[{axis}]", access.operand);
            let name = self.name(index);
            let has_unit_stride = !across && axis + 1 == indices.len();
            match self.plan.uniformity.variation(index) {
                Variation::Uniform | Variation::Linear if has_unit_stride => {
                    pointer += &format!(".wrapping_add({name} as usize)");
                    is_dense = self.varies(index);
                }
                Variation::Uniform => {
                    pointer += &format!(".wrapping_offset({stride}.wrapping_mul({name} as isize))")
                }
                _ if has_unit_stride => offsets.push(self.vector(index)),
                _ => offsets.push(format!(
                    "mul_u64({}, splat_u64({stride} as u64))",
                    self.vector(index)
                )),
            }
        }
        let lanes = match offsets
            .into_iter()
            .reduce(|a, b| format!("add_u64({a}, {b})"))
        {
            Some(offsets) if is_dense => {
                Lanes::Scattered(format!("add_u64({offsets}, iota_u64(0))"))
            }
            Some(offsets) => Lanes::Scattered(offsets),
            None if is_dense => Lanes::Dense,
            None => Lanes::Single,
        };
        (pointer, lanes)
    }

    /// A dense load or store (`verb`), with `more` arguments. It needs no mask while every lane is active.
    fn dense(self, verb: &str, stored: Scalar, pointer: &str, more: &str) -> String {
        let plain = format!("{verb}_{stored}({pointer}, rest{more})");
        let masked = format!(
            "{verb}_masked_{stored}({pointer}, {}{more})",
            self.active("m32")
        );
        match (self.mask(), self.can_fail) {
            (Some(_), _) => masked,
            (None, false) => plain,
            (None, true) => format!(
                "if any_{}(failed) {{ {masked} }} else {{ {plain} }}",
                self.control()
            ),
        }
    }

    /// A gather, or with a value a scatter. Rows across lanes often share an index that comes from a scalar
    /// argument, as in `a[i - window]`. A test for that gives a dense access, which is several times cheaper.
    fn scattered(
        self,
        access: Access,
        indices: &[Value],
        [pointer, offsets]: [&str; 2],
        value: Option<&str>,
    ) -> String {
        let (stored, active) = (self.stored(access), self.active("m32"));
        let (verb, dense, more) = match value {
            Some(value) => ("scatter", "store", format!(", {value}")),
            None => ("gather", "load", String::new()),
        };
        let scattered = format!("{verb}_{stored}({pointer}, {offsets}, {active}{more})");
        let (true, &[index]) = (self.plan.uniformity.is_across(), indices) else {
            return scattered;
        };
        let (n, index, active_64) = (access.operand, self.vector(index), self.active("m64"));
        format!(
            "match shared_u64({index}, {active_64}) {{
                Some(shared) => {dense}_masked_{stored}(
                    {pointer}.wrapping_offset(view{n}.strides[0].wrapping_mul(shared as isize)), {active}{more}),
                None => {scattered}
            }}"
        )
    }

    /// What was read from memory, in the register type of `result`.
    pub(super) fn widened(self, loaded: String, result: Value) -> String {
        match (self.ty(result), self.varies(result)) {
            (Scalar::Bool, true) => self.nonzero(&loaded),
            (Scalar::Bool, false) => format!("({loaded}) != 0"),
            (ty, false) => format!("({loaded}) as {ty}"),
            (_, true) => loaded,
        }
    }

    pub(super) fn load(self, access: Access, indices: &[Value]) -> String {
        let (stored, (pointer, lanes)) = (self.stored(access), self.address(access, indices));
        let (read, zero) = match lanes {
            Lanes::Single => (format!("*{pointer}"), literal(0, stored)),
            // Every row has this element, so a lane that is masked off may read it all the same.
            Lanes::Dense if self.plan.uniformity.is_across() => (
                format!("load_{stored}({pointer}, rest)"),
                splat(0, stored.register()),
            ),
            Lanes::Dense => return self.dense("load", stored, &pointer, ""),
            Lanes::Scattered(offsets) => {
                return self.scattered(access, indices, [&pointer, &offsets], None);
            }
        };
        if !self.can_fail || indices.is_empty() {
            return read;
        }
        // Vector code goes on after all its lanes have failed, and a uniform index may then be out of range.
        let core = &self.schedule.program.signature.operands[access.operand].core;
        let tests = indices
            .iter()
            .zip(core)
            .map(|(index, dim)| format!("{} < dim{dim}", self.name(*index)));
        let in_range = Vec::from_iter(tests).join(" && ");
        format!("if {in_range} {{ {read} }} else {{ {zero} }}")
    }

    /// The vector that a store writes: `value`, or its sum with what is there if the frame asks for that.
    fn stored_vector(self, access: Access, indices: &[Value], value: Value) -> String {
        let vector = match self.ty(value) {
            Scalar::Bool => format!(
                "select_u32({}, splat_u32(1), splat_u32(0))",
                self.vector_as(value, "m32")
            ),
            _ => self.vector(value),
        };
        if !self.schedule.can_add[access.operand] {
            return vector;
        }
        let n = access.operand;
        let stored = self.stored(access);
        let old = self.load(access, indices);
        format!("if view{n}.adds {{ add_{stored}({old}, {vector}) }} else {{ {vector} }}")
    }

    pub(super) fn store(self, access: Access, args: &[Value]) -> String {
        let (&value, indices) = args.split_last().expect("a store has a value");
        let (stored, (pointer, lanes)) = (self.stored(access), self.address(access, indices));
        let (scalar, vector) = (self.name(value), self.stored_vector(access, indices, value));
        let statement = match lanes {
            Lanes::Single if self.schedule.can_add[access.operand] => {
                let (n, old) = (access.operand, self.load(access, indices));
                format!(
                    "*{pointer} = (if view{n}.adds {{ ({old}) + {scalar} }} else {{ {scalar} }}) as {stored}"
                )
            }
            Lanes::Single => format!("*{pointer} = {scalar} as {stored}"),
            Lanes::Dense => self.dense("store", stored, &pointer, &format!(", {vector}")),
            Lanes::Scattered(offsets) => {
                self.scattered(access, indices, [&pointer, &offsets], Some(&vector))
            }
        };
        statement + ";"
    }

    /// No iteration follows the last one, so that stores at once.
    pub(super) fn delay_store(self, access: Access, value: Value) -> String {
        let (stored, vector) = (self.stored(access), self.stored_vector(access, &[], value));
        let (pointer, held) = (pointer(access), delayed(access));
        format!(
            "{held} = {vector}; if rest <= LANES {{ cold(); store_{stored}({pointer}, rest, {held}); }}"
        )
    }

    pub(super) fn flush_stores(self, accesses: &[Access]) -> String {
        let stores = each(accesses, |&access| {
            let (stored, pointer, held) = (self.stored(access), pointer(access), delayed(access));
            format!("store_{stored}({pointer}.wrapping_sub(LANES), LANES, {held});")
        });
        format!("if at != 0 {{ {stores} }}")
    }

    /// A named constant's expression, and the type of its scalars in memory.
    fn named(self, number: usize) -> (String, Scalar) {
        let stored = in_memory(self.schedule.program.constants[number].scalar);
        (format!("CONSTANTS_{}[{number}]", self.variant), stored)
    }

    pub(super) fn constant(self, number: usize, result: Value) -> String {
        let (constant, stored) = self.named(number);
        self.widened(format!("const {{ {constant}.get::<{stored}>(0) }}"), result)
    }

    pub(super) fn table(self, number: usize, index: Value, result: Value) -> String {
        let ((table, stored), indices) = (self.named(number), self.vector(index));
        let len = self.schedule.program.constants[number]
            .len
            .unwrap_or_default();
        let loaded = if !self.varies(index) {
            format!(
                "const {{ {table} }}.get::<{stored}>({} as usize)",
                self.name(index)
            )
        } else if self.schedule.register_tables[number] {
            format!(
                "lookup_{stored}(&const {{ {table}.get::<[{stored}; {len}]>(0) }}, cast_u64_u32({indices}))"
            )
        } else {
            let active = self.active("m32");
            format!(
                "gather_{stored}(const {{ {table} }}.bytes.as_ptr().cast(), {indices}, {active})"
            )
        };
        self.widened(loaded, result)
    }
}
