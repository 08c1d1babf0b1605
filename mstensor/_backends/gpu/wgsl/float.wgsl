// IEEE arithmetic for f32 and f64; library.py fills in the constants.
//
// Shader compilers assume that NaN and infinity never occur and that arithmetic is associative, and many adapters flush
// subnormal numbers to zero. So tests work on the bits, operands are hidden from the optimiser, and on those adapters
// tiny operands are scaled up ("lifted") with integer arithmetic and the result is scaled back ("lowered").

fn magnitude_$T(x: $T) -> $U {
    return bitcast<$U>(x) & ~$SIGN;
}

fn signed_$T(magnitude: $U, like: $T) -> $T {
    return bitcast<$T>(magnitude | (bitcast<$U>(like) & $SIGN));
}

fn is_negative_$T(x: $T) -> bool {
    return bitcast<$U>(x) >= $SIGN;
}

// With a literal 0, LLVM would make this a float comparison, to which a subnormal number is zero.
fn is_zero_$T(x: $T) -> bool {
    return magnitude_$T(x) == $U(params.zero);
}

// Whether 0 < magnitude < limit.
fn is_below_$T(magnitude: $U, limit: $U) -> bool {
    return magnitude - $U(1) < limit - $U(1);
}

fn is_subnormal_$T(x: $T) -> bool {
    return is_below_$T(magnitude_$T(x), $NORMAL);
}

fn isnan_$T(x: $T) -> bool {
    return magnitude_$T(x) > $INFINITY;
}

fn isinf_$T(x: $T) -> bool {
    return magnitude_$T(x) == $INFINITY;
}

// WGSL refuses these two as constants.
fn nan_$T() -> $T {
    return bitcast<$T>($NAN | $U(params.zero));
}

fn infinity_$T() -> $T {
    return bitcast<$T>($INFINITY | $U(params.zero));
}

// Two different ways to say x, neither of which the optimiser can see through, since it does not know params.zero.
fn left_$T(x: $T) -> $T {
    return bitcast<$T>(bitcast<$U>(x) + $U(params.zero));
}

fn right_$T(x: $T) -> $T {
    return bitcast<$T>(bitcast<$U>(x) ^ $U(params.zero));
}

fn negative_$T(x: $T) -> $T {
    return bitcast<$T>(bitcast<$U>(x) ^ $SIGN);
}

fn abs_$T(x: $T) -> $T {
    return bitcast<$T>(magnitude_$T(x));
}

// An integer that sorts as x does.
fn rank_$T(x: $T) -> $I {
    let magnitude = $I(magnitude_$T(x));
    return select(magnitude, -magnitude, is_negative_$T(x));
}

fn less_$T(a: $T, b: $T) -> bool {
    return (rank_$T(a) < rank_$T(b)) & !isnan_$T(a) & !isnan_$T(b);
}

fn equal_$T(a: $T, b: $T) -> bool {
    return (rank_$T(a) == rank_$T(b)) & !isnan_$T(a);
}

fn sign_$T(x: $T) -> $T {
    return select(select(signed_$T(bitcast<$U>($T(1)), x), $T(0), is_zero_$T(x)), x, isnan_$T(x));
}

// x * 2^$LIFT.
fn lifted_$T(x: $T) -> $T {
    let tiny = signed_$T(bitcast<$U>($T(magnitude_$T(x)) * $LIFTED_UNIT), x);
    return left_$T(select(left_$T(x) * $UP, tiny, is_subnormal_$T(x)));
}

// x / 2^$LIFT.
fn lowered_$T(x: $T) -> $T {
    let tiny = signed_$T($U(round_$T(abs_$T(left_$T(x)) * $UNITS_IN_LIFTED)), x);
    return select(left_$T(x) * $DOWN, tiny, magnitude_$T(x) < $LIFTED_NORMAL);
}

fn add_$T(a: $T, b: $T) -> $T {
    var sum = left_$T(a) + right_$T(b);
    if needs_care(is_below_$T(max(magnitude_$T(a), magnitude_$T(b)), $ABSORBS_SUBNORMALS)) {
        sum = lowered_$T(lifted_$T(a) + right_$T(lifted_$T(b)));
    }
    return sum;
}

fn multiply_$T(a: $T, b: $T) -> $T {
    var product = left_$T(a) * right_$T(b);
    if needs_care(is_below_$T(min(magnitude_$T(a), magnitude_$T(b)), $ROOT_OF_NORMAL)) {
        let a_is_smaller = magnitude_$T(a) < magnitude_$T(b);
        product = lowered_$T(lifted_$T(select(b, a, a_is_smaller)) * right_$T(select(a, b, a_is_smaller)));
    }
    return product;
}

fn floor_$T(x: $T) -> $T {
    let whole = floor(left_$T(select(x, signed_$T($NORMAL, x), is_subnormal_$T(x))));
    return signed_$T(magnitude_$T(whole), x);
}

// Adding 2^$FRACTION leaves no bits for a fraction. The built-in rounds an f64 1.5 to 1 on Mesa.
fn round_$T(x: $T) -> $T {
    let whole = left_$T(abs_$T(left_$T(x)) + $T(0x1p$FRACTION)) - $T(0x1p$FRACTION);
    return select(x, signed_$T(magnitude_$T(whole), x), less_$T(abs_$T(x), $T(0x1p$FRACTION)));
}

// C's fmod, which is exact: long division of the significands.
fn fmod_$T(a: $T, b: $T) -> $T {
    let top = magnitude_$T(a);
    let bottom = magnitude_$T(b);
    if is_zero_$T(b) | (top >= $INFINITY) | isnan_$T(b) {
        return nan_$T();
    }
    if top < bottom {
        return a;
    }
    let top_scale = max(u32(top >> $FRACTION), 1u) - 1u;
    let scale = max(u32(bottom >> $FRACTION), 1u) - 1u;
    let divisor = bottom - ($U(scale) << $FRACTION);
    var rest = (top - ($U(top_scale) << $FRACTION)) % divisor;
    for (var gap = top_scale - scale; gap > 0u; gap -= min(gap, $SPARE_BITS)) {
        rest = (rest << min(gap, $SPARE_BITS)) % divisor;
    }
    let highest_bit = u32(bitcast<$U>($T(rest)) >> $FRACTION) - $BIAS;
    let shift = min($FRACTION - highest_bit, scale);
    return signed_$T(select((rest << shift) + ($U(scale - shift) << $FRACTION), $U(0), rest == $U(0)), a);
}

// Whether floor division goes one below truncation, given fmod's result.
fn rounds_down_$T(rest: $T, b: $T) -> bool {
    return !is_zero_$T(rest) & (is_negative_$T(rest) != is_negative_$T(b));
}

fn remainder_$T(a: $T, b: $T) -> $T {
    let rest = fmod_$T(a, b);
    return select(select(rest, signed_$T($U(0), b), is_zero_$T(rest)), add_$T(rest, b), rounds_down_$T(rest, b));
}

fn floor_divide_$T(a: $T, b: $T) -> $T {
    let rest = fmod_$T(a, b);
    let ratio = divide_$T(a, b);
    let near = add_$T(divide_$T(add_$T(a, negative_$T(rest)), b), select($T(0), $T(-1), rounds_down_$T(rest, b)));
    // The division may fall just short of the whole number that it stands for.
    let below = floor_$T(near);
    let whole = select(below, add_$T(below, $T(1)), less_$T($T(0.5), add_$T(near, negative_$T(below))));
    return select(select(whole, signed_$T($U(0), ratio), is_zero_$T(near)), ratio, is_zero_$T(b));
}

fn nextafter_$T(a: $T, b: $T) -> $T {
    let next = select(bitcast<$U>(a) - $U(1), bitcast<$U>(a) + $U(1), less_$T(a, b) != is_negative_$T(a));
    let moved = select(bitcast<$T>(next), signed_$T($U(1) + $U(params.zero), b), is_zero_$T(a));
    return select(select(moved, b, equal_$T(a, b)), nan_$T(), isnan_$T(a) | isnan_$T(b));
}

// Scaling by a power of two keeps the squares in range, and whole results exact.
fn hypot_$T(a: $T, b: $T) -> $T {
    let large = bitcast<$T>(max(magnitude_$T(a), magnitude_$T(b)));
    let is_huge = less_$T($THIRD_OF_RANGE, large);
    let is_tiny = less_$T(large, $T(1) / $THIRD_OF_RANGE);
    let scale = select(select($T(1), $T(1) / $MOST_OF_RANGE, is_huge), $MOST_OF_RANGE, is_tiny);
    let x = multiply_$T(a, scale);
    let y = multiply_$T(b, scale);
    let root = sqrt_$T(left_$T(x * x) + right_$T(y * y));
    let back = select(select($T(1), $MOST_OF_RANGE, is_huge), $T(1) / $MOST_OF_RANGE, is_tiny);
    return select(multiply_$T(root, back), infinity_$T(), isinf_$T(a) | isinf_$T(b));
}

// (m, n), where x = m * 2^n and 1 <= |m| < 2. Zero, infinity and NaN are their own m.
fn split_$T(x: $T) -> vec2<$T> {
    let bits = unbounded_$T(x);
    let mantissa = signed_$T(($U(bits) & ($NORMAL - $U(1))) | bitcast<$U>($T(1)), x);
    let is_plain = is_below_$T(magnitude_$T(x), $INFINITY);
    return vec2(select(x, mantissa, is_plain), select($T(0), $T(i32(bits >> $FRACTION) - $BIAS), is_plain));
}

// The product of two such pairs.
fn times_$T(a: vec2<$T>, b: vec2<$T>) -> vec2<$T> {
    let product = split_$T(left_$T(a.x) * right_$T(b.x));
    return vec2(product.x, product.y + a.y + b.y);
}

// The number that a pair stands for. Two factors reach subnormal numbers and infinity.
fn joined_$T(pair: vec2<$T>) -> $T {
    let power = i32(clamp(pair.y, $T(-$BIAS - $FRACTION - 2), $T($BIAS + 1)));
    let some = bitcast<$T>($U(u32(power / 2 + $BIAS)) << $FRACTION);
    let rest = bitcast<$T>($U(u32(power - power / 2 + $BIAS)) << $FRACTION);
    return multiply_$T(multiply_$T(pair.x, some), rest);
}
