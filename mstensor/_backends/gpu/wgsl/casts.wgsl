// Conversions that WGSL lacks, or leaves to the adapter. Half precision is computed in f32 and rounded after each op.

fn from_half(bits: u32) -> f32 {
    let magnitude = bits & 0x7fffu;
    let normal = (magnitude << 13u) + select(0x38000000u, 0x70000000u, magnitude >= 0x7c00u);
    let subnormal = bitcast<u32>(f32(magnitude) * 0x1p-24f);
    return bitcast<f32>(select(normal, subnormal, magnitude < 0x400u) | ((bits & 0x8000u) << 16u));
}

// Rounds to nearest, ties to even. A NaN keeps the top of its payload.
fn to_half(x: f32) -> u32 {
    let magnitude = magnitude_f32(x);
    let normal = min((magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13u) & 1u)) >> 13u, 0x7c00u);
    let subnormal = u32(round(abs_f32(left_f32(x)) * 0x1p24f));
    let finite = select(normal, subnormal, magnitude < 0x38800000u);
    let nan = max((magnitude >> 13u) & 0x7fffu, 0x7c01u);
    return select(finite, nan, isnan_f32(x)) | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

fn f64_from_f32(x: f32) -> f64 {
    return select(f64(left_f32(x)), f64(lifted_f32(x)) * f64(0x1p-64), is_subnormal_f32(x));
}

fn f32_from_f64(x: f64) -> f32 {
    let units = u32(round_f64(abs_f64(left_f64(x)) * f64(0x1p149)));
    let tiny = bitcast<f32>(units | select(0u, 0x80000000u, is_negative_f64(x)));
    return select(f32(left_f64(x)), tiny, less_f64(abs_f64(x), f64(0x1p-126)));
}
