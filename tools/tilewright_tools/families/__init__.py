"""The kernel families that the runtime has operators for."""

from tilewright_tools.families.base import Family
from tilewright_tools.families.direct import DirectFamily
from tilewright_tools.families.direct_f32 import FloatDirectFamily
from tilewright_tools.families.gemm import GemmFamily
from tilewright_tools.families.pack import ConvertFamily, TransposeFamily
from tilewright_tools.families.planar import DepthwiseFamily, FirstLayerFamily
from tilewright_tools.families.spmm import SpmmFamily
from tilewright_tools.families.spmm_i8 import QuantizedSpmmFamily
from tilewright_tools.isa.model import F16, F32, I8

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        SpmmFamily(F32),
        SpmmFamily(F16),
        QuantizedSpmmFamily(),
        GemmFamily("gemm_f32", F32),
        GemmFamily("gemm_f16w", F16),
        GemmFamily("gemm_qd8", I8),
        GemmFamily("gemm_q8", I8, requantizes=True),
        DirectFamily(),
        DepthwiseFamily(F32),
        DepthwiseFamily(F16),
        FirstLayerFamily(F32),
        FirstLayerFamily(F16),
        FloatDirectFamily(),
        TransposeFamily(),
        ConvertFamily(),
    )
}
