// Reads a picture's raw bytes. Loads cost the most, so each `*_pair` function takes a pixel and its right neighbour from
// as few words as it can.

struct Pair { left: vec3<f32>, right: vec3<f32> }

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
    let at = y * (params.row_bytes >> 2u) + x;
    return Pair(levels(words(at)), levels(words(at + 1u)));
}

fn nv12_pair(x: u32, y: u32) -> Pair {
    let luma = levels(bytes_at(y * params.row_bytes + x, 2u));
    let chroma = bytes_at(params.chroma_start + (y >> 1u) * params.row_bytes + (x & ~1u), 2u + 2u * (x & 1u));
    return Pair(from_yuv(luma.x, chroma), from_yuv(luma.y, chroma >> ((x & 1u) * 16u)));
}

// Each pixel is clamped before it is blended, as when a whole frame is converted first.
fn from_yuv(luma: f32, chroma: u32) -> vec3<f32> {
    let uv = levels(chroma).xy - 128.0;
    let by = bitcast<vec4<f32>>(vec4(params.red_v, params.green_u, params.green_v, params.blue_u)) * uv.yxyx;
    let above_black = max(luma, bitcast<f32>(params.luma_floor)) - bitcast<f32>(params.luma_zero);
    let grey = bitcast<f32>(params.luma_gain) * above_black;
    return clamp(grey + vec3(by.x, by.y + by.z, by.w), vec3(0.0), vec3(255.0));
}
