import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generators import GemmConfig
from generators.config import spell_types
from generators.element_types import ELEMENT_TYPES
from generators.errors import InputError
from generators.suite.suite_file import built_in_suites, suite_text
from generators.suite.tables import Table
from generators.suite.versions import in_range
from runner.engine.shards import cost, membership
from runner.engine.sources import read_file
from runner.results.run import Shard
from tests.support import configs

SUITE = """format = 1
[pipelines.fast]
flags = ["--iree-opt-level=O3"]

[[cases]]
shapes = "1x1x1"

[[cases]]
types = ["f16", "i8/i32/i32"]
M = [1, 16]
N = 2
K = 3
batch = [false, 2]
ids = ["9x9x9_TT_f32_f32_f32"]
exclude = [{ M = { min = 2 }, types = "f16" }, { batch = { not = false }, operand_element_type = "int8" }]
pipelines = "fast"
"""


def read(folder, text):
    (folder / "a.gemm.toml").write_text(text)
    return read_file(folder / "a.gemm.toml").cases


def read_cases(name):
    return read_file(built_in_suites()[name]).cases


def shard(cases, which):
    return list(filter(membership(cases, Shard(which)), cases))


def test_lists_includes_and_excludes(tmp_path):
    assert [case.id for case in read(tmp_path, SUITE)] == [
        "1x1x1_NN_f16_f32_f16",
        "9x9x9_TT_f32_f32_f32.fast",
        "1x2x3_NN_f16_f32_f16.fast",
        "1x2x3_NN_f16_f32_f16_batch2.fast",
        "1x2x3_NN_i8_i32_i32.fast",
        "16x2x3_NN_i8_i32_i32.fast",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("types = [", "tpyes = [", r":9: unknown key 'tpyes'; did you mean 'types'"),
        ("N = 2", "N = -2", ":11: a size"),
        ("N = 2", "N = []", ":11: N is empty"),
        ("N = 2", "", ":8: .* needs"),
        ("K = 3", "K = ", ":12: not valid TOML"),
        ('"i8/i32/i32"', '"i8/f32"', ":8: .*don't go together"),
        ('= "fast"', '= "fats"', ":16: unknown pipeline"),
        ("flags =", "flag =", ":3: unknown key"),
        ("format = 1", "format = 2", ":1: format 2 is newer"),
        ("N = 2", 'N = 2\ntargets = "tpu"', ":12: unknown target"),
        ("N = 2", 'N = 2\nrequire_instructions = { cpu = "fma" }', ":12: CPU code is not audited"),
        ("min = 2", "least = 2", ":15: unknown bound"),
        (
            'flags = ["--iree-opt-level=O3"]',
            "compilation_info = '#iree_codegen.compilation_info<>} {'",
            ":3: .* one",
        ),
        ("N = 2\nK = 3", f"N = {list(range(999))}\nK = {list(range(999))}", "past the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_name_the_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"a.gemm.toml.*{message}"):
        read(tmp_path, SUITE.replace(old, new))


@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "[[ {} ]]", "x = {{ y = 1, {} = 1 }}"])
@pytest.mark.parametrize("part", ["a.", "a . ", '"a.\\"".', "'a'."])
def test_a_key_of_endless_parts_is_refused_before_it_is_parsed(tmp_path, line, part):
    with pytest.raises(InputError, match=r"a.gemm.toml:2: a key has more dotted parts than the limit"):
        read(tmp_path, "format = 1\n" + line.format(part * 30_000 + "a"))


VALUES = ["1", "-1", "1.5", "true", '"x"', '""', "[]", "[[1]]", "[{a = 1}]", "{}", "{not = {}}", "1979-05-27", "nan"]


@given(st.integers(0, 15), st.sampled_from(VALUES))
def test_a_value_of_any_type_is_read_or_refused(tmp_path_factory, line, value):
    lines = SUITE.split("\n")
    lines[line] = f"{lines[line].partition('=')[0]}= {value}"
    with contextlib.suppress(InputError):
        assert read(tmp_path_factory.getbasetemp(), "\n".join(lines))


@given(st.lists(configs(), min_size=1, max_size=2), st.text())
def test_written_suites_read_back(tmp_path_factory, written, reason):
    assert [case.config for case in read(tmp_path_factory.getbasetemp(), suite_text(written, reason))] == written


def test_every_built_in_block_gives_its_reason():
    for path in built_in_suites().values():
        assert all(block.text("reason") for block in Table.read(path, 1).tables("cases"))


def test_the_precision_suite_has_every_triple():
    valid = set()
    for triple in itertools.product(ELEMENT_TYPES, repeat=3):
        with contextlib.suppress(InputError):
            valid.add(spell_types(GemmConfig(1, 1, 1, "N", "N", *triple)))
    assert {spell_types(case.config) for case in read_cases("precision")} == valid


def test_shards_are_disjoint_even_and_blind_to_order():
    cases = [case for name in ("edges", "blas", "precision") for case in read_cases(name)]
    parts = [{case.id: case for case in shard(cases, f"{n}/3")} for n in (1, 2, 3)]
    assert sorted(id for part in parts for id in part) == sorted({case.id for case in cases})
    assert {case.id for case in shard(cases[::-1], "2/3")} == parts[1].keys()
    costs = [sum(cost(case.config) for case in part.values()) for part in parts]
    assert max(costs) < 1.05 * min(costs)


@pytest.mark.parametrize(
    ("version", "versions", "inside"),
    [
        ("3.14.0rc20261115", ">=3.14", True),
        ("3.9.0", ">=3.10", False),
        ("3.6.1", ">=3.1, <=3.6", True),
        ("3.7.1", "3.7", True),
        ("source build", ">=3.14", True),
        ("3.1.0", "", True),
    ],
)
def test_version_ranges(version, versions, inside):
    assert in_range(version, versions) is inside
