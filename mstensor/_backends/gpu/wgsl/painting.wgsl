// Bilinear sampling of what `pixels.wgsl` reads, with half-pixel centres. At the right edge the neighbour's weight is 0.

struct Tap { first: u32, weight: f32, is_inside: bool }

// Where the `nth` kept position falls along one axis of the picture: between `first` and the next.
fn tap(nth: u32, count: u32, length: u32, start: u32, whole: u32, lead: u32, part: u32) -> Tap {
    let rest = bitcast<f32>(lead) + f32(nth) * bitcast<f32>(part);
    let first = i32(start + nth * whole) + i32(floor(rest));
    let last = i32(length) - 1;
    return Tap(u32(clamp(first, 0, last)), select(0.0, fract(rest), first >= 0 && first < last), nth < count);
}

fn row_tap(y: u32) -> Tap {
    let nth = y - params.y_margin;
    return tap(nth, params.y_count, params.y_length, params.y_from, params.y_whole, params.y_lead, params.y_part);
}

fn column_tap(x: u32) -> Tap {
    let nth = x - params.x_margin;
    return tap(nth, params.x_count, params.x_length, params.x_from, params.x_whole, params.x_lead, params.x_part);
}

fn pixel(x: u32, rows: Tap) -> vec3<f32> {
    let columns = column_tap(x);
    if !columns.is_inside { return padding(); }
    let above = $PAIR(columns.first, rows.first);
    let below = $PAIR(columns.first, min(rows.first + 1u, params.y_length - 1u));
    let upper = mix(above.left, above.right, columns.weight);
    return mix(upper, mix(below.left, below.right, columns.weight), rows.weight).$ORDER;
}

fn padding() -> vec3<f32> {
    return bitcast<vec3<f32>>(vec3(params.padding_r, params.padding_g, params.padding_b));
}

fn normalised(level: vec3<f32>) -> vec3<f32> {
    let gain = bitcast<vec3<f32>>(vec3(params.gain_r, params.gain_g, params.gain_b));
    return level * gain + bitcast<vec3<f32>>(vec3(params.bias_r, params.bias_g, params.bias_b));
}
