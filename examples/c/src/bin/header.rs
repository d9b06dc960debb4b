//! Prints `demo.h`.

fn main() {
    print!("{}", demo::c_header());
}
