//! Lets generated code name a marked type to which it knows no path, and ask rustc about it.

use std::marker::PhantomData;

pub use half::{bf16, f16};
pub use num_complex::Complex;

/// Stands for the marked struct or enum with this id. `Arguments` is a tuple with `*const T` for each of its
/// type arguments, and `*const [(); N]` for each constant.
#[derive(Debug)]
pub struct Key<const ID: u64, Arguments>(PhantomData<Arguments>);

/// Each marked type implements this for its [`Key`], with itself as `Local`, which rustc then infers.
pub trait Named<Local: ?Sized> {
    /// The marked type.
    type Type: ?Sized;
}

/// A value for code that never runs.
pub fn value<T>() -> T {
    unreachable!("a probe never runs")
}

/// Implemented only where a name means the marked item that a kernel has fetched by it.
#[diagnostic::on_unimplemented(
    message = "this name is not marked, and hides one that is",
    label = "mark it with `#[fused]`"
)]
pub trait IsMarked<Fetched> {}

#[diagnostic::do_not_recommend]
impl<T> IsMarked<T> for T {}

/// Compiles only if the two are one type.
pub fn is_marked<Fetched>(_: impl IsMarked<Fetched>) {}

/// Implemented only where the name of a built-in type means that type.
#[diagnostic::on_unimplemented(
    message = "a kernel takes this name for `{BuiltIn}`, which it is not",
    label = "this is `{Self}`",
    note = "mark yours with `#[fused]`, and import it under another name: `use path::Name as MyName;`"
)]
pub trait IsBuiltIn<BuiltIn> {}

#[diagnostic::do_not_recommend]
impl<T> IsBuiltIn<T> for T {}

/// Compiles only if the two are one type.
pub fn is_built_in<BuiltIn>(_: Option<impl IsBuiltIn<BuiltIn>>) {}

/// For each `[name Type, ..]`, whether one of the types has an inherent item of that name which is visible here.
/// It looks the name up where no trait is in scope but a stand-in, whose item has an odd size.
#[doc(hidden)]
#[macro_export]
macro_rules! __fused_kernel_has_inherent {
    ($([$name:ident $($ty:ty),*])*) => {{
        #[no_implicit_prelude]
        #[allow(unstable_name_collisions, reason = "the stand-in wins, as the user's trait does")]
        mod __inherent {
            use $crate::__private::support::probe::names as __names;

            pub(super) const FOUND: &[bool] = &[$({
                trait StandIn {
                    const $name: [u8; 251] = [0; 251];
                }
                impl<T: ?::core::marker::Sized> StandIn for T {}
                $(::core::mem::size_of_val(&<$ty>::$name) != 251)||*
            }),*];
        }
        __inherent::FOUND
    }};
}
pub use __fused_kernel_has_inherent as has_inherent;
