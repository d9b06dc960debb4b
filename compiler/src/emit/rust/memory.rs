//! Writes loads and stores.

use super::lanes::{Class, Mode};
use super::writer::{Writer, convert, literal, put};
use crate::ir::{Access, Block, Inst, Kind, Scalar, Value};

/// A table with at most this many entries may be read from registers.
const SMALL_TABLE: usize = 32;

/// The type by which memory of this type is accessed.
pub(super) fn in_memory(ty: Scalar) -> Scalar {
    match ty {
        Scalar::Bool | Scalar::F16 | Scalar::Bf16 => ty.unsigned(),
        Scalar::Isize | Scalar::Usize => ty.register(),
        other => other,
    }
}

pub(super) fn stores(inst: &Inst) -> bool {
    inst.contains(&|inst| matches!(inst.kind, Kind::Store(_)))
}

/// Whether every load comes before any store, so that the stores may be put off.
pub(super) fn stores_last(body: &Block) -> bool {
    let mut from_first_store = body.insts.iter().skip_while(|inst| !stores(inst));
    !from_first_store.any(|inst| inst.contains(&|inst| matches!(inst.kind, Kind::Load(_))))
}

/// Where the lanes of an access lie.
enum Address {
    /// At one place, for all lanes.
    Single(String),
    Dense(String),
    /// At these offsets from a pointer.
    Scattered(String, String),
}

impl Writer<'_> {
    /// Where the step's first element or row has this component.
    pub(super) fn pointer(Access { operand, component }: Access) -> String {
        match component {
            0 => format!("data{operand}"),
            _ => format!("data{operand}.wrapping_offset({component} * view{operand}.component)"),
        }
    }

    fn address(&self, access: Access, indices: &[Value]) -> Address {
        let (operand, across) = (access.operand, self.mode == Mode::Across);
        let mut pointer = Self::pointer(access);
        let (mut dense, mut offsets) = (across, Vec::new());
        for (axis, index) in indices.iter().enumerate().rev() {
            let (stride, unit) = (
                format!("view{operand}.strides[{axis}]"),
                !across && axis + 1 == indices.len(),
            );
            match self.lanes.class(*index) {
                Class::Uniform | Class::Linear if unit => {
                    pointer += &format!(".wrapping_add({} as usize)", self.name(*index));
                    dense = self.lanes.varies(*index);
                }
                Class::Uniform => {
                    pointer += &format!(
                        ".wrapping_offset({stride}.wrapping_mul({} as isize))",
                        self.name(*index)
                    )
                }
                _ if unit => offsets.push(self.vector(*index)),
                _ => offsets.push(format!(
                    "mul_u64({}, splat_u64({stride} as u64))",
                    self.vector(*index)
                )),
            }
        }
        if offsets.is_empty() {
            return if dense {
                Address::Dense(pointer)
            } else {
                Address::Single(pointer)
            };
        }
        offsets.extend(dense.then(|| "iota_u64(0)".to_owned()));
        let offsets = offsets
            .into_iter()
            .reduce(|a, b| format!("add_u64({a}, {b})"));
        Address::Scattered(pointer, offsets.unwrap_or_default())
    }

    fn active32(&self) -> String {
        convert(self.active(), self.native, "m32")
    }

    /// Chooses the plain access while no lane is masked or failed.
    fn dense(&self, plain: String, masked: String) -> String {
        match (&self.mask, self.fallible) {
            (Some(_), _) => masked,
            (None, false) => plain,
            (None, true) => format!(
                "if any_{}(failed) {{ {masked} }} else {{ {plain} }}",
                self.native
            ),
        }
    }

    /// Vector code goes on after all its lanes have failed, and a uniform index may then be wild.
    fn in_range(&self, access: Access, indices: &[Value], read: String, otherwise: &str) -> String {
        if !self.fallible || indices.is_empty() {
            return read;
        }
        let core = &self.program.signature.operands[access.operand].core;
        let tests: Vec<_> = indices
            .iter()
            .zip(core)
            .map(|(index, dim)| format!("{} < dim{dim}", self.name(*index)))
            .collect();
        format!(
            "if {} {{ {read} }} else {{ {otherwise} }}",
            tests.join(" && ")
        )
    }

    /// Rows across lanes often share an index that comes from a scalar argument, as in `a[i - window]`.
    /// The access is then `dense`, at an offset, which is several times cheaper.
    fn if_lanes_agree(
        &self,
        access: Access,
        indices: &[Value],
        dense: impl Fn(String) -> String,
        scattered: String,
    ) -> String {
        let (Mode::Across, [index]) = (self.mode, indices) else {
            return scattered;
        };
        let (index, active) = (
            self.vector(*index),
            convert(self.active(), self.native, "m64"),
        );
        let dense = dense(format!(
            "view{}.strides[0].wrapping_mul(shared as isize)",
            access.operand
        ));
        format!(
            "match shared_u64({index}, {active}) {{ Some(shared) => {dense}, None => {scattered} }}"
        )
    }

    /// A loaded value in its register type.
    fn extended(&self, loaded: String, result: Value) -> String {
        match (self.ty(result), self.lanes.varies(result)) {
            (Scalar::Bool, true) => convert(
                format!("ne_u32({loaded}, splat_u32(0))"),
                "m32",
                self.native,
            ),
            (Scalar::Bool, false) => format!("({loaded}) != 0"),
            (ty, false) => format!("({loaded}) as {ty}"),
            (_, true) => loaded,
        }
    }

    pub(super) fn load(&self, access: Access, indices: &[Value], result: Value) -> String {
        self.extended(self.read(access, indices), result)
    }

    fn read(&self, access: Access, indices: &[Value]) -> String {
        let stored = in_memory(self.program.signature.operands[access.operand].scalar);
        let zero = literal(0, stored.register());
        match self.address(access, indices) {
            Address::Single(pointer) => {
                self.in_range(access, indices, format!("*{pointer}"), &literal(0, stored))
            }
            // Every row has this element, so a lane that does not run may read it all the same.
            Address::Dense(pointer) if self.mode == Mode::Across => self.in_range(
                access,
                indices,
                format!("load_{stored}({pointer}, rest)"),
                &format!("splat_{}({zero})", stored.register()),
            ),
            Address::Dense(pointer) => self.dense(
                format!("load_{stored}({pointer}, rest)"),
                format!("load_masked_{stored}({pointer}, {})", self.active32()),
            ),
            Address::Scattered(pointer, offsets) => {
                let active = self.active32();
                let gather = format!("gather_{stored}({pointer}, {offsets}, {active})");
                let load =
                    |at| format!("load_masked_{stored}({pointer}.wrapping_offset({at}), {active})");
                self.if_lanes_agree(access, indices, load, gather)
            }
        }
    }

    pub(super) fn store(&mut self, access: Access, args: &[Value]) {
        let stored = in_memory(self.program.signature.operands[access.operand].scalar);
        let (value, indices) = args.split_last().expect("a store has a value");
        let (mut scalar, mut vector) = (
            self.name(*value),
            match self.ty(*value) {
                Scalar::Bool => format!(
                    "select_u32({}, splat_u32(1), splat_u32(0))",
                    self.vector_as(*value, "m32")
                ),
                _ => self.vector(*value),
            },
        );
        let address = self.address(access, indices);
        if self.adding.contains(&access.operand) {
            let (adds, old) = (
                format!("view{}.adds", access.operand),
                self.read(access, indices),
            );
            match address {
                Address::Single(_) => {
                    scalar = format!("(if {adds} {{ ({old}) + {scalar} }} else {{ {scalar} }})")
                }
                _ => {
                    vector =
                        format!("if {adds} {{ add_{stored}({old}, {vector}) }} else {{ {vector} }}")
                }
            }
        }
        if let (Some(held), Address::Dense(pointer)) = (self.delayed.holder(access), &address) {
            return put!(
                self,
                "{held} = {vector}; if rest <= LANES {{ cold(); store_{stored}({pointer}, rest, {held}); }}"
            );
        }
        let statement = match address {
            Address::Single(pointer) => format!("*{pointer} = {scalar} as {stored}"),
            Address::Dense(pointer) => self.dense(
                format!("store_{stored}({pointer}, rest, {vector})"),
                format!(
                    "store_masked_{stored}({pointer}, {}, {vector})",
                    self.active32()
                ),
            ),
            Address::Scattered(pointer, offsets) => {
                let active = self.active32();
                let scatter = format!("scatter_{stored}({pointer}, {offsets}, {active}, {vector})");
                let store = |at| {
                    format!(
                        "store_masked_{stored}({pointer}.wrapping_offset({at}), {active}, {vector})"
                    )
                };
                self.if_lanes_agree(access, indices, store, scatter)
            }
        };
        put!(self, "{statement};");
    }

    fn named(&self, number: usize) -> (String, Scalar) {
        (
            format!("CONSTANTS_{}[{number}]", self.variant),
            in_memory(self.program.constants[number].scalar),
        )
    }

    pub(super) fn constant(&self, number: usize, result: Value) -> String {
        let (constant, stored) = self.named(number);
        self.extended(format!("const {{ {constant}.get::<{stored}>(0) }}"), result)
    }

    pub(super) fn table(&self, number: usize, index: Value, result: Value) -> String {
        let (constant, stored) = self.named(number);
        let len = self.program.constants[number].len.unwrap_or_default();
        let loaded = if !self.lanes.varies(index) {
            format!(
                "const {{ {constant} }}.get::<{stored}>({} as usize)",
                self.name(index)
            )
        } else if len <= SMALL_TABLE && stored.bits() >= 32 {
            format!(
                "lookup_{stored}(&const {{ {constant}.get::<[{stored}; {len}]>(0) }}, cast_u64_u32({}))",
                self.vector(index)
            )
        } else {
            format!(
                "gather_{stored}(const {{ {constant} }}.bytes.as_ptr().cast(), {}, {})",
                self.vector(index),
                self.active32()
            )
        };
        self.extended(loaded, result)
    }
}
