"""A small decoder with a cache, written as PyTorch's exporter writes one."""

import numpy as np
from models.importer.running import normal, parsed

LAYERS, HEADS, WIDTH, WORDS = 3, 2, 16, 11

_START = """
    x0 = Gather(words, tokens)
    steps = Shape<start = 1>(tokens)
    total = Shape<start = 1>(seen)
    last = Squeeze(total)
    new = Squeeze(steps)
    first = Sub(last, new)
    rows = Range(first, last, one)
    columns = Range(zero, last, one)
    column = Unsqueeze(rows, at1)
    earlier = LessOrEqual(columns, column)
    is_seen = Cast<to = 9>(seen)
    spread = Unsqueeze(is_seen, at12)
    allowed = And(earlier, spread)
    mask = Where(allowed, nothing, lowest)"""
_HEADS = """
    {p}@ = MatMul(normed@, {p}_weight@)
    {p}_outer@ = Shape<end = 2>({p}@)
    {p}_shape@ = Concat<axis = 0>({p}_outer@, heads)
    {p}_apart@ = Reshape({p}@, {p}_shape@)
    {p}_heads@ = Transpose<perm = [0, 2, 1, 3]>({p}_apart@)"""
_LAYER = f"""
    normed@ = LayerNormalization(x@, gain@){"".join(_HEADS.format(p=each) for each in "qkv")}
    keys@ = Concat<axis = 2>(past_keys@, k_heads@)
    values@ = Concat<axis = 2>(past_values@, v_heads@)
    turned@ = Transpose<perm = [0, 1, 3, 2]>(keys@)
    products@ = MatMul(q_heads@, turned@)
    scaled@ = Mul(products@, scale)
    scores@ = Add(scaled@, mask)
    shares@ = Softmax(scores@)
    mixed@ = MatMul(shares@, values@)
    back@ = Transpose<perm = [0, 2, 1, 3]>(mixed@)
    shape@ = Shape(x@)
    joined@ = Reshape(back@, shape@)
    projected@ = MatMul(joined@, o_weight@)
    damped@ = Mul(projected@, damping@)
    x# = Add(x@, damped@)"""
CACHE = [f"{part}{layer}" for layer in range(LAYERS) for part in ("keys", "values")]


def weights():
    found = {"words": normal(WORDS, WIDTH)}
    for layer in range(LAYERS):
        found[f"gain{layer}"] = normal(WIDTH, seed=layer)
        found |= {f"{p}_weight{layer}": normal(WIDTH, WIDTH, seed=4 * layer + at) / 4 for at, p in enumerate("qkvo")}
    return found


def decoder():
    past, present = (
        ", ".join(f"float[b, h, {n}, w] {at}{each}" for each in CACHE) for n, at in (("p", "past_"), ("t", ""))
    )
    layers = "".join(_LAYER.replace("@", str(at)).replace("#", str(at + 1)) for at in range(LAYERS))
    numbers = {"nothing": 0, "lowest": np.finfo(np.float32).min, "scale": 0.4}
    numbers |= {f"damping{at}": 1 / (at + 2) for at in range(LAYERS)}
    return parsed(
        f"""decoder (int64[b, s] tokens, int64[b, t] seen, {past}) => (float[b, s, v] logits, {present}) {{
            {_START}{layers}
            tied = Transpose(words)
            logits = MatMul(x{LAYERS}, tied)
        }}""",
        **weights(),
        **{name: np.float32(each) for name, each in numbers.items()},
        zero=0,
        one=1,
        at1=[1],
        at12=[1, 2],
        heads=[HEADS, -1],
    )


def feed(new, past, batch=1):
    tokens = np.random.default_rng(past).integers(0, WORDS, (batch, new))
    seen = np.ones((batch, past + new), np.int64)
    seen[1:, :past:2] = 0
    cache = {f"past_{each}": normal(batch, HEADS, past, WIDTH // HEADS, seed=at) for at, each in enumerate(CACHE)}
    return {"tokens": tokens, "seen": seen, **cache}
