"""The kernel families that the runtime has operators for."""

from tilewright_tools.families.base import Family
from tilewright_tools.families.gemm import GemmFamily
from tilewright_tools.families.pack import ConvertFamily, TransposeFamily
from tilewright_tools.families.spmm import SpmmFamily
from tilewright_tools.isa.model import F16, F32, I8

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        SpmmFamily(F32),
        SpmmFamily(F16),
        GemmFamily(F32),
        GemmFamily(F16),
        GemmFamily(I8),
        TransposeFamily(),
        ConvertFamily(),
    )
}
