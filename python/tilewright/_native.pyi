from collections.abc import Callable
from typing import TypeVar, overload

from tilewright._arguments import Geometry, Quantization
from tilewright._sparse import SparseWeights
from tilewright._types import Array, Description, Tensor

_Out = TypeVar("_Out", bound=Tensor)
_Bounds = tuple[float, ...] | None

__version__: str

def cpu_supports(isa: str) -> bool: ...
def as_array(object: object, name: str) -> Array: ...
def seconds_in_library(function: Callable[[], object]) -> float: ...
@overload
def matmul(
    a: Tensor, b: Tensor, transpose_b: bool = False, *, threads: int = 1, out: None = None
) -> Array: ...
@overload
def matmul(
    a: Tensor, b: Tensor, transpose_b: bool = False, *, threads: int = 1, out: _Out
) -> _Out: ...

# These two exist only here, to say once what the classes below have in common.
class _TakesA:
    @overload
    def __call__(self, a: Tensor, *, threads: int = 1, out: None = None) -> Array: ...
    @overload
    def __call__(self, a: Tensor, *, threads: int = 1, out: _Out) -> _Out: ...

class _TakesX:
    @overload
    def __call__(self, x: Tensor, *, threads: int = 1, out: None = None) -> Array: ...
    @overload
    def __call__(self, x: Tensor, *, threads: int = 1, out: _Out) -> _Out: ...

class MatMul(_TakesA):
    def __init__(
        self, b: Tensor, bias: Array | None, clamp: _Bounds, transpose_b: bool
    ) -> None: ...
    def describe(self, m: int = 1) -> Description: ...

class DynamicMatMul(_TakesA):
    def __init__(
        self, b_int8: Array, scales: Array, bias: Array | None, clamp: _Bounds, transpose_b: bool
    ) -> None: ...
    def describe(self, m: int = 1) -> Description: ...

class HalfMatMul:
    def __init__(self, b: Tensor, alpha: float, transpose_b: bool) -> None: ...
    @overload
    def __call__(
        self,
        a: Tensor,
        c: Tensor | None = None,
        beta: float = 0.0,
        *,
        threads: int = 1,
        out: None = None,
    ) -> Array: ...
    @overload
    def __call__(
        self, a: Tensor, c: Tensor | None = None, beta: float = 0.0, *, threads: int = 1, out: _Out
    ) -> _Out: ...
    def unpack(self) -> Array: ...
    def describe(self, m: int = 1) -> Description: ...

class SparseMatMul(_TakesX):
    def __init__(
        self,
        weights: SparseWeights,
        bias: Array | None,
        clamp: _Bounds,
        allow_f16_accumulation: bool,
    ) -> None: ...
    def describe(self, m: int = 1) -> Description: ...

class QuantizedSparseMatMul(_TakesX):
    def __init__(self, weights: SparseWeights, quantization: Quantization) -> None: ...
    def describe(self, m: int = 1) -> Description: ...

class Conv(_TakesX):
    def __init__(
        self, geometry: Geometry, w: Array, bias: Array | None, clamp: _Bounds
    ) -> None: ...
    def describe(self) -> Description: ...

class QuantizedConv(_TakesX):
    def __init__(self, geometry: Geometry, w: Array, quantization: Quantization) -> None: ...
    def describe(self) -> Description: ...

class PlanarConv(_TakesX):
    def __init__(
        self,
        geometry: Geometry,
        w: Array,
        bias: Array | None,
        clamp: _Bounds,
        interleaved_input: bool,
    ) -> None: ...
    def describe(self) -> Description: ...
