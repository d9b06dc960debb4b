//! Rust whose meaning is easy to get wrong, against the plain function on every back end.

/// Defines a test for each listed kernel of one `i32`, which must give the plain function's bits.
macro_rules! like_rust {
    ($backends:ident: $($kernel:ident)*) => {
        mod like_rust {$(
            #[test]
            fn $kernel() {
                use fused_kernel_tests::{On, assert_same};
                let inputs = [7, 0, 1, 2, 3, 5, 12, 30];
                let expected = super::$kernel::on(On::Reference).map(&inputs).unwrap();
                for on in On::$backends() {
                    assert_same(&super::$kernel::on(on).map(&inputs).unwrap(), &expected);
                }
            }
        )*}
    };
}

mod expansion;
mod macros;
mod names;
mod order;
mod state;
