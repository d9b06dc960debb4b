//! Prints loads and stores.

use super::addresses::{Lanes, Target, scaled};
use super::values::{literal, splat};
use super::{Emitter, each};
use crate::cpu::schedule::plan::Layout;
use crate::ir::{Access, Inst, InstKind, Op, Scalar, Value};

/// The variable that holds a delayed store's value.
pub(super) fn delayed(Access { operand, component }: Access) -> String {
    format!("delayed{operand}_{component}")
}

impl Emitter<'_> {
    /// `plain` while every lane that has data is active, and otherwise `masked`.
    pub(super) fn unless_masked(self, plain: String, masked: String) -> String {
        match (self.mask(), self.can_fail) {
            (Some(_), _) => masked,
            (None, false) => plain,
            (None, true) => format!(
                "if any_{}(failed) {{ {masked} }} else {{ {plain} }}",
                self.control()
            ),
        }
    }

    /// A dense load or store (`verb`), with `more` arguments.
    fn dense(self, verb: &str, stored: Scalar, pointer: &str, more: &str) -> String {
        let active = self.active("m32");
        self.unless_masked(
            format!("{verb}_{stored}({pointer}, rest{more})"),
            format!("{verb}_masked_{stored}({pointer}, {active}{more})"),
        )
    }

    /// As [`Self::dense`], for lanes that lie `stride` apart.
    fn strided(
        self,
        verb: &str,
        stored: Scalar,
        [pointer, stride]: [&str; 2],
        more: &str,
    ) -> String {
        let (active, offsets) = (self.active("m32"), scaled("iota_u64(0)".into(), stride));
        let by_lane = if verb == "load" { "gather" } else { "scatter" };
        self.unless_masked(
            format!("{verb}_strided_{stored}({pointer}, {stride}, rest{more})"),
            format!(
                "if {stride} == 1 {{ {verb}_masked_{stored}({pointer}, {active}{more}) }}
                else {{ {by_lane}_{stored}({pointer}, {offsets}, {active}{more}) }}"
            ),
        )
    }

    /// A gather, or with a value a scatter. Rows across lanes often share an index that comes from a scalar
    /// argument, as in `a[i - window]`. A test for that gives a dense access, which is several times cheaper.
    fn scattered(
        self,
        Target { access, stored }: Target,
        indices: &[Value],
        [pointer, offsets]: [&str; 2],
        value: Option<&str>,
    ) -> String {
        let active = self.active("m32");
        let (verb, dense, more) = match value {
            Some(value) => ("scatter", "store", format!(", {value}")),
            None => ("gather", "load", String::new()),
        };
        let scattered = format!("{verb}_{stored}({pointer}, {offsets}, {active}{more})");
        let is_tiled = matches!(
            self.schedule.layouts[access.operand],
            Layout::Tiled | Layout::Local
        );
        let (true, &[index]) = (self.version.uniformity.is_across() && is_tiled, indices) else {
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

    /// A scalar or a vector, as the indices and the operand vary. It has the operand's stored type.
    pub(super) fn load(self, access: Access, indices: &[Value]) -> String {
        let (n, target) = (access.operand, self.target(access));
        let own = self.load_as(target, indices);
        if !self.may_be_half(n) {
            return own;
        }
        let bits = self.load_as(
            Target {
                access,
                stored: Scalar::U16,
            },
            indices,
        );
        let widened = match self.address(target, indices).1 {
            Lanes::Single => format!("scalar::widen_half(view{n}.stored, ({bits}) as u32)"),
            _ => format!("widen_half(view{n}.stored, {bits})"),
        };
        format!("if view{n}.stored.is_half() {{ {widened} }} else {{ {own} }}")
    }

    fn load_as(self, target: Target, indices: &[Value]) -> String {
        let (Target { access, stored }, (pointer, lanes)) = (target, self.address(target, indices));
        // Every row has this element, so a lane that is masked off may read it all the same.
        let is_common = !indices.iter().any(|index| self.varies(*index));
        let (read, zero) = match lanes {
            Lanes::Single => (format!("*{pointer}"), literal(0, stored)),
            Lanes::Dense if is_common => (
                format!("load_{stored}({pointer}, rest)"),
                splat(0, stored.register()),
            ),
            Lanes::Strided(stride) if is_common => (
                format!("load_strided_{stored}({pointer}, {stride}, rest)"),
                splat(0, stored.register()),
            ),
            Lanes::Dense => return self.dense("load", stored, &pointer, ""),
            Lanes::Strided(stride) => return self.strided("load", stored, [&pointer, &stride], ""),
            Lanes::Scattered(offsets) => {
                let gather = self.scattered(target, indices, [&pointer, &offsets], None);
                let Some(first) = self.consecutive(target, indices) else {
                    return gather;
                };
                let dense = self.dense(
                    "load",
                    stored,
                    &format!("{pointer}.wrapping_add(leading as usize)"),
                    "",
                );
                return format!(
                    "match {first} {{ Some(leading) => {dense}, None => {{ cold(); {gather} }} }}"
                );
            }
            // Some lane is active, so the array has an element at offset 0 for the others to read.
            Lanes::Near(mut offsets) => {
                if self.mask().is_some() {
                    offsets = format!(
                        "select_i32({}, {offsets}, splat_i32(0))",
                        self.active("m32")
                    );
                }
                let (n, info) = (access.operand, self.operand(access.operand));
                let end = match info.components() == 1 && info.record.is_none() {
                    true => format!("view{n}.end(len{n})"),
                    false => format!("no_place::<{stored}>()"),
                };
                return format!("gather_near_{stored}({pointer}, {offsets}, {end})");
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

    /// What a write leaves in memory: `value`, combined with what is there if the instruction or the frame asks for that.
    pub(super) fn written(
        self,
        access: Access,
        indices: &[Value],
        value: Value,
        combine: Option<Op>,
    ) -> String {
        let (n, ty) = (access.operand, self.stored(access).register());
        let (new, old, module) = match self.address(self.target(access), indices).1 {
            Lanes::Single => (
                format!("({} as {ty})", self.name(value)),
                format!("({}) as {ty}", self.load(access, indices)),
                "scalar::",
            ),
            _ => (self.as_numbers(value), self.load(access, indices), ""),
        };
        match combine {
            Some(op) => format!("{module}{}_{ty}({old}, {new})", op.name()),
            None if self.schedule.can_add[n] => {
                format!("if view{n}.adds {{ {module}add_{ty}({old}, {new}) }} else {{ {new} }}")
            }
            None => new,
        }
    }

    /// A store, or one that combines. Lanes that write together have places of their own.
    pub(super) fn write(self, inst: &Inst) -> String {
        let (access, _, indices) = inst.access().expect("it writes");
        let combine = match inst.kind {
            InstKind::Combine(_, reducer) => Some(reducer.op()),
            _ => None,
        };
        let (n, target) = (access.operand, self.target(access));
        let value = self.written(access, indices, inst.args[indices.len()], combine);
        if !self.may_be_half(n) {
            let own = self.touch(target, indices) + &self.store_as(target, indices, &value) + ";";
            if !self.may_be_double(n) {
                return own;
            }
            let double = self.add_as_double(access, indices, inst.args[indices.len()]);
            return format!("if view{n}.stored.size() == 8 {{ {double}; }} else {{ {own} }}");
        }
        let module = match self.address(target, indices).1 {
            Lanes::Single => "scalar::",
            _ => "",
        };
        let bits = format!("{module}narrow_half(view{n}.stored, written)");
        let half = self.store_as(
            Target {
                access,
                stored: Scalar::U16,
            },
            indices,
            &bits,
        );
        let own = self.store_as(target, indices, "written");
        format!("let written = {value}; if view{n}.stored.is_half() {{ {half} }} else {{ {own} }}")
    }

    /// Adds an `f32` to an operand that holds `f64`s.
    fn add_as_double(self, access: Access, indices: &[Value], term: Value) -> String {
        let target = Target {
            access,
            stored: Scalar::F64,
        };
        let old = self.load_as(target, indices);
        let sum = match self.address(target, indices).1 {
            Lanes::Single => format!("({old}) + ({} as f64)", self.name(term)),
            _ => format!("add_f64({old}, cast_f32_f64({}))", self.vector(term)),
        };
        self.store_as(target, indices, &sum)
    }

    /// Makes the places of a write ready, if the operand may be a lazy copy.
    fn touch(self, target: Target, indices: &[Value]) -> String {
        let n = target.access.operand;
        if !self.may_be_lazy(n) {
            return String::new();
        }
        let (pointer, lanes) = self.address(target, indices);
        let offsets = match lanes {
            Lanes::Single => "[0]".into(),
            Lanes::Dense => "[0, LANES as isize - 1]".into(),
            Lanes::Strided(stride) => {
                format!("(0..LANES as isize).map(|lane| lane.wrapping_mul({stride}))")
            }
            Lanes::Scattered(offsets) => format!(
                "{{ let mut all = [0u64; LANES]; store_u64(all.as_mut_ptr(), LANES, {offsets}); all.map(|it| it as isize) }}"
            ),
            Lanes::Near(_) => unreachable!("an interior defers its writes in place"),
        };
        format!("if !view{n}.lazy.is_null() {{ view{n}.touch({pointer}, {offsets}); }}")
    }

    fn store_as(self, target: Target, indices: &[Value], value: &str) -> String {
        let (stored, (pointer, lanes)) = (target.stored, self.address(target, indices));
        match lanes {
            Lanes::Single => format!("*{pointer} = ({value}) as {stored}"),
            Lanes::Dense => self.dense("store", stored, &pointer, &format!(", {value}")),
            Lanes::Strided(stride) => {
                self.strided("store", stored, [&pointer, &stride], &format!(", {value}"))
            }
            Lanes::Scattered(offsets) => {
                self.scattered(target, indices, [&pointer, &offsets], Some(value))
            }
            Lanes::Near(_) => unreachable!("an interior defers its writes in place"),
        }
    }

    /// No iteration follows the last one, so that stores at once.
    pub(super) fn delay_store(self, access: Access, value: Value) -> String {
        let (stored, vector) = (self.stored(access), self.written(access, &[], value, None));
        let (pointer, held) = (self.origin(self.target(access)), delayed(access));
        format!(
            "{held} = {vector}; if rest <= LANES {{ cold(); store_{stored}({pointer}, rest, {held}); }}"
        )
    }

    pub(super) fn flush_stores(self, accesses: &[Access]) -> String {
        let stores = each(accesses, |&access| {
            let (stored, pointer, held) = (
                self.stored(access),
                self.origin(self.target(access)),
                delayed(access),
            );
            format!("store_{stored}({pointer}.wrapping_sub(LANES), LANES, {held});")
        });
        format!("if at != 0 {{ {stores} }}")
    }
}
