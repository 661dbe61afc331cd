"""The numeric contract in plain NumPy, in float64 and int64."""

import numpy as np


def random(rng, shape, dtype, sparsity=0.0):
    if np.dtype(dtype).kind == "f":
        values = rng.uniform(-1, 1, shape)
    else:
        values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
    return np.where(rng.random(shape) < sparsity, 0, values).astype(dtype)


def wide(array):
    return np.asarray(array).astype(np.float64 if np.asarray(array).dtype.kind == "f" else np.int64)


def same_padding(sizes, kernel, stride, dilation):
    """TensorFlow's SAME, as a (before, after) pair for each dimension."""
    totals = [
        max((-(-size // s) - 1) * s + (k - 1) * d + 1 - size, 0)
        for size, k, s, d in zip(sizes, kernel, stride, dilation, strict=True)
    ]
    return [(total // 2, total - total // 2) for total in totals]


def conv(x, w, stride=1, padding=0, dilation=1, groups=1):
    """Channels-last, without a bias."""
    kernel = w.shape[1:-1]
    stride, dilation = (np.broadcast_to(each, len(kernel)) for each in (stride, dilation))
    if isinstance(padding, str):
        padding = same_padding(x.shape[1:-1], kernel, stride, dilation)
    elif np.isscalar(padding):
        padding = [padding] * len(kernel)
    x = np.pad(wide(x), [(0, 0), *(np.broadcast_to(pad, 2) for pad in padding), (0, 0)])
    sizes = (x.shape[1:-1] - (np.array(kernel) - 1) * dilation - 1) // stride + 1
    w = wide(w).reshape(groups, -1, *w.shape[1:])
    total = 0
    for tap in np.ndindex(kernel):
        starts = tap * dilation
        pixels = x[(slice(None), *map(slice, starts, starts + (sizes - 1) * stride + 1, stride))]
        pixels = pixels.reshape(*pixels.shape[:-1], groups, w.shape[-1])
        total = total + np.einsum("...gi,goi->...go", pixels, w[(slice(None), slice(None), *tap)])
    return total.reshape(*total.shape[:-2], groups * w.shape[1])


def requantize(sums, multiplier, zero_point, dtype, low=None, high=None):
    scaled = np.rint(sums.astype(np.float32) * np.asarray(multiplier, np.float32))
    limits = np.iinfo(dtype)
    bounds = limits.min if low is None else low, limits.max if high is None else high
    return np.clip(wide(scaled) + zero_point, *bounds).astype(dtype)


def dequantized_rows(a):
    """`a` as dynamic quantization leaves it."""
    low = np.minimum(a.min(-1, keepdims=True), 0)
    scale = (np.maximum(a.max(-1, keepdims=True), 0) - low) / np.float32(255)
    zero_point = -128 - np.rint(low / scale)
    return (np.clip(np.rint(a / scale) + zero_point, -128, 127) - zero_point) * wide(scale)


def check(actual, expected, dtype=np.float32):
    """Integers must be equal, and floats as close as their type allows."""
    assert (actual.dtype.name, actual.shape) == (np.dtype(dtype).name, expected.shape)
    tolerance = {"float32": 2e-5, "float16": 1e-3}.get(actual.dtype.name, 0)
    np.testing.assert_allclose(wide(actual), expected, rtol=tolerance, atol=tolerance)
