"""What a spec means, and what is said about a bad one."""

import codecs
import json
import re

import jsonschema
import pytest
import yaml
from tilewright_tools.errors import UserError
from tilewright_tools.families import FAMILIES
from tilewright_tools.paths import DEFAULT_SPEC, ROOT
from tilewright_tools.spec.load import load_spec
from toy_family import TOY_FAMILIES

AVX2 = "{isa: avx2, mr: 8}"
SEVERAL = "{isa: [scalar, avx2, avx512, neon], mr: 16, accuracy: [exact, rough]}"


def load(project):
    (entry,) = load_spec(project.spec, TOY_FAMILIES)
    return entry


def test_lists_multiply_and_rows_add(project):
    project.write(["{isa: [sse41, avx2], mr: [8, 16]}", "{isa: neon, mr: 4, accuracy: rough}"])
    assert [variant.name for variant in load(project).variants] == [
        "toy_8_sse41_exact",
        "toy_16_sse41_exact",
        "toy_8_avx2_exact",
        "toy_16_avx2_exact",
        "toy_4_neon_rough",
    ]


def test_a_rule_sorts_its_tiles_and_keeps_its_options(project):
    project.write(
        ["{isa: avx2, mr: [8, 16, 24]}"],
        ["{isa: avx2, mr: [16, 8], core: in_order, kc: 96, modelled: true}"],
    )
    (rule,) = load(project).rules
    assert [tile.name for tile in rule.tiles] == ["toy_8_avx2_exact", "toy_16_avx2_exact"]
    assert (rule.core.value, rule.blocks, rule.modelled) == ("in_order", {"kc": 96}, True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{isa: avx2, mrr: 8}", "unknown key 'mrr'; did you mean 'mr'?"),
        ("{isa: avx2, mr: 8, zzz: 1}", "unknown key 'zzz'; expected one of: isa, mr, accuracy"),
        ("{isa: avx2, mr: 8, MR: 16}", "duplicate key 'mr', first given on line 6"),
        ("{isa: avx2}", "each item of 'variants' needs the key 'mr'"),
        ("{isa: [neon, axv2], mr: 8}", "'isa' cannot be 'axv2'; did you mean 'avx2'?"),
        ("{isa: avx2, mr: 8, accuracy: ruogh}", "cannot be 'ruogh'; did you mean 'rough'?"),
        ("{isa: avx2, mr: 0}", "'mr' must be from 1 to 1024, not 0"),
        ("{isa: avx2, mr: 99999999999}", "'mr' must be from 1 to 1024, not 99999999999"),
        ("{isa: avx2, mr: 8.5}", "'mr' must be a whole number, not '8.5'"),
        ("{isa: avx2, mr: true}", "'mr' must be a whole number, not true"),
        ("{isa: avx2, mr: }", "'mr' must be a whole number, not empty"),
        ("{isa: avx2, mr: [8; 16]}", "each item of 'mr' must be a whole number, not '8; 16'"),
        ("{isa: avx2, mr: []}", "'mr' needs at least one value"),
        ("{isa: avx2, mr: [16, 16]}", "duplicate value 16 in 'mr'"),
        ("{isa: avx2, mr: 12}", "mr must be a multiple of 8 lanes, in the variant {isa: avx2"),
        ("{isa: [neon, avx2], mr: 8}", "duplicate variant toy_8_avx2_exact, first given on line 5"),
        ("{isa: avx2, mr: 8, accuracy: exact}", "duplicate variant toy_8_avx2_exact"),
        ("avx2", "each item of 'variants' must be a mapping of keys to values, not 'avx2'"),
        ("{isa: avx2, mr: [8}", "invalid YAML: did not find expected ',' or ']'"),
        ("{isa: avx2, mr: !!python/name:os.system x}", "the file has no use for YAML tags"),
        ("{[isa]: avx2}", "a key must be a plain name"),
        ("&row {isa: avx2, mr: *row}", "alias *row has no complete anchor before it"),
        ('{isa: "avx2\\n#error", mr: 8}', "'isa' cannot be 'avx2\\n#error'"),
        ("[" * 20 + "]" * 20, "nested more than 16 deep"),
    ],
    ids=lambda value: value[:32],
)
def test_bad_variant(project, row, message):
    project.write([AVX2, row])
    refusal = project.refusal()
    assert refusal.startswith("kernels.yaml:6: ")
    assert message in refusal


def test_the_line_is_that_of_the_faulty_key(project):
    project.write(["isa: avx2\n  accuracy: rough\n  mr: 12"])
    assert project.refusal().startswith("kernels.yaml:7: mr must be")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["{isa: avx2, mr: [16, 32]}"], "none is {isa: avx2, mr: 32, accuracy: exact}"),
        (["{isa: neon, mr: 8}"], "the nearest is {isa: neon, mr: 16, accuracy: exact}"),
        (["{isa: avx2, mr: 16, core: [in_order]}"], "'core' must be one value here, not a list"),
        (["{isa: [avx2, avx512], mr: 16}"], "never be reached"),
        (["{isa: avx2, mr: 16, core: inorder}"], "did you mean 'in_order'?"),
        (["{isa: avx2, mr: 16, modeled: true}"], "did you mean 'modelled'?"),
        (["{isa: avx2, mr: 16, modelled: 1}"], "'modelled' must be true or false, not 1"),
        (["{isa: avx2, mr: 16, kc: 5000}"], "'kc' must be from 1 to 4096"),
        (["{isa: avx2, mr: 16}"] * 2, "never be reached: wherever it applies, the rule on line 7"),
        (["{isa: avx2, mr: 16}", "{isa: avx512, mr: 16}"], "never be reached"),
        (["{isa: scalar, mr: 16}", "{isa: neon, mr: 16}"], "never be reached"),
        (["{isa: neon, mr: 16}", "{isa: neon, mr: 16, core: in_order}"], "never be reached"),
        (["{isa: neon, mr: 16}", "{isa: neon, mr: 16, accuracy: rough}"], "never be reached"),
        (
            [
                "{isa: neon, mr: 16, core: in_order}",
                "{isa: scalar, mr: 16, core: out_of_order}",
                "{isa: neon, mr: 16}",
            ],
            "the rule on line 7 or 8 wins first",
        ),
    ],
)
def test_bad_rule(project, rules, message):
    project.write([SEVERAL], rules)
    refusal = project.refusal()
    assert refusal.startswith(f"kernels.yaml:{6 + len(rules)}: ")
    assert message in refusal


def test_other_lists_than_tile_sizes_give_a_rule_each_in_order(project):
    rows = [
        f"{{isa: {isa}, mr: 16, accuracy: {accuracy}}}"
        for isa in ("avx512", "avx2")
        for accuracy in ("rough", "exact")
    ]
    project.write([SEVERAL], rows)
    spelt_out = project.generate()
    project.write([SEVERAL], ["{isa: [avx512, avx2], mr: 16, accuracy: [rough, exact]}"])
    assert project.generate() == spelt_out


def test_a_rule_that_some_cpu_or_request_reaches_is_kept(project):
    rules = [
        "{isa: avx512, mr: 16}",
        "{isa: avx2, mr: 16, accuracy: rough}",
        "{isa: avx2, mr: 16}",
        "{isa: neon, mr: 16, core: in_order}",
        "{isa: neon, mr: 16}",
        "{isa: scalar, mr: 16}",
    ]
    project.write([SEVERAL], rules)
    assert len(load(project).rules) == len(rules)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# nothing\n", "1: the file is empty"),
        (b"- 1\n", "1: the file must be a mapping"),
        (b"families: {}\n", "1: the file needs the key 'version'"),
        (b"families: {}\nversion: 2\n", "2: 'version' cannot be 2; expected one of: 1"),
        (b"version: 1\nfamilies:\n  toyy: {}\n", "3: unknown family 'toyy'; did you mean 'toy'?"),
        (b"version: 1\nfamilies:\n  ../toy: {}\n", "3: unknown family '../toy'"),
        (
            b"version: 1\nfamilies:\n  toy: {template: ../x, variants: [], select: []}\n",
            "3: 'template' cannot be '../x'",
        ),
        (
            b"version: 1\nfamilies:\n\ttoy: {}\n",
            "3: invalid YAML: found character that cannot start any token, in '\\ttoy: {}'",
        ),
        (
            b"version: [1\n",
            "2: invalid YAML: did not find expected ',' or ']', while parsing a flow sequence that "
            "starts on line 1",
        ),
        (b"version: 1\n---\nversion: 1\n", "3: the file must be one YAML document"),
        (b"version: 1\n# caf\xe9 au lait\n", "2: invalid trailing UTF-8 octet; save the file as"),
        (b"#" * 2**21, " the file may have at most 1,048,576 bytes"),
    ],
    ids=lambda value: str(value[:32]),
)
def test_bad_file(project, content, message):
    project.generate()
    project.spec.write_bytes(content)
    assert project.refusal().startswith(f"kernels.yaml:{message}")


def test_missing_file(project):
    project.spec.unlink()
    assert project.refusal() == "kernels.yaml: No such file or directory"


def test_aliases_that_explode_are_refused(project):
    levels = [f"k{i}: &k{i} [{', '.join([f'*k{i - 1}'] * 10)}]" for i in range(1, 30)]
    project.spec.write_text("\n".join(["k0: &k0 x", *levels]))
    assert project.refusal() == "kernels.yaml:6: more than 50,000 values, with aliases expanded"


def test_a_long_value_cannot_be_multiplied_by_aliases(project):
    project.spec.write_text(f"version: 1\nfamilies: [&a {'x' * 800_000}, {'*a, ' * 40_000}]")
    assert re.fullmatch(r"kernels.yaml:2: 'x+\.\.\.' has over 200 characters", project.refusal())


def test_too_many_variants_are_refused_before_any_is_planned(project):
    sizes = list(range(1, 1025))  # Most do not fit the vectors.
    isas = "[scalar, sse41, avx2, avx512, neon]"
    project.write([f"{{isa: {isas}, mr: {sizes}, accuracy: [exact, rough]}}"])
    assert project.refusal() == (
        "kernels.yaml:5: this row brings the variants to 10,240; the limit is 10,000"
    )


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: codecs.BOM_UTF8 + text.encode(), id="bom"),
        pytest.param(lambda text: text.encode("utf-16"), id="utf-16"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(lambda text: text.upper().encode(), id="upper case"),
        pytest.param(lambda text: text.replace("\n", "  \n\n").encode(), id="blank lines"),
        pytest.param(lambda text: f"---\n{text}---\n".encode(), id="document markers"),
        pytest.param(lambda text: text.replace("16", "016").encode(), id="leading zero"),
        pytest.param(lambda text: text.replace("16", '"16"').encode(), id="quoted number"),
        pytest.param(lambda text: json.dumps(yaml.safe_load(text)).encode(), id="json"),
        pytest.param(
            lambda text: text.replace("16]", "&wide 16]").replace("16}", "*wide}").encode(),
            id="alias",
        ),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(project, save):
    clean = project.generate()
    project.spec.write_bytes(save(project.spec.read_text()))
    assert project.generate() == clean


def test_the_schema_for_editors_accepts_the_spec_and_catches_a_typo():
    schema = json.loads((ROOT / "gen/kernels.schema.json").read_text())
    spec = yaml.safe_load(DEFAULT_SPEC.read_text())
    jsonschema.validate(spec, schema)
    spec["families"]["spmm_f32"]["variants"][0]["isa"] = "avx3"
    with pytest.raises(jsonschema.ValidationError, match="avx3"):
        jsonschema.validate(spec, schema)


def test_the_example_in_the_manual_is_a_valid_spec(tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/spec.md").read_text(), re.DOTALL)
    spec = tmp_path / "example.yaml"
    spec.write_text(next(block for block in blocks if "variants:" in block))
    assert any(entry.rules for entry in load_spec(spec, FAMILIES))


def test_a_rule_takes_the_tiles_that_exist_and_each_value_must_find_one(tmp_path):
    def tiles(rule):
        variants = "[{isa: avx2, mr: 1, nr: 32}, {isa: avx2, mr: 4, nr: 16}]"
        spec = tmp_path / "grid.yaml"
        family = f"{{variants: {variants}, select: [{rule}]}}"
        spec.write_text(f"version: 1\nfamilies:\n  gemm_f32: {family}\n")
        (entry,) = (entry for entry in load_spec(spec, FAMILIES) if entry.rules)
        return [(tile.parameters["mr"], tile.parameters["nr"]) for tile in entry.rules[0].tiles]

    assert tiles("{isa: avx2, mr: [4, 1], nr: [16, 32]}") == [(1, 32), (4, 16)]
    with pytest.raises(UserError, match=r"matches no variant: none is .*mr: 4, nr: 32"):
        tiles("{isa: avx2, mr: [4, 1], nr: 32}")


def test_a_tile_too_large_for_the_registers_is_refused(tmp_path):
    spec = tmp_path / "big.yaml"
    row = "{isa: avx2, mr: 64, nr: 4, schedule: plain}"
    spec.write_text(f"version: 1\nfamilies:\n  spmm_f32: {{variants: [{row}], select: []}}\n")
    with pytest.raises(UserError, match=r"big\.yaml:3: .*registers"):
        load_spec(spec, FAMILIES)


def test_a_retired_variant_and_its_rule_are_passed_over_with_a_warning(tmp_path):
    rows = "[{isa: avx2, mr: 2, nr: [16, 32], feed: in_place}]"
    spec = tmp_path / "old.yaml"
    spec.write_text(f"version: 1\nfamilies:\n  direct_i8: {{variants: {rows}, select: {rows}}}\n")
    (entry,) = (entry for entry in load_spec(spec, FAMILIES) if entry.rules)
    assert [rule.tiles for rule in entry.rules] == [entry.variants]
    assert [variant.parameters["nr"] for variant in entry.variants] == [32]
    (warning,) = entry.warnings
    assert re.search(r"old\.yaml:3: .*nr: 16.* is retired", warning)
