"""A small family, so that these tests do not change with the library's own."""

from pathlib import Path

from tilewright_tools.families.base import Family, InvalidVariantError, Parameter, Variant
from tilewright_tools.paths import TEMPLATES

TOY_TEMPLATES = (Path(__file__).parent / "toy", TEMPLATES)


class Toy(Family):
    name = "toy"
    template = "toy"
    descriptor_type = "tw_toy_kernel"
    header = "test/generator/toy/toy.h"
    parameters = (
        Parameter("mr", "Outputs per call.", maximum=1024),
        Parameter("accuracy", "Who may use it.", choices=("exact", "rough"), default="exact"),
    )
    tile_keys = ("mr",)
    block_sizes = (Parameter("kc", "Terms per block.", maximum=4096),)

    def variant(self, isa, parameters):
        multiply = isa.multiplies[0]
        mr, lanes = parameters["mr"], multiply.operand.lanes
        if mr % lanes:
            raise InvalidVariantError("mr", f"mr must be a multiple of {lanes} lanes")
        name = f"toy_{mr}_{isa.name}_{parameters['accuracy']}"
        descriptor = {"mr": str(mr), "run": f"tw_{name}"}
        return Variant(name, isa, parameters, multiply, {f"tw_{name}": "tw_toy_fn"}, descriptor)

    def serves_all_of(self, earlier, later):
        return not self.condition(earlier) or bool(self.condition(later))

    def condition(self, variant):
        return "rough results are allowed" if variant.parameters["accuracy"] == "rough" else ""


TOY_FAMILIES = {"toy": Toy()}
