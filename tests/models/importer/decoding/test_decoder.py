"""A cache grows with no new plan, and its spare room never shows in a result."""

import re

import numpy as np
import pytest
from models.importer import transformer
from models.importer.running import assert_close, normal, opened, parsed, reference
from onnx import helper
from support import on_the_adapter

import mstensor as mst

LOWEST = np.finfo(np.float32).min
# A query of 4 heads, and a key and a value of 2, each of width 8. `seen` is the attention mask.
PORTS = """(float[b, 4, 1, 8] q, float[b, 2, 1, 8] k, float[b, 2, 1, 8] v, int64[b, t] seen,
            float[b, 2, p, 8] past_keys, float[b, 2, p, 8] past_values)
           => (float y, float keys, float values)"""
JOINED = "keys = Concat<axis = -2>(past_keys, k)  values = Concat<axis = -2>(past_values, v)"
MASK = "flags = Cast<to = 9>(seen)  is_seen = Unsqueeze(flags, at12)  mask = Where(is_seen, zero, lowest)"
FLAT = "q3 = Reshape(q, flat)  k3 = Reshape(k, flat)  v3 = Reshape(v, flat)"
REPEATED = """
    outer = Shape<end = 1>(keys)  length = Shape<start = 2, end = 3>(keys)
    wide = Concat<axis = 0>(outer, two, two, length, eight)  tall = Concat<axis = 0>(outer, four, length, eight)
    k5 = Unsqueeze(keys, two)  ks = Expand(k5, wide)  all_keys = Reshape(ks, tall)
    v5 = Unsqueeze(values, two)  vs = Expand(v5, wide)  all_values = Reshape(vs, tall)"""
PRODUCTS = f"{JOINED} {REPEATED} turned = Transpose<perm = [0, 1, 3, 2]>(all_keys)  products = MatMul(q, turned)"
WEIGHED = "shares = Softmax(scores)  y = MatMul(shares, all_values)"
LENGTHS = """sums = ReduceSum<keepdims = 0>(seen, one)  ends = Sub(sums, one)  last = Cast<to = 6>(ends)
             width = Shape<start = 1>(seen)  count = Squeeze(width)  total = Cast<to = 6>(count)"""
STORED = {"zero": np.float32(0), "lowest": LOWEST, "half": np.float32(0.5), "at12": [1, 2], "flat": [0, 1, -1]}
STORED |= {"none": [0], "one": [1], "two": [2], "three": [3], "four": [4], "eight": [8], "minus": [-1], "far": [99]}
STORED |= {"table": normal(1, 4, 1, 80), "cos": np.cos(normal(80, 4)), "sin": np.sin(normal(80, 4))}

SAME_PLANS = {
    "an added mask": f"{PRODUCTS} {MASK} scores = Add(products, mask) {WEIGHED}",
    "no mask": f"{PRODUCTS} scores = Mul(products, half) {WEIGHED}",
    "a mask that selects": f"{PRODUCTS} {MASK} scores = Where(is_seen, products, lowest) {WEIGHED}",
    "a floor under the mask": f"{PRODUCTS} {MASK} low = Add(products, mask)  scores = Max(low, lowest) {WEIGHED}",
    "a bias from a weight": f"""{PRODUCTS} bias = Slice(table, none, length, three)
        scores = Add(products, bias) {WEIGHED}""",
    "heads in the batch": f"""{JOINED} {REPEATED} {MASK}
        by_length = Concat<axis = 0>(minus, length, eight)  by_query = Concat<axis = 0>(minus, one, eight)
        apart = Concat<axis = 0>(outer, four, one, length)  together = Concat<axis = 0>(minus, one, length)
        q3 = Reshape(q, by_query)  k3 = Reshape(all_keys, by_length)  v3 = Reshape(all_values, by_length)
        turned = Transpose<perm = [0, 2, 1]>(k3)  products = MatMul(q3, turned)  by_heads = Reshape(products, apart)
        masked = Add(by_heads, mask)  scores = Reshape(masked, together)  shares = Softmax(scores)
        y = MatMul(shares, v3)""",
    "Attention": f"{JOINED} {MASK} y = Attention(q, keys, values, is_seen)",
    "Attention with a past": f"""{FLAT} y, keys, values =
        Attention<is_causal = 1, q_num_heads = 4, kv_num_heads = 2>(q3, k3, v3, "", past_keys, past_values)""",
    "MultiHeadAttention": f"""{FLAT} narrow = Cast<to = 6>(seen)  y, keys, values =
        com.microsoft.MultiHeadAttention<num_heads = 2>(k3, v3, v3, "", narrow, "", past_keys, past_values)""",
    "GroupQueryAttention": f"""{FLAT} {LENGTHS} y, keys, values =
        com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>
        (q3, k3, v3, past_keys, past_values, last, total)""",
}
# Each would give other values if its cache had spare room.
NEW_PLANS = {
    "a mean of the cache": f"{JOINED} a = Attention(q, keys, values)  m = ReduceMean(keys)  y = Add(a, m)",
    "a sliding window": f"""{JOINED} back = Neg(three)  ks = Slice(keys, back, far, two)
        vs = Slice(values, back, far, two)  y = Attention(q, ks, vs)""",
    "a softmax over the heads": f"{PRODUCTS} shares = Softmax<axis = 1>(products)  y = MatMul(shares, all_values)",
    "a result as long as the cache": f"""{JOINED} a = Attention(q, keys, values)
        length = Shape<start = 2, end = 3>(keys)  shape = Concat<axis = 0>(one, one, length, one)
        all = Expand(a, shape)  y = ReduceSum(all, two)""",
    "a mask as long as the cache": f"""{JOINED} {MASK} a = Attention(q, keys, values, is_seen)
        top = ReduceMax(a)  y = Where(is_seen, top, zero)""",
}


def model_of(body, ports=PORTS):
    model = parsed(
        f"g {ports} {{ {body} }}", 23, **{name: STORED[name] for name in re.findall(r"\w+", body) if name in STORED}
    )
    for each in model.graph.output:
        each.type.tensor_type.ClearField("shape")
    return model


def feed(past, caches=None, is_padded=True):
    seen = np.ones((2, past + 1), np.int64)
    seen[1, : min(past, 2)] = not is_padded
    caches = caches or [normal(2, 2, past, 8, seed=at) for at in range(2)]
    new = {name: normal(2, heads, 1, 8, seed=past + ord(name)) for name, heads in (("q", 4), ("k", 2), ("v", 2))}
    return {**new, "seen": seen, "past_keys": caches[0], "past_values": caches[1]}


def plans_while_decoding(proto, device, lengths, others=None, is_padded=True):
    """How many plans each token takes. Its outputs are checked, and its caches go on to the next."""
    model, ours, theirs, counts = opened(proto, device), None, None, []
    for past in lengths:
        before = mst.stats().plan_cache_misses
        result, *ours = model(feed(past, ours, is_padded) | (others or {})).values()
        counts.append(mst.stats().plan_cache_misses - before)
        expected, *theirs = reference(proto, feed(past, theirs, is_padded) | (others or {}))
        assert_close([each.numpy() for each in (result, *ours)], [expected, *theirs])
    return counts


@pytest.mark.parametrize("name", SAME_PLANS)
def test_a_token_plans_only_when_the_room_is_used_up(name):
    counts = plans_while_decoding(model_of(SAME_PLANS[name]), "cpu", range(29, 35), is_padded="Group" not in name)
    assert [bool(each) for each in counts] == [True, False, False, True, False, False]


@pytest.mark.parametrize("name", ["an added mask", "GroupQueryAttention"])
def test_on_the_adapter(name):
    with on_the_adapter("gpu"):
        counts = plans_while_decoding(model_of(SAME_PLANS[name]), "gpu", range(1, 7), is_padded="Group" not in name)
    assert not any(counts[1:])


@pytest.mark.parametrize("name", NEW_PLANS)
def test_other_uses_of_the_length_get_new_plans(name):
    assert all(plans_while_decoding(model_of(NEW_PLANS[name]), "cpu", range(3, 6)))


def test_a_merged_decoder_takes_the_branch_that_it_is_told_to():
    proto = model_of(SAME_PLANS["an added mask"], PORTS.replace("(float[b, 4", "(bool[1] use_cache, float[b, 4"))
    bodies = SAME_PLANS["an added mask"], "y = Neg(q)  keys = Neg(past_keys)  values = Neg(past_values)"
    first, second = (helper.make_graph(each.node, "g", [], each.output) for each in (model_of(x).graph for x in bodies))
    branches = {"then_branch": first, "else_branch": second}
    del proto.graph.node[:]
    proto.graph.node.append(helper.make_node("If", ["use_cache"], ["y", "keys", "values"], **branches))
    assert not any(plans_while_decoding(proto, "cpu", range(3, 6), {"use_cache": np.array([True])})[1:])
    plans_while_decoding(proto, "cpu", [3], {"use_cache": np.array([False])})


def test_a_cache_may_be_used_twice_cut_short_and_written():
    proto = model_of(SAME_PLANS["an added mask"])
    model = opened(proto, "cpu")
    _, *caches = model(feed(5)).values()
    for each in caches:
        each[:, :, 5] = np.nan
    arrays = [each.numpy() for each in caches]
    for length in 5, 3, 5:
        found = model(feed(length, [each[:, :, :length] for each in caches])).values()
        assert_close([x.numpy() for x in found], reference(proto, feed(length, [x[:, :, :length] for x in arrays])))
    np.testing.assert_array_equal([each.numpy() for each in caches], arrays)


def test_a_written_weight_counts_in_a_mask():
    model = opened(model_of(SAME_PLANS["a bias from a weight"]), "cpu")
    model(feed(4))
    model.parameters["table"].fill(0)
    expected = reference(model_of(f"{PRODUCTS} scores = Identity(products) {WEIGHED}"), feed(5))
    assert_close([each.numpy() for each in model(feed(5)).values()], expected)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_mask_of_another_length_is_refused_and_changes_nothing(is_first):
    model = opened(model_of(SAME_PLANS["an added mask"]), "cpu")
    if not is_first:
        model(feed(3))
    with pytest.raises(ValueError, match="attention around Softmax"):
        model(feed(4) | {"seen": np.ones((2, 32), np.int64)})
    model(feed(5))
    before = mst.stats().plan_cache_misses
    model(feed(6))
    assert mst.stats().plan_cache_misses == before


def test_a_whole_decoder_follows_its_prompt(device):
    proto = transformer.decoder()
    model, names = opened(proto, device), [f"past_{each}" for each in transformer.CACHE]
    ours, theirs = {}, {}
    for new, past in (3, 0), (1, 3), (1, 4), (1, 5), (1, 6), (2, 7), (1, 9):
        found = list(model(transformer.feed(new, past, 2) | ours).values())
        expected = reference(proto, transformer.feed(new, past, 2) | theirs)
        assert_close([each.numpy() for each in found], expected)
        ours, theirs = (dict(zip(names, each[1:], strict=True)) for each in (found, expected))
