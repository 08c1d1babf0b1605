// Four bytes in a word, the first in its low bits.

// For Metal, wgpu's compiler declares a variable for each operand of these built-ins, and so cannot use one twice.
fn dot_i8(a: u32, b: u32) -> i32 {
    return dot4I8Packed(a, b);
}

fn dot_u8(a: u32, b: u32) -> u32 {
    return dot4U8Packed(a, b);
}

// Each word takes its first byte from `a`, its second from `b`, and so on.
fn words_by_side(a: vec4<u32>, b: vec4<u32>, c: vec4<u32>, d: vec4<u32>) -> vec4<u32> {
    let low = vec4(0xffu);
    return (a & low) | ((b & low) << vec4(8u)) | ((c & low) << vec4(16u)) | (d << vec4(24u));
}

// The first word takes its bytes from `a`, the second from `b`, and so on.
fn words_by_depth(a: vec4<u32>, b: vec4<u32>, c: vec4<u32>, d: vec4<u32>) -> vec4<u32> {
    return words_by_side(
        vec4(a.x, b.x, c.x, d.x), vec4(a.y, b.y, c.y, d.y), vec4(a.z, b.z, c.z, d.z), vec4(a.w, b.w, c.w, d.w),
    );
}
