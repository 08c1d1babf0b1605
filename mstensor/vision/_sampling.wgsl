// Bilinear sampling of raw bytes, with half-pixel centres. Loads cost the most, so each `*_pair` function takes a
// pixel and its right neighbour from as few words as it can. At the right edge the neighbour's weight is 0.

const PADDING = vec3($PADDING.0f);

struct Tap { first: u32, weight: f32, is_inside: bool }
struct Pair { left: vec3<f32>, right: vec3<f32> }

// Where output position `at` falls along one axis of the picture: between `first` and the next.
fn tap(at: u32, margin: u32, scaled: u32, length: u32, whole: u32, fraction: u32) -> Tap {
    let nth = at - margin;
    let rest = (f32(nth) + 0.5) * bitcast<f32>(fraction) + 0.5 * f32(whole) - 0.5;
    let first = i32(nth * whole) + i32(floor(rest));
    let last = i32(length) - 1;
    return Tap(u32(clamp(first, 0, last)), select(0.0, fract(rest), first >= 0 && first < last), nth < scaled);
}

fn pixel(x: u32, rows: Tap) -> vec3<f32> {
    let columns = tap(x, params.x_margin, params.x_scaled, params.x_length, params.x_whole, params.x_fraction);
    if !columns.is_inside { return PADDING; }
    let above = $PAIR(columns.first, rows.first);
    let below = $PAIR(columns.first, min(rows.first + 1u, params.y_length - 1u));
    let upper = mix(above.left, above.right, columns.weight);
    return mix(upper, mix(below.left, below.right, columns.weight), rows.weight).$ORDER;
}

// The four bytes that start `at % 4` bytes into `low`. A shift by 32 would do nothing, so it takes two.
fn joined(low: u32, high: u32, at: u32) -> u32 {
    let shift = (at & 3u) * 8u;
    return (low >> shift) | ((high << 1u) << (31u - shift));
}

// The `nth` word of the `count` bytes at `at`, or 0 if they end before it.
fn further(nth: u32, at: u32, count: u32) -> u32 {
    var word = 0u;
    if (at & 3u) + count > 4u * nth { word = words((at >> 2u) + nth); }
    return word;
}

fn bytes_at(at: u32, count: u32) -> u32 {
    return joined(words(at >> 2u), further(1u, at, count), at);
}

fn levels(word: u32) -> vec3<f32> {
    return vec3<f32>(vec3<i32>(vec3(word, word >> 8u, word >> 16u) & vec3(255u)));
}

fn grey_pair(x: u32, y: u32) -> Pair {
    let both = levels(bytes_at(y * params.row_bytes + x, 2u));
    return Pair(both.xxx, both.yyy);
}

fn packed_pair(x: u32, y: u32) -> Pair {
    let at = y * params.row_bytes + x * 3u;
    let middle = words((at >> 2u) + 1u);
    let head = joined(words(at >> 2u), middle, at);
    let tail = joined(middle, further(2u, at, 6u), at);
    return Pair(levels(head), levels(joined(head, tail, 3u)));
}

fn word_pair(x: u32, y: u32) -> Pair {
    let at = y * params.x_length + x;
    return Pair(levels(words(at)), levels(words(at + 1u)));
}

fn nv12_pair(x: u32, y: u32) -> Pair {
    let luma = levels(bytes_at(y * params.row_bytes + x, 2u));
    let chroma = bytes_at(params.chroma_start + (y >> 1u) * params.row_bytes + (x & ~1u), 2u + 2u * (x & 1u));
    return Pair(from_yuv(luma.x, chroma), from_yuv(luma.y, chroma >> ((x & 1u) * 16u)));
}

// BT.601 in its limited range. Each pixel is clamped before it is blended, as when a whole frame is converted first.
fn from_yuv(luma: f32, chroma: u32) -> vec3<f32> {
    let uv = levels(chroma).xy - 128.0;
    let tint = vec3(1.596 * uv.y, -0.391 * uv.x - 0.813 * uv.y, 2.018 * uv.x);
    return clamp(1.164 * max(luma - 16.0, 0.0) + tint, vec3(0.0), vec3(255.0));
}
