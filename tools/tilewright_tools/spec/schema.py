"""The JSON Schemas of a spec and a tuning file, derived from the families, and validation."""

import json
from collections.abc import Container, Iterable, Mapping
from typing import Any

from jsonschema import Draft7Validator, ValidationError

from tilewright_tools.cpus import Core
from tilewright_tools.errors import quote, suggest
from tilewright_tools.families.base import Family, Parameter
from tilewright_tools.isa import ISAS
from tilewright_tools.spec.document import Address, Document

VERSION = 1
TUNING_VERSION = 1

Schema = dict[str, Any]

_ISA = Parameter("isa", "The instruction set.", choices=tuple(ISAS))
_RULE_OPTIONS: dict[str, Schema] = {
    "core": {
        "description": "Limits the rule to one kind of core.",
        "enum": [core.value for core in Core],
    },
    "modelled": {
        "description": "The rule was chosen from a model of the core, and not from timing.",
        "type": "boolean",
    },
}
_TYPE_NAMES = {
    "object": "a mapping of keys to values",
    "array": "a list",
    "integer": "a whole number",
    "boolean": "true or false",
}


def build_schema(families: Iterable[Family]) -> Schema:
    properties: dict[str, Schema] = {
        "version": {"description": "The version of the spec's format.", "enum": [VERSION]},
        "families": _mapping({family.name: _family(family) for family in families}, required=[]),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Tilewright kernel spec",
        **_mapping(properties, required=properties),
    }


def build_tuning_schema(families: Iterable[Family]) -> Schema:
    def text(pattern: str, example: str) -> Schema:
        return {"type": "string", "pattern": f"^{pattern}$", "examples": [example]}

    cpu = {
        "name": {},  # Only ever shown.
        "model": text("0x0*[1-9a-f][0-9a-f]{0,7}", "0x4100d050"),
        "core": _RULE_OPTIONS["core"],
        "isas": _one_or_list(_ISA),
    }
    percentage = text(r"[-+]?[0-9]+(\.[0-9]+)? ?%", "4.2%")
    shapes = _one(Parameter("shapes", "Those that were timed.", maximum=1 << 30))
    measured = _mapping({"gain": percentage, "noise": percentage, "shapes": shapes}, required=[])
    rules = {
        family.name: {
            "type": "array",
            "items": _rule(family, family.tile_keys, {"measured": measured}),
        }
        for family in families
    }
    properties: dict[str, Schema] = {
        "version": {"enum": [TUNING_VERSION]},
        "cpu": _mapping(cpu, required=cpu),
        "families": _mapping(rules, required=[]),
    }
    return _mapping(properties, required=properties)


def validate(document: Document, schema: Schema) -> None:
    """Raises SpecError at the first place where `document` departs from `schema`."""
    for error in Draft7Validator(schema).iter_errors(document.data):
        raise document.error(*_explain(error))


def _family(family: Family) -> Schema:
    keys = (_ISA, *family.parameters)
    variant = {key.name: _one_or_list(key) for key in keys}
    properties: dict[str, Schema] = {
        "template": {"description": "The loop structure.", "enum": [family.template]},
        "variants": {
            "description": "The kernels to generate. Lists multiply within a row, and rows add.",
            "type": "array",
            "items": _mapping(variant, _required(family)),
        },
        "select": {
            "description": "The first rule that the build and the CPU both support wins.",
            "type": "array",
            "items": _rule(family, variant, _RULE_OPTIONS),
        },
    }
    return _mapping(properties, required=["variants", "select"])


def _rule(family: Family, listable: Container[str], options: Mapping[str, Schema]) -> Schema:
    keys = {
        key.name: _one_or_list(key) if key.name in listable else _one(key)
        for key in (_ISA, *family.parameters, *family.block_sizes)
    }
    return _mapping({**keys, **options}, _required(family))


def _required(family: Family) -> list[str]:
    return [key.name for key in (_ISA, *family.parameters) if key.default is None]


def _mapping(properties: Mapping[str, Schema], required: Iterable[str]) -> Schema:
    # Keywords are checked in this order, so a misspelt key is reported as that, and not as missing.
    return {
        "type": "object",
        "additionalProperties": False,
        "required": list(required),
        "properties": properties,
    }


def _values(parameter: Parameter) -> Schema:
    if parameter.choices:
        return {"enum": list(parameter.choices)}
    return {"type": "integer", "minimum": 1, "maximum": parameter.maximum}


def _help(parameter: Parameter) -> Schema:
    default = {} if parameter.default is None else {"default": parameter.default}
    return {"description": parameter.description, **default}


def _one(parameter: Parameter) -> Schema:
    return _help(parameter) | _values(parameter)


def _one_or_list(parameter: Parameter) -> Schema:
    return _help(parameter) | {
        "if": {"type": "array"},
        "then": {"minItems": 1, "items": _values(parameter), "uniqueItems": True},
        "else": _values(parameter),
    }


def _explain(error: ValidationError) -> tuple[Address, str]:
    address = tuple(error.absolute_path)
    schema: Any = error.schema
    found: Any = error.instance
    key = next((repr(step) for step in reversed(address) if isinstance(step, str)), "the file")
    subject = f"each item of {key}" if address and isinstance(address[-1], int) else key

    match error.validator:
        case "additionalProperties":
            wrong = next(name for name in found if name not in schema["properties"])
            kind = "family" if address == ("families",) else "key"
            cause = f"unknown {kind} {_show(wrong)}; {suggest(wrong, schema['properties'])}"
            return (*address, wrong), cause
        case "required":
            missing = next(name for name in schema["required"] if name not in found)
            return address, f"{subject} needs the key '{missing}'"
        case "enum" if isinstance(found, list):
            return address, f"{subject} must be one value here, not a list"
        case "enum":
            return address, f"{key} cannot be {_show(found)}; {suggest(found, schema['enum'])}"
        case "type" | "pattern" if "examples" in schema:
            return address, f"{key} must look like {schema['examples'][0]}, not {_show(found)}"
        case "type":
            return address, f"{subject} must be {_TYPE_NAMES[schema['type']]}, not {_show(found)}"
        case "minimum" | "maximum":
            return address, f"{key} must be from 1 to {schema['maximum']}, not {found}"
        case "uniqueItems":
            again = next(i for i, value in enumerate(found) if value in found[:i])
            return (*address, again), f"duplicate value {_show(found[again])} in {key}"
        case _:
            return address, f"{key} needs at least one value"


def _show(value: object) -> str:
    if isinstance(value, str):
        return quote(value)
    kinds: dict[type, str] = {list: "a list", dict: "a mapping", type(None): "empty"}
    return kinds.get(type(value)) or json.dumps(value)
