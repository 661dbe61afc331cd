"""The network in LiteRT, which hands all of it to XNNPACK."""

from collections.abc import Sequence

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from mobilenet.contestant import Contestant, median_seconds
from mobilenet.network import CLASSES, SIDE, Floats, Network


class _Chain:
    """A .tflite model in which each operator reads the output of the one before."""

    def __init__(self, input_shape: Sequence[int]) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[])
        # By convention the first buffer is empty, for the tensors that are not constant.
        self.model = schema.ModelT(
            version=3, subgraphs=[self.graph], buffers=[schema.BufferT()], operatorCodes=[]
        )
        self.graph.inputs = self.graph.outputs = [self._tensor(input_shape)]

    def append(
        self, code: int, options: object, constants: Sequence[Floats], shape: Sequence[int]
    ) -> None:
        inputs = [*self.graph.outputs, *(self._tensor(each.shape, each) for each in constants)]
        self.graph.outputs = [self._tensor(shape)]
        options_name = type(options).__name__.removesuffix("T")
        operator = schema.OperatorT(
            opcodeIndex=len(self.model.operatorCodes),
            inputs=inputs,
            outputs=self.graph.outputs,
            builtinOptionsType=getattr(schema.BuiltinOptions, options_name),
            builtinOptions=options,
        )
        self.graph.operators.append(operator)
        self.model.operatorCodes.append(
            schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)
        )

    def serialize(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _tensor(self, shape: Sequence[int], values: Floats | None = None) -> int:
        index = len(self.graph.tensors)
        tensor = schema.TensorT(shape=list(shape), name=f"tensor{index}")
        if values is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), "u1")))
        self.graph.tensors.append(tensor)
        return index


def _model(network: Network) -> bytes:
    codes = schema.BuiltinOperator
    chain = _Chain([1, SIDE, SIDE, 3])
    side = SIDE
    for layer in network.convolutions:
        side //= layer.stride
        shape = [1, side, side, len(layer.bias)]
        window = {
            "padding": schema.Padding.SAME,
            "strideW": layer.stride,
            "strideH": layer.stride,
            "fusedActivationFunction": schema.ActivationFunctionType.RELU6,
        }
        if layer.depthwise:
            options = schema.DepthwiseConv2DOptionsT(depthMultiplier=1, **window)
            weights = layer.weights.transpose(3, 1, 2, 0)
            chain.append(codes.DEPTHWISE_CONV_2D, options, [weights, layer.bias], shape)
        else:
            options = schema.Conv2DOptionsT(**window)
            chain.append(codes.CONV_2D, options, [layer.weights, layer.bias], shape)

    pooling = schema.Pool2DOptionsT(
        padding=schema.Padding.VALID, strideW=1, strideH=1, filterWidth=side, filterHeight=side
    )
    chain.append(codes.AVERAGE_POOL_2D, pooling, [], [1, 1, 1, shape[-1]])
    constants = [network.classifier.weights.reshape(CLASSES, -1), network.classifier.bias]
    chain.append(codes.FULLY_CONNECTED, schema.FullyConnectedOptionsT(), constants, [1, CLASSES])
    return chain.serialize()


def contestant(network: Network, threads: int) -> Contestant:
    interpreter = Interpreter(model_content=_model(network), num_threads=threads)
    interpreter.allocate_tensors()

    def turn(image: Floats, runs: int) -> tuple[float, Floats]:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image[np.newaxis])
        seconds = median_seconds(interpreter.invoke, runs)
        return seconds, interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).ravel()

    return Contestant("litert", "XNNPACK delegate", turn)
