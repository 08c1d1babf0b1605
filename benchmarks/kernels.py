"""Products, convolutions, attention and a language model's next token on `cpu`, beside torch and our own float32."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import peers
from benchmarks.measuring import Contest, Result, Row, peak_bytes
from mstensor._base.dtypes import Array

# SmolLM2-135M's sizes.
_LAYERS, _WIDTH, _HIDDEN, _HEADS, _KEY_HEADS, _HEAD, _VOCABULARY = 30, 576, 1536, 9, 3, 64, 49_152
_MOVING = 8  # The next token takes each of the cache's last places in turn.
# Each with the shapes of its pictures and weights, and its stride, padding, dilation and groups.
_CONVOLUTIONS: list[tuple[str, tuple[int, ...], tuple[int, ...], tuple[int, ...]]] = [
    ("depthwise 7×7 of 96×28×28", (1, 96, 28, 28), (96, 1, 7, 7), (1, 3, 1, 96)),
    ("depthwise 3×3 of 32×56×56 to 64 channels", (1, 32, 56, 56), (64, 1, 3, 3), (1, 1, 1, 32)),
    ("3×3 of 64×33×33, with a dilation of 18", (1, 64, 33, 33), (64, 64, 3, 3), (1, 18, 18, 1)),
    ("402 filters of 400 taps over 32,000 samples", (1, 1, 1, 32_000), (402, 1, 1, 400), (160, 0, 1, 1)),
]


def rows() -> Iterator[Row]:
    for count in 1, 128:
        sizes = f"{count}×{_WIDTH} by {_HIDDEN}×{_WIDTH}"
        yield Row(f"Eager `x @ W.T`, {sizes}", "torch", 1.2, partial(_eager, count))
        yield Row(f"Compiled, {sizes}, float16 weights", "Our float32", 1.1, partial(_narrow, count, "f4", "f2", "f4"))
        yield Row(f"Compiled, {sizes}, all int8", "Our float32", 0.8, partial(_narrow, count, "i1", "i1", "i4"))
    for name, *layer in _CONVOLUTIONS:
        yield Row(f"Compiled convolution: {name}", "torch", 1.2, partial(_convolution, *layer))
    yield Row("Causal attention, 8 heads of 64, 4,096 tokens", "torch", 1.3, _attention)
    for length, target in (128, 0.7), (8192, 1.1):
        yield Row(f"One token of SmolLM2-135M's network, cache of {length:,}", "torch", target, partial(_token, length))


def _on_cpu(array: Array) -> mst.Tensor:
    return mst.tensor(array, device="cpu")


def _normal(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def _agree(ours: Any, theirs: Any) -> None:
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-3, atol=1e-3)


def _eager(count: int) -> Contest:
    arrays = _normal(count, _WIDTH), _normal(_HIDDEN, _WIDTH)
    (x, weight), (their_x, their_weight) = map(_on_cpu, arrays), map(peers.require("torch").from_numpy, arrays)
    return Contest(lambda: x @ weight.T, lambda: their_x @ their_weight.T, _agree)


def _narrow(count: int, *dtypes: str) -> Contest:
    arrays = [np.round(4 * _normal(rows, _WIDTH)) for rows in (count, _HIDDEN)]

    def side(of_x: str, of_weight: str, of_sums: str) -> Callable[[], Any]:
        x, weight, wide = _on_cpu(arrays[0].astype(of_x)), _on_cpu(arrays[1].astype(of_weight)), np.dtype(of_sums)
        return partial(mst.compile(lambda x: x.astype(wide) @ weight.astype(wide).T), x)

    return Contest(side(*dtypes), side("f4", "f4", "f4"), _agree)


def _convolution(pictures: tuple[int, ...], kernels: tuple[int, ...], settings: tuple[int, ...]) -> Contest:
    torch, arrays = peers.require("torch"), (_normal(*pictures), _normal(*kernels))
    x, weight = map(_on_cpu, arrays)
    ours = mst.compile(lambda x: mst.nn.conv2d(x, weight, None, *settings))
    theirs = partial(torch.nn.functional.conv2d, *map(torch.from_numpy, arrays), None, *settings)
    return Contest(partial(ours, x), theirs, _agree)


def memory() -> list[Result]:
    return [Result("That attention, peak memory", "100 MB", 1, peak_bytes(_attention().ours), 100e6)]


def _attention() -> Contest:
    torch, arrays = peers.require("torch"), list(_normal(3, 1, 8, 4096, 64))
    query, key, value = map(_on_cpu, arrays)
    return Contest(
        partial(mst.nn.scaled_dot_product_attention, query, key, value, is_causal=True),
        partial(torch.nn.functional.scaled_dot_product_attention, *map(torch.from_numpy, arrays), is_causal=True),
        _agree,
    )


def _decoder(xp: Any, nn: Any, held: Callable[[Array], Any], length: int) -> Any:
    """The network with random weights and a full cache, as a function of a token and its place."""
    key_width = _KEY_HEADS * _HEAD
    shapes = [
        (_WIDTH, _WIDTH),
        *[(key_width, _WIDTH)] * 2,
        (_WIDTH, _WIDTH),
        *[(_HIDDEN, _WIDTH)] * 2,
        (_WIDTH, _HIDDEN),
    ]
    matrices = [_normal(*shape, seed=at) / np.float32(2 * shape[1] ** 0.5) for at, shape in enumerate(shapes)]
    layers = [[held(each.copy()) for each in matrices] for _ in range(_LAYERS)]
    filled = _normal(1, _KEY_HEADS, length, _HEAD)
    caches = [(held(filled.copy()), held(filled.copy())) for _ in range(_LAYERS)]
    embedding, gain = held(_normal(_VOCABULARY, _WIDTH) / 24), held(np.ones(_WIDTH, "f"))
    angles = np.arange(length)[:, None] * np.tile(1e5 ** -np.linspace(0, 1, _HEAD // 2, endpoint=False), 2)
    cosines, sines = held(np.cos(angles).astype("f")), held(np.sin(angles).astype("f"))

    def step(token: Any, place: int) -> Any:
        x, cos, sin = nn.embedding(token, embedding), cosines[place], sines[place]

        def rotated(heads: Any) -> Any:
            return heads * cos + xp.concat([-heads[..., _HEAD // 2 :], heads[..., : _HEAD // 2]], axis=-1) * sin

        for (*projections, out, gate, up, down), (keys, values) in zip(layers, caches, strict=True):
            normal = nn.rms_norm(x, (_WIDTH,), gain, 1e-5)
            query, key, value = (nn.linear(normal, each).reshape((1, -1, 1, _HEAD)) for each in projections)
            keys[:, :, place], values[:, :, place] = rotated(key)[:, :, 0], value[:, :, 0]
            seen = keys[:, :, : place + 1], values[:, :, : place + 1]
            attended = nn.scaled_dot_product_attention(rotated(query), *seen, enable_gqa=True)
            x = x + nn.linear(attended.reshape((1, _WIDTH)), out)
            normal = nn.rms_norm(x, (_WIDTH,), gain, 1e-5)
            x = x + nn.linear(nn.silu(nn.linear(normal, gate)) * nn.linear(normal, up), down)
        return nn.linear(nn.rms_norm(x, (_WIDTH,), gain, 1e-5), embedding)

    return step


def _token(length: int) -> Contest:
    torch, token = peers.require("torch"), np.array([7])

    def side(step: Callable[..., Any], token: Any) -> Callable[[], Any]:
        """Each place is written with the same values at every turn, so a whole turn settles the cache."""
        turns = cycle(range(length - _MOVING, length))
        for _ in range(_MOVING):
            step(token, next(turns))
        return lambda: (place := next(turns), step(token, place))

    ours = side(mst.compile(_decoder(mst, mst.nn, _on_cpu, length)), _on_cpu(token))
    their_step = _decoder(torch, torch.nn.functional, torch.from_numpy, length)

    def check(our: tuple[int, Any], _: object) -> None:
        _agree(our[1], their_step(torch.from_numpy(token), our[0]))

    return Contest(ours, side(their_step, torch.from_numpy(token)), check)
