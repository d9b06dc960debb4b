//! Prints the accesses of a group as a few wide ones, and shuffles.

use super::{Emitter, each, tuple};
use crate::cpu::schedule::plan::{Group, Windows};
use crate::ir::{Access, Inst, InstKind, Operand, Scalar};

/// One scalar of a group.
struct Field<'p> {
    inst: &'p Inst,
    slot: usize,
    stored: Scalar,
    /// In bytes, from the start of the group.
    offset: usize,
    size: usize,
}

fn access_of(inst: &Inst) -> Access {
    inst.access().expect("it is an access").0
}

/// The functions from the bits of a vector of this type to that vector, and back. Unsigned ones need none.
fn casts(ty: Scalar) -> [String; 2] {
    let bits = ty.unsigned();
    match ty {
        _ if ty.is_float() => [format!("from_bits_{ty}"), format!("to_bits_{ty}")],
        _ if ty.is_signed() => [format!("cast_{bits}_{ty}"), format!("cast_{ty}_{bits}")],
        _ => Default::default(),
    }
}

impl Field<'_> {
    /// Its value, from the variables `wordN`.
    fn extracted(&self) -> String {
        let (word, ty) = (self.offset / 4, self.stored.register());
        let [from_bits, _] = casts(ty);
        match self.size {
            8 => format!("{from_bits}(join_words(word{word}, word{}))", word + 1),
            4 => format!("{from_bits}(word{word})"),
            size => format!(
                "shr_by_{ty}({from_bits}(raise_field(word{word}, {}, {size})), {})",
                self.offset % 4,
                32 - 8 * size
            ),
        }
    }

    /// What it gives to a word, if anything, where its value is in the variable `partN`.
    fn part_of(&self, word: usize) -> Option<String> {
        let at = word
            .checked_sub(self.offset / 4)
            .filter(|at| 4 * at < self.size)?;
        let [_, to_bits] = casts(self.stored.register());
        let bits = format!("{to_bits}(part{})", self.slot);
        Some(match self.size {
            8 => format!("split_words({bits})[{at}]"),
            4 => bits,
            size => format!("place_field({bits}, {}, {size})", self.offset % 4),
        })
    }

    /// Its address and stride, from the variables `group` and `pitch`.
    fn place(&self) -> [String; 2] {
        let Self { offset, size, .. } = self;
        [
            format!("group.wrapping_add({offset}).cast()"),
            format!("pitch / {size}"),
        ]
    }
}

impl Emitter<'_> {
    fn fields<'p>(self, info: &Operand, slots: &[Option<&'p Inst>]) -> Vec<Field<'p>> {
        let field = |(slot, inst): (usize, &Option<&'p Inst>)| {
            let stored = self.stored(access_of((*inst)?));
            Some(Field {
                inst: (*inst)?,
                slot,
                stored,
                offset: info.offset_of(slot),
                size: stored.bits() as usize / 8,
            })
        };
        slots.iter().enumerate().filter_map(field).collect()
    }

    pub(super) fn group(self, group: &Group<'_>) -> String {
        let (access, _, indices) = group.anchor.access().expect("it is an access");
        let fields = self.fields(self.operand(access.operand), &group.slots);
        let anchor = fields.iter().find(|it| std::ptr::eq(it.inst, group.anchor));
        let Field {
            slot,
            stored,
            offset,
            size,
            ..
        } = anchor.expect("it is in its group");
        let (pointer, stride) = self.linear_address(self.target(access), indices, |_| true);
        let (stride, count) = (stride.expect("its lanes differ"), group.slots.len());
        let in_scalars = format!("{pointer}.wrapping_sub({slot}), {stride}, rest");
        let in_bytes = format!(
            "let (group, pitch) = ({pointer}.cast::<u8>().wrapping_sub({offset}), {stride} * {size}isize);"
        );
        let loaded = |inst: &Inst| self.name(inst.results[0]);
        if let InstKind::Load(_) = group.anchor.kind {
            let copies = each(&group.repeats, |[first, again]| {
                format!("let {} = {};", loaded(again), loaded(first))
            });
            let Some(windows) = &group.windows else {
                let names = each(&group.slots, |slot| slot.map_or("_".into(), loaded) + ", ");
                return format!(
                    "let [{names}] = load_parts_{stored}::<{count}>({in_scalars}); {copies}"
                );
            };
            let (names, values) = (
                tuple(&fields, |it| loaded(it.inst)),
                self.load_windows(windows, &fields),
            );
            return format!("let {names} = {{ {in_bytes} {values} }}; {copies}");
        }
        let parts = each(&fields, |field| {
            let (access, _, indices) = field.inst.access().expect("it is an access");
            let value = self.written(access, indices, field.inst.args[indices.len()], None);
            match group.windows {
                Some(_) => format!("let part{} = {value};", field.slot),
                None => value + ", ",
            }
        });
        let together = match &group.windows {
            Some(windows) => format!(
                "{{ {in_bytes} {parts} {} }}",
                store_windows(windows, &fields)
            ),
            None => format!("store_parts_{stored}::<{count}>({in_scalars}, [{parts}]);"),
        };
        self.unless_masked(together, each(&fields, |field| self.write(field.inst)))
    }

    /// The loads, and then a tuple of the fields.
    fn load_windows(self, windows: &Windows, fields: &[Field<'_>]) -> String {
        let loads = each(&windows.words, |window| {
            let names = each(window.clone(), |word| format!("word{word}, "));
            let (count, offset) = (window.len(), 4 * window.start);
            format!(
                "let [{names} ..] = load_words::<{count}>(group.wrapping_add({offset}), pitch, rest);"
            )
        });
        let values = tuple(fields, |field| {
            let [pointer, stride] = field.place();
            let loaded = match windows.by_lane.contains(&field.slot) {
                true => load_by_lane(field.stored, &pointer, &stride),
                false => field.extracted(),
            };
            self.widened(loaded, field.inst.results[0])
        });
        loads + &values
    }
}

fn store_windows(windows: &Windows, fields: &[Field<'_>]) -> String {
    let word = |word: usize| {
        let parts = fields.iter().filter_map(|field| field.part_of(word));
        let all = parts.reduce(|a, b| format!("or_u32({a}, {b})"));
        all.expect("a window's words are made of fields") + ", "
    };
    let stores = each(&windows.words, |window| {
        let (words, offset) = (each(window.clone(), word), 4 * window.start);
        format!("store_words(group.wrapping_add({offset}), pitch, rest, [{words}]);")
    });
    let by_lane = fields
        .iter()
        .filter(|it| windows.by_lane.contains(&it.slot));
    stores
        + &each(by_lane, |it| {
            format!(
                "store_strided_{}({}, rest, part{});",
                it.stored,
                it.place().join(", "),
                it.slot
            )
        })
}

/// A load for each lane. It is long, so the choice stands here and not in a function that rustc might not inline.
fn load_by_lane(stored: Scalar, pointer: &str, stride: &str) -> String {
    let ty = stored.register();
    format!(
        "if rest < LANES || {stride} == 0 {{ load_apart_{stored}({pointer}, {stride}, rest) }}
        else {{ from_array_{ty}(read_each::<{stored}, {ty}, LANES>({pointer}, {stride})) }}"
    )
}
