//! Shapes as signed distances, and the march of a ray through them.

pub use shapes::{Ball, Ring, Scene};

#[fused_kernel::fused]
mod shapes {
    #[fused]
    use crate::vector::Vec3;

    const STEPS: u32 = 160;
    /// A ray that comes this close to a surface, for each unit that it has gone, has hit it.
    const CLOSE: f32 = 2e-4;
    const HORIZON: f32 = 60.0;

    pub trait Shape {
        /// The distance from a point to the surface. It is negative inside.
        fn distance(&self, point: Vec3) -> f32;

        /// The direction in which the distance grows fastest.
        fn normal(&self, point: Vec3) -> Vec3 {
            let slope = |axis: Vec3| {
                self.distance(point + axis * 1e-3) - self.distance(point - axis * 1e-3)
            };
            let [x, y, z] =
                [Vec3::new(1.0, 0.0, 0.0), Vec3::UP, Vec3::new(0.0, 0.0, 1.0)].map(slope);
            Vec3::new(x, y, z).unit()
        }
    }

    #[derive(Clone, Copy)]
    pub struct Ball {
        pub centre: Vec3,
        pub radius: f32,
    }

    /// A torus that lies flat.
    #[derive(Clone, Copy)]
    pub struct Ring {
        pub centre: Vec3,
        pub radius: f32,
        pub thickness: f32,
    }

    /// Two shapes on the plane `y = 0`.
    #[derive(Clone, Copy)]
    pub struct Scene {
        pub ball: Ball,
        pub ring: Ring,
        /// The unit vector towards the sun.
        pub sun: Vec3,
    }

    impl Shape for Ball {
        fn distance(&self, point: Vec3) -> f32 {
            (point - self.centre).length() - self.radius
        }
    }

    impl Shape for Ring {
        fn distance(&self, point: Vec3) -> f32 {
            let offset = point - self.centre;
            let outward = Vec3 { y: 0.0, ..offset }.length() - self.radius;
            Vec3::new(outward, offset.y, 0.0).length() - self.thickness
        }
    }

    impl Shape for Scene {
        fn distance(&self, point: Vec3) -> f32 {
            point
                .y
                .min(self.ball.distance(point))
                .min(self.ring.distance(point))
        }
    }

    pub enum Material {
        Mirror,
        Matte(Vec3),
    }

    pub struct Hit {
        pub point: Vec3,
        pub normal: Vec3,
        /// How far the ray went.
        pub depth: f32,
        material: Material,
    }

    impl Scene {
        /// Where a ray first meets a surface. It can always step as far as the nearest one.
        pub fn march(&self, origin: Vec3, direction: Vec3) -> Option<Hit> {
            let mut depth = 0.02;
            for _ in 0..STEPS {
                let gap = self.distance(origin + direction * depth);
                if gap < CLOSE * depth || depth > HORIZON {
                    break;
                }
                depth += gap;
            }
            let point = origin + direction * depth;
            (depth <= HORIZON).then(|| Hit {
                point,
                normal: self.normal(point),
                depth,
                material: self.material(point),
            })
        }

        fn material(&self, point: Vec3) -> Material {
            let (ball, ring) = (self.ball.distance(point), self.ring.distance(point));
            if ball < ring.min(point.y) {
                Material::Mirror
            } else if ring < point.y {
                Material::Matte(Vec3::new(0.8, 0.16, 0.04))
            } else {
                let is_dark = (point.x.floor() + point.z.floor()).rem_euclid(2.0) == 1.0;
                Material::Matte(Vec3::splat(if is_dark { 0.12 } else { 0.6 }))
            }
        }

        /// The share of the sun that a point sees: less where the ray to it passes close by a shape.
        fn sunlight(&self, point: Vec3) -> f32 {
            let (mut share, mut depth) = (1.0_f32, 0.03);
            while depth < 6.0 && share > 0.01 {
                let gap = self.distance(point + self.sun * depth);
                share = share.min(12.0 * gap / depth);
                depth += gap.max(0.02);
            }
            share.max(0.0)
        }

        fn sky(&self, direction: Vec3) -> Vec3 {
            let glare = direction.dot(self.sun).max(0.0).powi(200);
            let blue = Vec3::new(0.75, 0.8, 0.9)
                .towards(Vec3::new(0.12, 0.3, 0.75), direction.y.max(0.0).sqrt());
            blue + Vec3::splat(4.0 * glare)
        }

        /// The light that comes back along a ray, after up to two reflections.
        pub fn light(&self, mut origin: Vec3, mut direction: Vec3) -> Vec3 {
            let mut filter = Vec3::splat(1.0);
            for _ in 0..3 {
                let Some(hit) = self.march(origin, direction) else {
                    break;
                };
                match hit.material {
                    Material::Mirror => {
                        direction += hit.normal * (-2.0 * direction.dot(hit.normal));
                        (origin, filter) = (hit.point, filter * Vec3::new(0.85, 0.85, 0.8));
                    }
                    Material::Matte(colour) => {
                        let direct = hit.normal.dot(self.sun).max(0.0) * self.sunlight(hit.point);
                        let lit = Vec3::new(1.3, 1.2, 1.0) * direct + self.sky(hit.normal) * 0.35;
                        let haze = 1.0 - (-0.002 * hit.depth * hit.depth).exp();
                        return filter * (colour * lit).towards(self.sky(direction), haze);
                    }
                }
            }
            filter * self.sky(direction)
        }
    }
}
