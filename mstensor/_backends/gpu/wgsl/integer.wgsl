// Integer division, powers and shifts as NumPy has them, for each of i32, u32, i64 and u64.
// Only magnitudes are divided, because signed `%` is wrong on some drivers.

fn magnitude_$T(x: $T) -> $U {
    return $U(select(x, $T(0) - x, x < $T(0)));
}

fn floor_divide_$T(a: $T, b: $T) -> $T {
    let top = magnitude_$T(a);
    let bottom = max(magnitude_$T(b), $U(1));
    let whole = top / bottom;
    let below_zero = $U(0) - whole - $U(whole * bottom != top);
    return select($T(select(whole, below_zero, (a < $T(0)) != (b < $T(0)))), $T(0), b == $T(0));
}

fn remainder_$T(a: $T, b: $T) -> $T {
    return select(a - floor_divide_$T(a, b) * b, $T(0), b == $T(0));
}

// A negative exponent gives the integer part of the exact power.
fn pow_$T(a: $T, b: $T) -> $T {
    var result = $T(1);
    var square = a;
    for (var rest = magnitude_$T(b); rest != $U(0); rest >>= 1u) {
        result *= select($T(1), square, (rest & $U(1)) != $U(0));
        square *= square;
    }
    return select(result, $T(0), (b < $T(0)) & (magnitude_$T(a) != $U(1)));
}

// WGSL takes the count modulo the width. In NumPy, a count that is too large or negative shifts all the bits out.
fn shift_left_$T(a: $T, b: $T) -> $T {
    return select($T(0), a << u32(b), $U(b) < $U($BITS));
}

fn shift_right_$T(a: $T, b: $T) -> $T {
    return select($T(0) - $T(a < $T(0)), a >> u32(b), $U(b) < $U($BITS));
}
