//! The constants and helpers that a marked function names.

use std::any::TypeId;

use smallvec::SmallVec;

/// The value of a constant that a kernel names.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    /// Identifies it among its item's constants.
    pub key: u64,
    /// Its bytes: one scalar, or a flattened array.
    pub bytes: &'static [u8],
}

/// An opaque helper, on its arguments and results as words.
pub type OpaqueFn = fn(&[u64], &mut [u64]);

/// Gives the `TypeId` of a function item. It is a function because the minimum Rust has no constant `TypeId`.
pub type TypeOf = fn() -> TypeId;

/// What callers need from a kernel or helper, beyond its tokens.
#[derive(Debug)]
pub struct Item {
    /// The function's name.
    pub name: &'static str,
    /// The type of the function item.
    pub function: TypeOf,
    /// The constants that its body names.
    pub constants: &'static [Constant],
    /// Each helper that it calls, with the type of the function that the call resolves to in plain Rust.
    pub callees: &'static [(&'static Item, TypeOf)],
    /// The function itself, if it is opaque.
    pub opaque: Option<OpaqueFn>,
}

/// Stands for the `#[fused]` module or item with this id.
#[derive(Debug)]
pub struct ModuleId<const ID: u64>;

/// Finds a module's description by its id alone, since a macro knows no path to it. Each module
/// implements this for its own id, with a type of its own, which rustc then infers.
pub trait Listed<Local> {
    /// Its constants. The callees are what it imports, and then its own items.
    const ITEM: &'static Item;
    /// For each item of a trait that it may use on a marked type, whether an inherent item of the same name hides that.
    const HIDDEN: &'static [bool];
}

/// Stands for the marked item with this id, once it is refused.
#[derive(Debug)]
pub struct ItemId<const ID: u64>;

/// Finds a refused item's error by its id alone, as [`Listed`] finds a description.
pub trait Refused<Local> {
    /// It does not compile. rustc reports that once, and lets any use of a type that holds it pass.
    const VALUE: usize;
}

impl Item {
    /// An item that is no function, or no single one.
    pub const OTHER: &Self = &Self {
        name: "",
        function: TypeId::of::<()>,
        constants: &[],
        callees: &[],
        opaque: None,
    };

    /// Its entry among another item's callees, where no function can hide it.
    pub const fn entry(&'static self) -> (&'static Self, TypeOf) {
        (self, self.function)
    }

    /// The constant with this key.
    pub const fn constant(&self, key: u64) -> Constant {
        let mut position = 0;
        while position < self.constants.len() {
            if self.constants[position].key == key {
                return self.constants[position];
            }
            position += 1;
        }
        panic!(
            "a generic helper names a constant whose type it does not show; bind that at the top of the helper, as in `let gain: f32 = GAIN;`"
        )
    }

    /// The name of a helper that an unmarked function hides from its caller. The compiled kernel
    /// would then differ from the plain function, so a launch must refuse.
    pub fn shadowed(&self) -> Option<&'static str> {
        // On the stack, since `Serial` allocates nothing.
        let mut seen = SmallVec::<[_; 64]>::new();
        let mut pending = SmallVec::<[_; 64]>::from_slice(self.callees);
        while let Some((callee, called)) = pending.pop() {
            let function = (callee.function)();
            if called() != function {
                return Some(callee.name);
            }
            if !seen.contains(&function) {
                seen.push(function);
                pending.extend_from_slice(callee.callees);
            }
        }
        None
    }
}
