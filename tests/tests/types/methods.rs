//! Structs, enums, methods, operators and traits inside a kernel's body.

use fused_kernel::{fused, prelude::*};
use fused_kernel_tests::*;

#[fused]
mod plane {
    use std::f32::consts::PI;
    use std::ops::{Add, BitXor, Div, Mul, MulAssign, Neg};

    #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
    pub struct Point {
        pub x: f32,
        pub y: f32,
    }

    impl Point {
        pub const UP: Self = Self::new(0.0, 1.0);
        const HALF_TURN: f32 = PI;

        pub const fn new(x: f32, y: f32) -> Self {
            Self { x, y }
        }

        pub fn shift(&mut self, by: f32) -> &mut Self {
            self.x += by;
            self
        }

        pub fn turned(mut self) -> Self {
            (self.x, self.y) = (-self.y, self.x * Self::HALF_TURN);
            self
        }
    }

    impl Add for Point {
        type Output = Self;
        fn add(self, other: Self) -> Self::Output {
            Self::new(self.x + other.x, self.y + other.y)
        }
    }

    impl Add<&Point> for &Point {
        type Output = Point;
        fn add(self, other: &Point) -> Point {
            *self + *other
        }
    }

    impl Mul for Point {
        type Output = f32;
        fn mul(self, other: Self) -> f32 {
            self.x * other.x + self.y * other.y
        }
    }

    impl Mul<Point> for f32 {
        type Output = Point;
        fn mul(self, Point { x, y }: Point) -> Point {
            Point::new(self * x, self * y)
        }
    }

    impl Div<f32> for Point {
        type Output = Self;
        fn div(self, by: f32) -> Self {
            Self::new(self.x / by, self.y / by)
        }
    }

    /// Unlike `Mul`, so that `*=` must find its own `impl`.
    impl MulAssign<f32> for Point {
        fn mul_assign(&mut self, by: f32) {
            self.y *= by;
        }
    }

    impl BitXor for Point {
        type Output = f32;
        fn bitxor(self, other: Self) -> f32 {
            self.x * other.y - self.y * other.x
        }
    }

    impl Neg for Point {
        type Output = Self;
        fn neg(self) -> Self {
            -1.0 * self
        }
    }

    impl From<[f32; 2]> for Point {
        fn from([x, y]: [f32; 2]) -> Self {
            Self { x, y }
        }
    }

    pub trait Region {
        const CORNERS: u32 = 0;
        fn area(&self) -> f32;
        fn describe(&self) -> f32 {
            self.area() + Self::CORNERS as f32
        }
    }

    pub trait Solid: Region {
        fn volume(&self, height: f32) -> f32 {
            self.area() * height
        }
    }

    pub struct Disc(pub f32);
    pub struct Square(pub f32);
    pub struct Nothing;

    impl Region for Disc {
        fn area(&self) -> f32 {
            PI * self.0 * self.0
        }
    }

    impl Region for Square {
        const CORNERS: u32 = 4;
        fn area(&self) -> f32 {
            self.0 * self.0
        }
    }

    impl Region for Nothing {
        fn area(&self) -> f32 {
            0.0
        }

        fn describe(&self) -> f32 {
            -1.0
        }
    }

    impl Square {
        /// A caller that knows the type gets this one, and a generic caller the trait's.
        pub fn area(&self) -> f32 {
            -self.0
        }
    }

    impl<T: Region> Solid for T {}

    pub fn both(first: &impl Solid, second: &impl Region) -> f32 {
        first.area() + first.volume(2.0) + second.describe()
    }

    pub trait Halve {
        fn halved(self) -> Self;
    }

    impl Halve for f32 {
        fn halved(self) -> f32 {
            self / 2.0
        }
    }

    impl Halve for i32 {
        fn halved(self) -> i32 {
            self >> 1
        }
    }
}
use plane::{Disc, Halve, Nothing, Point, Region, Square};

const ORIGIN: Point = Point::new(0.25, -0.5);
const SCALE: f32 = 3.0;

#[fused_kernel(grad)]
fn operators(x: f32, y: f32) -> [f32; 8] {
    let mut p: Point = [x, y].into();
    let q = Point {
        y: 2.0,
        ..Default::default()
    };
    p.shift(1.0).shift(y);
    p *= x;
    let mut pair = [p, -q / SCALE];
    pair[usize::from(x > y)].shift(0.5);
    let (first, second) = (&pair[0], &pair[1]);
    let sum = first + second + ORIGIN + Point::UP;
    let Point { x: along, .. } = SCALE * sum.turned();
    let negated = [p, q].map(Point::turned)[1];
    let moved = Point::new(x, y).shift(3.0).x;
    [
        p * q,
        p ^ q,
        sum.x,
        sum.y,
        along,
        negated.x,
        moved,
        Point::from([y, x]).y,
    ]
}

#[test]
fn operators_and_methods_are_the_users() {
    let (x, y) = (noise(70, 1).to_vec(), noise(70, 2).to_vec());
    elementwise(0, |on, layout| {
        operators::on(on).map(&layout.array(&x), &layout.array(&y))
    });
}

#[test]
fn a_gradient_goes_through_methods() {
    let (x, y, step) = (0.75, 0.25, 1e-2);
    let total = |x, y| operators(x, y).iter().sum::<f32>();
    let slopes = (
        (total(x + step, y) - total(x - step, y)) / (2.0 * step),
        (total(x, y + step) - total(x, y - step)) / (2.0 * step),
    );
    let found = same_everywhere(|on| operators::on(on).vjp(&[x], &[y], &[1.0; 8]).unwrap());
    assert_near(&(found.0[0], found.1[0]), &slopes, 1e-3);
}

#[fused_kernel]
fn traits(x: f32, n: i32) -> [f32; 7] {
    let (disc, square) = (Disc(x), Square(x.halved()));
    let nothing: Nothing = Nothing;
    [
        disc.describe(),
        square.area(),
        Region::area(&square),
        plane::both(&square, &disc),
        plane::both(&disc, &nothing),
        <Square as Region>::CORNERS as f32 + <Disc as Region>::area(&disc),
        n.halved() as f32,
    ]
}

#[test]
fn traits_resolve_as_in_rust() {
    let found = like_plain(0, |on| traits::on(on).map(&[4.0, -1.5], -7).unwrap());
    assert_eq!(
        [found[[0, 1]], found[[0, 2]], found[[0, 6]]],
        [-2.0, 4.0, -4.0]
    );
}

#[fused]
mod events {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Level {
        Low = -3,
        #[default]
        Middle = 10,
        High,
    }

    #[derive(Clone, Copy, PartialEq, PartialOrd)]
    pub enum Event {
        Quiet,
        Step(i32, i32, i32),
        Echo(i32),
        Alarm { level: Level, size: f32 },
    }

    /// Equal if the last digits are.
    #[derive(Clone, Copy)]
    pub struct Digit(pub i32);

    impl PartialEq for Digit {
        fn eq(&self, other: &Self) -> bool {
            self.0 % 10 == other.0 % 10
        }
    }

    #[derive(Clone, Copy, PartialEq)]
    pub struct Tagged(pub Digit, pub Option<i32>);

    impl Event {
        pub fn of(n: i32) -> Self {
            use Event::*;
            match n.rem_euclid(4) {
                0 if n % 8 == 0 => Quiet,
                0 => Echo(n),
                1 => Step(n, 1, n / 2),
                2 => Self::Alarm {
                    level: Level::default(),
                    size: n as f32,
                },
                _ => Event::Alarm {
                    level: if n > 0 { Level::High } else { Level::Low },
                    size: f32::NAN,
                },
            }
        }

        pub fn raise(&mut self) {
            if let Self::Alarm { level, .. } = self {
                *level = Level::High.min(*level).max(Level::Middle);
            }
        }
    }

    pub fn last_step(event: Event) -> Option<i32> {
        let Event::Step(.., last) = event else {
            return None;
        };
        last.checked_mul(1 << 29)?.checked_add(1)
    }
}
use events::{Digit, Event, Level, Tagged};

#[fused_kernel]
fn enums(a: i32, b: i32) -> [i32; 10] {
    let (mut first, second) = (Event::of(a), Event::of(b));
    let order = [first == second, first < second, first >= second].map(i32::from);
    let mut latest = Event::Quiet;
    for n in a..a + b.rem_euclid(3) {
        latest = Event::of(n);
    }
    first.raise();
    let code = |event: Event| match event {
        Event::Quiet => 0,
        Event::Step(first, _, last) if first > last => first - last,
        Event::Step(.., 0) => 1,
        Event::Step(_, n, _) | Event::Echo(n) if n > 0 => 100 + n,
        Event::Step(..) | Event::Echo(_) => -1,
        Event::Alarm {
            level: Level::Low, ..
        } => 2,
        Event::Alarm { level, size } => level as i32 + size as i32,
    };
    let tagged = |n: i32| Tagged(Digit(n), (n > 3).then_some(n % 2));
    [
        order[0],
        order[1],
        order[2],
        code(first),
        code(second),
        code(latest),
        events::last_step(second).unwrap_or(-1),
        i32::from(tagged(a) != tagged(b + 10)),
        i32::from((a, Some(b)) < (b, None)),
        code(Event::Quiet) + (if a < b { Level::Low } else { Level::High }) as i32,
    ]
}

#[test]
fn enums_and_derived_traits_are_rusts() {
    let a = fused_kernel::ndarray::Array2::from_shape_fn((19, 1), |(row, _)| row as i32 - 6);
    let b = Vec::from_iter(-6..13);
    like_plain(0, |on| enums::on(on).map(&a, &b).unwrap());
}
