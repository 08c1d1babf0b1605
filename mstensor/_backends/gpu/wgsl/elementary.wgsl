// The elementary functions that are built on those of float32.wgsl, to the same small relative error.

// Whether a function with slope 1 at 0 rounds to x itself, or x is NaN.
fn passes_through(x: f32) -> bool {
    return (magnitude_f32(x) < 0x33000000u) | isnan_f32(x);
}

// Completes an odd function of slope 1, given its value at |x|.
fn odd_function(value: f32, x: f32) -> f32 {
    return select(signed_f32(magnitude_f32(value), x), x, passes_through(x));
}

fn expm1_f32(x: f32) -> f32 {
    let r = left_f32(x);
    let tail = 1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0 + r / 40320.0));
    let series = r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * tail))));
    return select(select(left_f32(exp_f32(x)) - 1.0, series, magnitude_f32(x) < 0x3f000000u), x, passes_through(x));
}

// tanh(x P(x²)), with P's coefficients from the op table.
fn erf_f32(x: f32, low: vec4<f32>, high: vec4<f32>) -> f32 {
    let bounded = select(x, signed_f32(0x40800000u, x), magnitude_f32(x) > 0x40800000u);
    let z = bounded * bounded;
    let tail = high.x + z * (high.y + z * (high.z + z * high.w));
    let series = low.x + z * (low.y + z * (low.z + z * (low.w + z * tail)));
    return select(tanh_f32(multiply_f32(bounded, series)), x, isnan_f32(x));
}

// (n, log m), where x = m * 2^n. Where the logarithm is not finite, n is 0.
fn log_parts(x: f32) -> vec2<f32> {
    let is_tiny = is_subnormal_f32(x);
    let bits = bitcast<i32>(select(x, lifted_f32(x), is_tiny));
    let is_plain = bitcast<u32>(x) - 1u < 0x7f7fffffu;
    let n = select(0, (bits - 0x3f3504f3) >> 23u, is_plain);
    return vec2(f32(n - select(0, 64, is_tiny)), log_f32(bitcast<f32>(bits - (n << 23u))));
}

fn log2_f32(x: f32) -> f32 {
    let parts = log_parts(x);
    return left_f32(parts.y * 1.442695041) + parts.x;
}

// log 2 in two parts, so that powers of 10 give whole numbers.
fn log10_f32(x: f32) -> f32 {
    let parts = log_parts(x);
    return left_f32(parts.y * 0.4342944819 + parts.x * 2.48745664e-4) + parts.x * 0.30078125;
}

fn logaddexp_f32(a: f32, b: f32) -> f32 {
    let gap = select(abs_f32(left_f32(a) - right_f32(b)), 0.0, equal_f32(a, b));
    return add_f32(select(a, b, less_f32(a, b)), log1p_f32(exp_f32(negative_f32(gap))));
}

fn tan_f32(x: f32) -> f32 {
    return select(left_f32(sin_f32(x)) / right_f32(cos_f32(x)), x, passes_through(x));
}

// The arc tangent of a ratio from 0 to 1.
fn small_angle(ratio: f32) -> f32 {
    let is_turned = ratio > 0.4142135;
    let r = select(ratio, (ratio - 1.0) / (ratio + 1.0), is_turned);
    let z = r * r;
    let tail = 1.0 / 9.0 + z * (-1.0 / 11.0 + z * (1.0 / 13.0 + z * (-1.0 / 15.0 + z / 17.0)));
    let series = r * (1.0 + z * (-1.0 / 3.0 + z * (1.0 / 5.0 + z * (-1.0 / 7.0 + z * tail))));
    return select(left_f32(series) + select(0.0, 0.7853981634, is_turned), ratio, passes_through(ratio));
}

fn atan2_f32(y: f32, x: f32) -> f32 {
    let small = min(magnitude_f32(y), magnitude_f32(x));
    let large = max(magnitude_f32(y), magnitude_f32(x));
    var ratio = divide_f32(bitcast<f32>(small), bitcast<f32>(large));
    ratio = select(ratio, 0.0, is_zero_f32(bitcast<f32>(small)) | (large == 0x7f800000u));
    var angle = small_angle(select(ratio, 1.0, small == 0x7f800000u));
    angle = select(angle, 1.5707963268 - left_f32(angle), magnitude_f32(y) > magnitude_f32(x));
    angle = select(angle, 3.1415926536 - left_f32(angle), is_negative_f32(x));
    return select(signed_f32(magnitude_f32(angle), y), nan_f32(), large > 0x7f800000u);
}

fn atan_f32(x: f32) -> f32 {
    return atan2_f32(x, 1.0);
}

// sqrt(1 - x²), which keeps its digits near 1.
fn other_leg(x: f32) -> f32 {
    return sqrt_f32(left_f32(1.0 - left_f32(x)) * right_f32(1.0 + right_f32(x)));
}

fn asin_f32(x: f32) -> f32 {
    return atan2_f32(x, other_leg(x));
}

fn acos_f32(x: f32) -> f32 {
    return atan2_f32(other_leg(x), x);
}

// exp |x| / 2, which may be finite where exp |x| is not.
fn half_exp(x: f32) -> f32 {
    let root = exp_f32(abs_f32(left_f32(x)) * 0.5);
    return left_f32(root * 0.5) * right_f32(root);
}

fn sinh_f32(x: f32) -> f32 {
    let grown = expm1_f32(min(abs_f32(left_f32(x)), 20.0));
    let near = 0.5 * (grown + grown / left_f32(grown + 1.0));
    return odd_function(select(half_exp(x), near, magnitude_f32(x) < 0x41a00000u), x);
}

fn cosh_f32(x: f32) -> f32 {
    let half = half_exp(x);
    return select(half + 0.25 / min(right_f32(half), 1e18), x, isnan_f32(x));
}

fn asinh_f32(x: f32) -> f32 {
    let a = abs_f32(left_f32(x));
    let is_large = magnitude_f32(x) > 0x4e000000u;
    let above_one = select(a + a * a / (1.0 + sqrt(left_f32(1.0 + a * a))), a, is_large);
    return odd_function(log1p_f32(above_one) + select(0.0, 0.6931471806, is_large), x);
}

fn acosh_f32(x: f32) -> f32 {
    let t = left_f32(left_f32(x) - 1.0);
    let is_large = magnitude_f32(x) > 0x4e000000u;
    let above_one = select(t + sqrt_f32(t * right_f32(t + 2.0)), x, is_large);
    return select(log1p_f32(above_one) + select(0.0, 0.6931471806, is_large), nan_f32(), less_f32(x, 1.0));
}

fn atanh_f32(x: f32) -> f32 {
    let a = abs_f32(left_f32(x));
    let value = select(0.5 * log1p_f32(2.0 * a / left_f32(1.0 - a)), infinity_f32(), equal_f32(a, 1.0));
    return odd_function(select(value, nan_f32(), less_f32(1.0, a)), x);
}

// Half precision is computed in f32, whose next number would round back.
fn next_half(a: f32, b: f32) -> f32 {
    let next = from_half(to_half(a) + select(0xffffffffu, 1u, less_f32(a, b) != is_negative_f32(a)));
    let moved = select(next, signed_f32(0x33800000u, b), is_zero_f32(a));
    return select(select(moved, b, equal_f32(a, b)), nan_f32(), isnan_f32(a) | isnan_f32(b));
}
