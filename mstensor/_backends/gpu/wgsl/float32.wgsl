// Transcendental functions with a small relative error everywhere. WGSL's own promise only an absolute one, on part of
// their range, and nothing for NaN and infinity.

fn power_of_two(exponent: i32) -> f32 {
    return bitcast<f32>(u32(exponent + 127) << 23u);
}

fn exp_f32(x: f32) -> f32 {
    let bounded = clamp(left_f32(x), -104.0, 89.0);
    let n = round(bounded * 1.442695041);
    // ln 2 in two parts, the first so short that its product with n is exact.
    let r = left_f32(bounded - n * 0.693359375) + n * 2.12194440e-4;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r / 720.0)))));
    // 2^n in two factors, since it may be out of range by itself.
    let half = i32(n) >> 1u;
    return select(multiply_f32(series * power_of_two(half), power_of_two(i32(n) - half)), x, isnan_f32(x));
}

fn log_f32(x: f32) -> f32 {
    let is_tiny = is_subnormal_f32(x);
    let bits = bitcast<i32>(select(x, lifted_f32(x), is_tiny));
    // x = m * 2^n with m from sqrt(1/2) to sqrt(2), and log m = 2 atanh s.
    let n = (bits - 0x3f3504f3) >> 23u;
    let m = bitcast<f32>(bits - (n << 23u));
    let s = (m - 1.0) / (m + 1.0);
    let z = s * s;
    let series = s * (2.0 + z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0)))));
    let result = select(series + f32(n - select(0, 64, is_tiny)) * 0.6931471806, x, magnitude_f32(x) >= 0x7f800000u);
    return select(select(result, nan_f32(), is_negative_f32(x)), negative_f32(infinity_f32()), is_zero_f32(x));
}

fn log1p_f32(x: f32) -> f32 {
    // The ratio undoes the rounding of 1 + x.
    let sum = left_f32(left_f32(x) + 1.0);
    let ratio = select(x / (sum - 1.0), 1.0, magnitude_f32(x) >= 0x4b800000u);
    return select(log_f32(sum) * ratio, x, equal_f32(sum, 1.0));
}

// A step of squaring and multiplying, on (product, square). With no loop, `pow` can be fused into any kernel.
fn next_power(powers: vec2<f32>, bits: u32) -> vec2<f32> {
    return vec2(left_f32(powers.x * select(1.0, powers.y, (bits & 1u) != 0u)), left_f32(powers.y * powers.y));
}

fn pow_f32(a: f32, b: f32) -> f32 {
    let base = abs_f32(a);
    let is_whole = equal_f32(floor_f32(b), b);
    let count = u32(min(abs_f32(b), 0x1p24f));
    var result = exp_f32(multiply_f32(b, log_f32(base)));
    // Small whole powers are exact where they can be, as long as no step leaves the normal range.
    var powers = vec2(1.0, base);
    powers = next_power(next_power(next_power(powers, count), count >> 1u), count >> 2u);
    let product = next_power(next_power(next_power(powers, count >> 3u), count >> 4u), count >> 5u).x;
    if is_whole & (count < 64u) & (magnitude_f32(product) - 0x01000000u < 0x7e800000u) {
        result = select(product, divide_f32(1.0, product), is_negative_f32(b));
    }
    result = select(result, 1.0, is_zero_f32(b) | equal_f32(base, 1.0));
    result = select(result, negative_f32(result), is_negative_f32(a) & is_whole & ((count & 1u) != 0u));
    return select(result, nan_f32(), less_f32(a, 0.0) & !isinf_f32(a) & !is_whole);
}

fn tanh_f32(x: f32) -> f32 {
    let a = abs_f32(left_f32(x));
    let z = a * a;
    let near_zero = a * (1.0 + z * (-1.0 / 3.0 + z * (2.0 / 15.0 + z * (-17.0 / 315.0 + z * (62.0 / 2835.0)))));
    // The built-in exponential will do here: where its error grows, its part in the result vanishes.
    let far = 1.0 - 2.0 / left_f32(exp(2.0 * min(a, 20.0)) + 1.0);
    let result = signed_f32(bitcast<u32>(select(far, near_zero, a < 0.3)), x);
    return select(result, x, isnan_f32(x) | is_subnormal_f32(x));
}

fn sigmoid_f32(x: f32) -> f32 {
    let small = exp_f32(negative_f32(abs_f32(x)));
    let share = select(1.0, small, is_negative_f32(x)) / left_f32(1.0 + small);
    return select(share, small, isnan_f32(x) | (is_negative_f32(x) & is_subnormal_f32(small)));
}

// The high word of a 32-bit product, for a below 2^24.
fn high_product(a: u32, b: u32) -> u32 {
    let low = (a & 0xffffu) * (b & 0xffffu);
    let middle = (a & 0xffffu) * (b >> 16u) + (low >> 16u);
    let cross = (a >> 16u) * (b & 0xffffu) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (cross >> 16u);
}

// 96 bits of the binary fraction of 2 / pi, which here starts at bit 32. Selects compile far quicker than an array.
fn two_over_pi(start: u32) -> vec3<u32> {
    var words = vec4(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u);
    words = select(words, vec4(words.yzw, 0xf534ddc0u), start >= 32u);
    words = select(words, vec4(words.yzw, 0xdb629599u), start >= 64u);
    words = select(words, vec4(words.yzw, 0x3c439041u), start >= 96u);
    words = select(words, vec4(words.yzw, 0xfe5163abu), start >= 128u);
    return (words.xyz << vec3(start & 31u)) | ((words.yzw >> vec3(1u)) >> vec3(31u - (start & 31u)));
}

// sin(a + quarters * pi / 2), for a of 0 or more.
fn turned_sine(a: f32, quarters: u32) -> f32 {
    // pi / 2 in three parts, short enough for exact products with n.
    let n = round(left_f32(a) * 0.6366197724);
    var r = left_f32(left_f32(a - n * 1.5703125) - n * 4.837512969970703125e-4) - n * 7.54978995489188216e-8;
    var quadrant = u32(n);
    let bits = bitcast<u32>(a);
    if bits >= 0x43000000u {
        // From 128 up, Payne and Hanek's way: multiply by just those bits of 2 / pi that matter modulo 4.
        let significand = (bits & 0x7fffffu) | 0x800000u;
        let factor = two_over_pi((bits >> 23u) - 120u);
        let carried = high_product(significand, factor.z);
        let low = significand * factor.y + carried;
        let high = significand * factor.x + high_product(significand, factor.y) + u32(low < carried);
        quadrant = (high + 0x20000000u) >> 30u;
        r = left_f32(f32(i32(high - (quadrant << 30u))) + f32(low) * 0x1p-32f) * 1.4629180793e-9;
    }
    quadrant += quarters;
    let z = r * r;
    let sine = r * (1.0 + z * (-1.0 / 6.0 + z * (1.0 / 120.0 + z * (-1.0 / 5040.0 + z / 362880.0))));
    let cosine = 1.0 + z * (-0.5 + z * (1.0 / 24.0 + z * (-1.0 / 720.0 + z / 40320.0)));
    let result = bitcast<u32>(select(sine, cosine, (quadrant & 1u) != 0u)) ^ ((quadrant & 2u) << 30u);
    return select(bitcast<f32>(result), nan_f32(), bits >= 0x7f800000u);
}

fn sin_f32(x: f32) -> f32 {
    let result = turned_sine(abs_f32(x), select(0u, 2u, is_negative_f32(x)));
    return select(result, x, is_subnormal_f32(x));
}

fn cos_f32(x: f32) -> f32 {
    return turned_sine(abs_f32(x), 1u);
}
