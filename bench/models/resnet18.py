"""Writes the convolutions of a trained ResNet-18 as .npy files, with an index of their shapes."""

import argparse
import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "timm/resnet18.a1_in1k"


@dataclass(frozen=True)
class Layer:
    name: str
    side: int  # Of its square input, for an image of 224 pixels.
    stride: int = 1


def layers() -> list[Layer]:
    """The convolutions in their order. The checkpoint holds neither input sizes nor strides."""
    found = [Layer("conv1", 224, stride=2)]
    for stage, side in enumerate((56, 28, 14, 7), start=1):
        if stage == 1:
            found.append(Layer("layer1.0.conv1", side))
        else:
            halving = ("conv1", "downsample.0")
            found += [Layer(f"layer{stage}.0.{name}", 2 * side, stride=2) for name in halving]
        found += [Layer(f"layer{stage}.{name}", side) for name in ("0.conv2", "1.conv1", "1.conv2")]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    tensors = load_file(hf_hub_download(MODEL, "model.safetensors"))

    folder.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[object, ...]] = [
        ("model", "file", "cin", "cout", "in_dims", "kernel", "stride", "pad")
    ]
    for layer in layers():
        weights = tensors[f"{layer.name}.weight"]
        cout, cin, kernel, _ = weights.shape
        file = f"{layer.name}.npy"
        np.save(folder / file, np.ascontiguousarray(weights.transpose(0, 2, 3, 1)))
        in_dims = f"{layer.side}x{layer.side}"
        rows.append((layer.name, file, cin, cout, in_dims, kernel, layer.stride, kernel // 2))
    # Last, so that an interrupted run leaves no index of missing files.
    index = folder / "index.csv"
    with index.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)
    print(index)


if __name__ == "__main__":
    main()
