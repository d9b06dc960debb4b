//! The kernels that are timed, as they are and with `fast_math`.

macro_rules! exact_and_fast {
    ($(#[fused_kernel $(($($option:tt)*))?] pub fn $name:ident($($params:tt)*) $(-> $result:tt)? {$($body:tt)*})*) => {
        pub mod exact {
            use fused_kernel::prelude::*;
            $(#[fused_kernel($($($option)*)?)] pub fn $name($($params)*) $(-> $result)? {$($body)*})*
        }

        pub mod fast {
            use fused_kernel::prelude::*;
            $(#[fused_kernel(fast_math, $($($option)*)?)] pub fn $name($($params)*) $(-> $result)? {$($body)*})*
        }
    };
}

exact_and_fast! {
    #[fused_kernel]
    pub fn axpby(a: f32, x: f32, b: f32, y: f32) -> f32 {
        a * x + b * y
    }

    #[fused_kernel(grad)]
    pub fn bias_gelu(x: f32, bias: f32) -> f32 {
        let v = x + bias;
        0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044_715 * v * v * v)).tanh())
    }

    #[fused_kernel]
    pub fn swiglu(gate: f32, up: f32) -> f32 {
        gate * sigmoid(gate) * up
    }

    #[fused_kernel]
    pub fn lstm_cell(i: f32, f: f32, g: f32, o: f32, cell: f32) -> (f32, f32) {
        let cell = sigmoid(f) * cell + sigmoid(i) * g.tanh();
        (sigmoid(o) * cell.tanh(), cell)
    }

    #[fused_kernel]
    pub fn adamw(p: &mut f32, m: &mut f32, v: &mut f32, g: f32, rate: f32) {
        *m = 0.9 * *m + 0.1 * g;
        *v = 0.999 * *v + 0.001 * g * g;
        *p -= rate * (*m / (v.sqrt() + 1e-8) + 0.01 * *p);
    }

    #[fused_kernel]
    pub fn black_scholes(s: f64, k: f64, t: f64, rate: f64, vol: f64) -> (f64, f64) {
        let cdf = |d: f64| 0.5 + 0.5 * erf(d * std::f64::consts::FRAC_1_SQRT_2);
        let spread = vol * t.sqrt();
        let d1 = ((s / k).ln() + (rate + 0.5 * vol * vol) * t) / spread;
        let discounted = k * (-rate * t).exp();
        let call = s * cdf(d1) - discounted * cdf(d1 - spread);
        (call, call - s + discounted)
    }

    #[fused_kernel]
    pub fn haversine(lat1: f64, lon1: f64, lat2: f64, lon2: f64) -> f64 {
        let hav = |angle: f64| (0.5 * angle).sin().powi(2);
        let h = hav(lat2 - lat1) + lat1.cos() * lat2.cos() * hav(lon2 - lon1);
        12_742.0 * h.sqrt().asin()
    }

    #[fused_kernel]
    pub fn normalize(value: u8, mean: f32, scale: f32) -> f32 {
        (f32::from(value) - mean) * scale
    }

    #[fused_kernel]
    pub fn add(a: f32, b: f32) -> f32 {
        a + b
    }

    #[fused_kernel]
    pub fn softmax(x: &[f32], #[out] p: &mut [f32]) {
        let top = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        for i in 0..x.len() {
            p[i] = (x[i] - top).exp();
        }
        let scale = 1.0 / p.iter().sum::<f32>();
        for p in p.iter_mut() {
            *p *= scale;
        }
    }

    #[fused_kernel(grad(x, w, b))]
    pub fn layer_norm(x: &[f32], w: &[f32], b: &[f32], eps: f32, #[out] y: &mut [f32]) {
        let n = x.len() as f32;
        let mean = x.iter().sum::<f32>() / n;
        let variance = x.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>() / n;
        let scale = 1.0 / (variance + eps).sqrt();
        for i in 0..x.len() {
            y[i] = (x[i] - mean) * scale * w[i] + b[i];
        }
    }

    #[fused_kernel(reduce)]
    pub fn logistic_loss(z: f32, y: f32) -> f32 {
        (-y * z).exp().ln_1p()
    }

    #[fused_kernel]
    pub fn moving_mean(a: &[f32], window: usize, #[out] y: &mut [f32]) {
        let (mut total, mut seen) = (0.0f64, 0usize);
        for i in 0..a.len() {
            if i >= window && !a[i - window].is_nan() {
                total -= a[i - window] as f64;
                seen -= 1;
            }
            if !a[i].is_nan() {
                total += a[i] as f64;
                seen += 1;
            }
            y[i] = if seen > 0 { (total / seen as f64) as f32 } else { f32::NAN };
        }
    }

    #[fused_kernel]
    pub fn dropout(x: f32, p: f32, rng: &mut Rng) -> f32 {
        if rng.uniform::<f32>() < p { 0.0 } else { x / (1.0 - p) }
    }
}
