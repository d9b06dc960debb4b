// Written by tools/coefficients/generate.py. Polynomials list their highest power first.

const ROUNDER_F32: f32 = 1.2582912e07;
const LOG2_E_F32: f32 = 1.442695;
const LOG2_E_LO_F32: f32 = 1.925963e-08;
const LN_2_F32: f32 = 0.6931472;
const LN_2_LO_F32: f32 = -1.9046542e-09;
const SHORT_LN_2_F32: f32 = 0.69314575;
const SHORT_LN_2_LO_F32: f32 = 1.4286068e-06;
const THIRD_F32: f32 = 0.33333334;
const THIRD_LO_F32: f32 = -9.934108e-09;

// exp(r) = 1 + r + r^2 P(r), within 2^-28.2.
const EXP_F32: [f32; 5] = [0.0013823236, 0.008368825, 0.04166824, 0.1666652, 0.49999994];

// tanh(r) = r + r^3 P(r^2), within 2^-24.7.
const TANH_F32: [f32; 4] = [0.016437883, -0.05267201, 0.13320729, -0.33332947];

// ln(1 + f) = f + f^2 P(f), within 2^-27.8.
const LN_F32: [f32; 9] = [
    -0.07623881,
    0.12909044,
    -0.13244566,
    0.14181137,
    -0.16608766,
    0.20002003,
    -0.250016,
    0.33333325,
    -0.49999988,
];

// atanh(s) = s + s^3 / 3 + s^5 P(s^2), within 2^-36.8.
const WIDE_LN_F32: [f32; 3] = [0.117096394, 0.1427355, 0.20000076];
