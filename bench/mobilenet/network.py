"""MobileNet v1 as plain data, which every contestant is built from."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

SIDE = 224
CLASSES = 1000
_STRIDES = (1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1)
_CHANNELS = (64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024)


@dataclass(frozen=True)
class Layer:
    """A convolution with TensorFlow's SAME padding."""

    name: str
    weights: Floats  # [out_channels][H][W][in_channels / groups]
    bias: Floats
    stride: int

    @property
    def depthwise(self) -> bool:
        return self.name.startswith("depthwise")


@dataclass(frozen=True)
class Network:
    """Each convolution is followed by ReLU6, and the last by average pooling."""

    convolutions: list[Layer]
    classifier: Layer

    def save(self, folder: Path) -> None:
        """Writes the files that examples/mobilenet reads."""
        for layer in (*self.convolutions, self.classifier):
            np.save(folder / f"{layer.name}.weights.npy", layer.weights)
            np.save(folder / f"{layer.name}.bias.npy", layer.bias)


def _shapes() -> Iterator[tuple[str, tuple[int, int, int, int], int]]:
    yield "first", (32, 3, 3, 3), 2
    inputs = 32
    for number, (stride, outputs) in enumerate(zip(_STRIDES, _CHANNELS, strict=True), start=1):
        yield f"depthwise{number}", (inputs, 3, 3, 1), stride
        yield f"pointwise{number}", (outputs, 1, 1, inputs), 1
        inputs = outputs
    yield "classifier", (CLASSES, 1, 1, inputs), 1


def seeded_network(sparsity: float) -> Network:
    """Its pointwise layers have that share of zeros, at uniformly random places."""
    random = np.random.default_rng(1)
    layers = []
    for name, shape, stride in _shapes():
        weights = random.standard_normal(shape, dtype=np.float32)
        if name.startswith("pointwise"):
            zeros = random.permutation(weights.size)[: round(sparsity * weights.size)]
            weights.flat[zeros] = 0
        # He's scale, channel by channel, so that activations neither die out nor saturate.
        norms = np.sqrt(np.square(weights).sum(axis=(1, 2, 3), keepdims=True) / 2)
        np.divide(weights, norms, out=weights, where=norms > 0)
        bias = random.uniform(-0.1, 0.1, shape[0]).astype(np.float32)
        layers.append(Layer(name, weights, bias, stride))
    return Network(layers[:-1], layers[-1])


def seeded_image(seed: int) -> Floats:
    """Noise, as [H][W][3]."""
    return np.random.default_rng(seed).uniform(-1, 1, (SIDE, SIDE, 3)).astype(np.float32)
