import json
import sys

import pytest

from generators import GemmConfig
from generators.suite.folder import folder_files, read_folder

KERNEL = "gemm_2x2x2_NN_f16_f32_f16.mlir"


@pytest.fixture
def generate(shell):
    return lambda *words: shell(sys.executable, "-m", "generators", *words)


def test_the_default_set_says_what_to_run_next(generate, tmp_path):
    ran = generate("--dtype", "f16")
    assert ran.status == 0
    assert "pytest suites/" in ran.out
    assert (tmp_path / "suites/generated/gemm_512x4096x4096_NT_f16_f32_f16.mlir").exists()


def test_lists_multiply(generate):
    ran = generate(
        "--shape=2x3x4", "--dtype=f16", "--dtype=i8", "--variant=NT", "--variant=tn", "--raw-accumulators", "--list"
    )
    assert ran.out.split() == [f"2x3x4_{v}_{t}" for t in ("f16_f32_f32", "i8_i32_i32") for v in ("NT", "TN")]


def test_json_has_the_fields_of_the_config(generate):
    record = json.loads(generate("--shape=2x3x4", "--batch=5", "--beta=0.5", "--groups=1x1x1", "--json").out)
    assert record.pop("id") == GemmConfig(**record).id == "2x3x4_NN_f16_f32_f16_batch5_beta0p5_group1x1x1"


def test_generating_again_replaces_only_its_own_files(generate, tmp_path):
    generate("--shape=2x2x2", "--out=out")
    (tmp_path / "out/gemm_mine.mlir").write_text("mine")
    generate("--shape=3x3x3", "--out=out")
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["gemm_3x3x3_NN_f16_f32_f16.mlir", "gemm_mine.mlir", "manifest.gemm.json"]
    (tmp_path / "out/gemm_4x4x4_NN_f16_f32_f16.mlir").write_text("mine too")
    assert generate("--shape=4x4x4", "--out=out").refused("did not write")
    assert (tmp_path / "out/gemm_3x3x3_NN_f16_f32_f16.mlir").exists()


@pytest.mark.parametrize("next_shape", ["2x2x2", "3x3x3"])
def test_generating_again_keeps_every_edit(generate, tmp_path, next_shape):
    folder = tmp_path / "out"
    for number in (1, 2):
        generate("--shape=2x2x2", "--out=out")
        (folder / KERNEL).write_text(f"edit {number}")
        ran = generate(f"--shape={next_shape}", "--out=out")
        assert ran.status == 0
        assert f"{KERNEL} had been edited; your version is kept as out/{KERNEL}.edited-{number}" in ran.err
    assert [path.read_text() for path in sorted(folder.glob("*.edited-*"))] == ["edit 1", "edit 2"]
    assert [case.edited for case in read_folder(folder)] == [False]


def test_other_line_endings_are_no_edit(generate, tmp_path):
    generate("--shape=2x2x2", "--out=out")
    for path in (tmp_path / "out").iterdir():
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert generate("--shape=3x3x3", "--out=out").status == 0
    assert sorted((tmp_path / "out").iterdir()) == sorted(folder_files(tmp_path / "out"))


@pytest.mark.parametrize("out", ["out", "a.gemm.toml"])
def test_replacing_a_set_says_how_much_of_it_is_gone(generate, out):
    assert generate("--shape=1x1x1", "--shape=2x2x2", f"--out={out}").err == ""
    assert generate("--shape=1x1x1", "--shape=2x2x2", "--shape=3x3x3", f"--out={out}").err == ""
    ran = generate("--shape=3x3x3", "--shape=4x4x4", f"--out={out}")
    assert (ran.status, ran.err) == (0, f"note: replaced the earlier set in {out}: 2 of its 3 cases are gone\n")


@pytest.mark.parametrize(("out", "file"), [("out", f"out/{KERNEL}"), ("a.gemm.toml", "a.gemm.toml")])
def test_an_output_does_not_replace_an_input(generate, tmp_path, out, file):
    generate("--shape=2x2x2", f"--out={out}")
    (tmp_path / file).write_text("M,N,K\n3,3,3\n")
    (tmp_path / "link").symlink_to(file)
    assert generate("--from=link", f"--out={out}").refused("--from reads")
    assert (tmp_path / file).read_text() == "M,N,K\n3,3,3\n"


def test_a_suite_file_that_was_changed_is_not_replaced(generate, tmp_path):
    assert [generate(f"--shape={n}x2x2", "--out=a.gemm.toml").status for n in "12"] == [0, 0]
    with (tmp_path / "a.gemm.toml").open("a") as file:
        file.write('[[cases]]\nshapes = "3x3x3"\n')
    assert generate("--shape=4x4x4", "--out=a.gemm.toml").refused("did not write")


def test_a_manifest_cannot_name_files_elsewhere(generate, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "precious.mlir").write_text("mine")
    (tmp_path / "out/manifest.gemm.json").write_text('{"format": 1, "cases": {}, "files": {"../precious.mlir": ""}}')
    assert generate("--shape=2x2x2", "--out=out").refused("damaged")
    assert (tmp_path / "precious.mlir").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--dtype=f17"], "unknown element type"),
        (["--dtype=f16", "--acc-type=i32"], "don't go together"),
        (["--shape=4x4"], "malformed shape"),
        (["--shape=4x-4x4"], "malformed shape"),
        (["--variant=XY"], "unknown variant"),
    ],
)
def test_bad_flags(generate, tmp_path, words, message):
    assert generate(*words).refused(message)
    assert not list(tmp_path.iterdir())


def test_help_needs_no_numpy(shell):
    for command in (["generators"], ["runner"], ["runner", "run"]):
        ran = shell(sys.executable, "-X", "importtime", "-m", *command, "--help")
        assert ran.status == 0
        assert "numpy" not in ran.err
