//! Names that are easy to mistake, in programs that must still compile and mean what they do in Rust.

use fused_kernel::{Error, fused, prelude::*};
use fused_kernel_tests::*;

/// Its method has a marked one's name, but no marked type has it.
trait Unrelated: Sized {
    fn side(self) -> f32 {
        0.0
    }
}
impl Unrelated for u8 {}

#[fused]
mod shapes {
    use super::Unrelated;

    /// Each variant has the name of a built-in type.
    #[derive(Clone, Copy, PartialEq)]
    pub enum Gear {
        Reverse,
        Full,
        Option,
    }

    /// Its `ne` is not the opposite of its `eq`.
    pub struct Odd(pub i32);

    impl PartialEq for Odd {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }

        #[expect(clippy::partialeq_ne_impl, reason = "it is what is tested")]
        fn ne(&self, other: &Self) -> bool {
            self.0 > other.0
        }
    }

    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Cell(pub i32, pub i32);

    impl Cell {
        pub fn max(self, other: Self) -> Self {
            Self(self.0.max(other.0), self.1.max(other.1))
        }

        pub fn side(&self) -> f32 {
            self.hidden().0 as f32
        }

        fn hidden(&self) -> Hidden {
            Hidden(self.1).clone()
        }
    }

    /// No kernel may name it.
    #[derive(Clone)]
    struct Hidden(i32);

    pub fn side_of(cell: Cell) -> f32 {
        cell.max(Cell(0, 1)).side()
    }

    pub fn not_for_kernels() -> f32 {
        use std::cmp::Ordering;
        let order: Ordering = 1.cmp(&2);
        1_u8.side() + f32::from(order == Ordering::Less)
    }
}
use shapes::{Cell, Gear, Odd};

#[fused_kernel]
fn mistakable(x: i32) -> (i32, bool, f32) {
    let first: Gear = if x < 0 { Gear::Reverse } else { Gear::Full };
    let gear = if x > 1 { Gear::Option } else { first };
    let differs = (Odd(x), 1) != (Odd(0), 1);
    (gear as i32, differs, shapes::side_of(Cell(x, x)))
}

#[test]
fn variants_own_comparisons_and_methods_keep_their_meaning() {
    let (gears, differs, sides) =
        same_everywhere(|on| mistakable::on(on).map(&[-1, 0, 2]).unwrap());
    assert_eq!(gears.as_slice().unwrap(), [0, 1, 2]);
    assert_eq!(differs.as_slice().unwrap(), [false, false, true]);
    assert_eq!(sides.as_slice().unwrap(), [1.0, 1.0, 2.0]);
    assert_eq!(shapes::not_for_kernels(), 1.0);
}

mod generic {
    #[fused_kernel::fused_fn]
    #[allow(dead_code, reason = "another function hides it")]
    pub fn pick<T: Copy>(a: T, _: T) -> T {
        a
    }
}

mod hiding {
    use super::generic::*;

    fn pick<T>(_: T, b: T) -> T {
        b
    }

    #[fused_kernel::fused_kernel]
    pub fn picks(x: f32) -> f32 {
        pick(x, 0.0)
    }
}

#[test]
fn a_generic_helper_that_an_unmarked_function_hides_is_refused() {
    let refused = hiding::picks::map(&[1.0]).unwrap_err();
    assert!(
        matches!(&refused, Error::Argument(text) if text.contains("`pick`")),
        "{refused:?}"
    );
}

#[fused_kernel::fused]
mod sides {
    pub struct Duo(pub f32, pub f32);

    pub trait Left {
        fn side(&self) -> f32;
    }

    pub trait Right {
        fn side(&self) -> f32;
    }

    impl Left for Duo {
        fn side(&self) -> f32 {
            self.0
        }
    }

    impl Right for Duo {
        fn side(&self) -> f32 {
            self.1
        }
    }
}

#[fused_kernel]
fn lean(x: f32) -> f32 {
    let duo = sides::Duo(x, 1.0);
    <sides::Duo as sides::Left>::side(&duo) - <sides::Duo as sides::Right>::side(&duo)
}

#[test]
fn a_qualified_path_fetches_its_trait() {
    let leans = same_everywhere(|on| lean::on(on).map(&[5.0]).unwrap());
    assert_eq!(leans[0], 4.0);
}
