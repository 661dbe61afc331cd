"""The network in ONNX Runtime."""

from collections.abc import Iterator

import numpy as np
import onnxruntime as ort
from onnx import NodeProto, TensorProto, helper, numpy_helper

from mobilenet.contestant import Contestant, median_seconds
from mobilenet.network import CLASSES, SIDE, Floats, Network

_OPSET = 17


def _model(network: Network) -> bytes:
    constants = {"zero": np.array(0, np.float32), "six": np.array(6, np.float32)}
    nodes: list[NodeProto] = []
    last = "image"

    def append(operator: str, *operands: str, **attributes: object) -> None:
        nonlocal last
        output = f"{operator}{len(nodes)}"
        nodes.append(helper.make_node(operator, [last, *operands], [output], **attributes))
        last = output

    for layer in network.convolutions:
        weights, bias = f"{layer.name}.weights", f"{layer.name}.bias"
        constants |= {weights: layer.weights.transpose(0, 3, 1, 2), bias: layer.bias}
        padding = layer.weights.shape[1] - layer.stride  # SAME, where the stride divides the side.
        append(
            "Conv",
            weights,
            bias,
            group=len(layer.bias) if layer.depthwise else 1,
            strides=[layer.stride] * 2,
            pads=[padding // 2] * 2 + [padding - padding // 2] * 2,
        )
        append("Clip", "zero", "six")
    append("GlobalAveragePool")
    append("Flatten")
    classifier = network.classifier
    constants |= {"weights": classifier.weights.reshape(CLASSES, -1), "bias": classifier.bias}
    append("Gemm", "weights", "bias", transB=1)

    graph = helper.make_graph(
        nodes,
        "mobilenet",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info(last, TensorProto.FLOAT, [1, CLASSES])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)])
    return bytes(model.SerializeToString())


def _contestant(model: bytes, threads: int, setting: str, entries: dict[str, str]) -> Contestant:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def turn(image: Floats, runs: int) -> tuple[float, Floats]:
        # It is given the image in its own layout, and bound buffers, outside the timing.
        planes = np.ascontiguousarray(image.transpose(2, 0, 1)[np.newaxis])
        binding = session.io_binding()
        binding.bind_cpu_input("image", planes)
        binding.bind_output(session.get_outputs()[0].name)
        seconds = median_seconds(lambda: session.run_with_iobinding(binding), runs)
        return seconds, binding.copy_outputs_to_cpu()[0].ravel()

    return Contestant("onnxruntime", setting, turn)


def contestants(network: Network, threads: int) -> Iterator[Contestant]:
    model = _model(network)
    yield _contestant(model, threads, "all optimizations", {})
    if threads > 1:
        dynamic = {"session.dynamic_block_base": "4"}
        yield _contestant(model, threads, "all optimizations, dynamic blocks", dynamic)
