// Quotients and roots that round as IEEE asks, for f32 and f64. WGSL allows them an error of several ulp, and cards use
// it: they multiply by a reciprocal, so that 41 / 41 has the floor 0. Their result is a guess, which integers correct.

fn divide_$T(a: $T, b: $T) -> $T {
    var quotient: $T;
    if ROUNDS_CORRECTLY {
        quotient = own_quotient_$T(a, b);
    } else {
        quotient = mended_quotient_$T(a, b);
    }
    return quotient;
}

fn own_quotient_$T(a: $T, b: $T) -> $T {
    var quotient = left_$T(a) / right_$T(b);
    let underflows = is_zero_$T(quotient) & is_below_$T(magnitude_$T(a), $FOUR);
    if needs_care(underflows | is_subnormal_$T(a) | is_subnormal_$T(b)) {
        quotient = mended_quotient_$T(a, b);
    }
    return quotient;
}

// The bits that |x| would have if its exponent could be negative.
fn unbounded_$T(x: $T) -> $I {
    let raised = bitcast<$I>($T(magnitude_$T(x))) - ($I($BIAS + $FRACTION - 1) << $FRACTION);
    return select($I(magnitude_$T(x)), raised, is_subnormal_$T(x));
}

fn mended_quotient_$T(a: $T, b: $T) -> $T {
    let one = $I(1) << $FRACTION;
    let divisor = (unbounded_$T(b) & (one - 1)) | one;
    let significand = (unbounded_$T(a) & (one - 1)) | one;
    let doubled = u32(significand < divisor);
    let dividend = significand << doubled;
    let exponent = i32((unbounded_$T(a) >> $FRACTION) - (unbounded_$T(b) >> $FRACTION)) + $BIAS - i32(doubled);

    // The quotient's bits and one more. A card's f64 reciprocal is so rough that it needs Newton's steps first.
    let rough = 1.0 / $T(divisor);
    let inverse = rough + rough * left_$T(1.0 - rough * $T(divisor));
    let guess = $T(dividend) * inverse;
    var whole = $I((guess + left_$T($T(dividend) - guess * $T(divisor)) * inverse) * $T(one + one));
    // Both terms wrap, but their difference is small.
    var rest = (dividend << ($FRACTION + 1u)) - whole * divisor;
    let missing = $I(floor($T(rest) * inverse));
    rest -= missing * divisor;
    let last = $I(rest >= divisor) - $I(rest < $I(0));
    whole += missing + last;
    rest -= last * divisor;

    let lost = u32(clamp(1 - exponent, 0, $FRACTION + 3));
    let halves = whole >> lost;
    let is_past_half = (rest != $I(0)) | (halves << lost != whole);
    let rounded = (halves >> 1u) + (halves & ($I(is_past_half) | (halves >> 1u)) & 1);
    var bits = min(($U(clamp(exponent, 1, 2 * $BIAS + 1) - 1) << $FRACTION) + $U(rounded), $INFINITY);
    bits = select(bits, $INFINITY, isinf_$T(a) | is_zero_$T(b));
    bits = select(bits, $U(0), is_zero_$T(a) | isinf_$T(b));
    let is_undefined = isnan_$T(a) | isnan_$T(b) | (is_zero_$T(a) & is_zero_$T(b)) | (isinf_$T(a) & isinf_$T(b));
    return bitcast<$T>(select(bits, $NAN, is_undefined) | ((bitcast<$U>(a) ^ bitcast<$U>(b)) & $SIGN));
}

fn sqrt_$T(x: $T) -> $T {
    var root = sqrt(left_$T(x));
    if !ROUNDS_CORRECTLY || needs_care(is_subnormal_$T(x)) {
        root = mended_root_$T(x);
    }
    return select(select(root, x, is_zero_$T(x) | (magnitude_$T(x) >= $INFINITY)), nan_$T(), rank_$T(x) < $I(0));
}

fn mended_root_$T(x: $T) -> $T {
    let one = $I(1) << $FRACTION;
    let exponent = (unbounded_$T(x) >> $FRACTION) - $BIAS;
    let significand = ((unbounded_$T(x) & (one - 1)) | one) << u32(exponent & 1);
    let square = $T(significand) * $T(one);
    let rough = sqrt(square);
    let slope = 0.5 / rough;
    let guess = rough + left_$T(square - rough * rough) * slope;
    var whole = $I(guess + left_$T(square - guess * guess) * slope);
    whole += $I(floor($T((significand << $FRACTION) - whole * whole) * slope + 0.5));
    let rest = (significand << $FRACTION) - whole * whole;
    whole += $I(rest > whole) - $I(rest <= -whole);
    return bitcast<$T>((((exponent >> 1u) + $BIAS - 1) << $FRACTION) + whole);
}
