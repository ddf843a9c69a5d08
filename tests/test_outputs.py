"""An output never destroys an input, another output, or a file that users give to gemmcheck."""

import json
import os
import shutil
from pathlib import Path

import pytest

from generators.errors import InputError
from runner.system.outputs import Kind, Output, check_outputs

STORED = Path(__file__).parent / "data" / "format-1"


pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def report(name, option="--junit"):
    return Output(option, Path(name), Kind.REPORT)


def refusal(*outputs, inputs=()):
    with pytest.raises(InputError) as error:
        check_outputs(iter(outputs), map(Path, inputs))
    return str(error.value)


@pytest.mark.parametrize("name", ["input", "folder/../input", "missing/../input", "symlink", "hardlink"])
def test_an_input_is_refused_under_any_name(name):
    Path("input").write_text("mine")
    Path("folder").mkdir()
    os.symlink("input", "symlink")
    os.link("input", "hardlink")
    assert f"--junit {name} would overwrite the input input" in refusal(report(name), inputs=["input"])
    assert "--junit input would overwrite" in refusal(report("input"), inputs=[name])


def test_a_stream_that_adds_to_an_input_is_refused():
    with open("input", "a") as file:
        assert "the input input" in refusal(report(f"/dev/fd/{file.fileno()}"), inputs=["input"])


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [("r", "r", "one file"), ("r", "link", "one file"), ("r", "r/x", "inside"), ("r/x/y", "link", "inside")],
)
def test_two_outputs_need_two_files(first, second, cause):
    os.symlink("r", "link")
    message = refusal(report(first, "--html"), report(second))
    assert f"--html {first} and --junit {second}" in message
    assert cause in message


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize(
    ("sample", "name", "own_kind"),
    [
        ("suite.toml", "my.gemm.toml", None),
        ("known-failures.toml", "KNOWN.TOML", None),
        ("ids.txt", "kernel.mlir", None),
        ("folder/manifest.gemm.json", "manifest.gemm.json", None),
        ("bundle.zip", "bundle.zip", Kind.BUNDLE),
        ("bundle.zip", "renamed", Kind.BUNDLE),
        ("results.json", "results.json", Kind.RESULTS),
        ("results.json", "misnamed.zip", Kind.RESULTS),
    ],
)
def test_what_users_give_to_gemmcheck_is_replaced_only_by_its_own_kind(sample, name, own_kind, kind):
    shutil.copy(STORED / sample, name)
    os.symlink(name, "link")
    for path in map(Path, (name, "link")):
        if kind is own_kind:
            check_outputs([Output("--out", path, kind)])
        else:
            assert f"--out {path} would replace" in refusal(Output("--out", path, kind))


def test_a_reformatted_results_file_is_still_recognised():
    document = json.loads((STORED / "results.json").read_text())
    Path("r").write_text(json.dumps(document, indent=2, sort_keys=True), encoding="utf-8-sig", newline="\r\n")
    assert "a results file" in refusal(report("r"))


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("content", [b"", b"<testsuites/>", b'{"results": []}', b"\xff\0"])
def test_any_other_file_may_be_replaced(content, kind):
    Path("out.json").write_bytes(content)
    check_outputs([Output("--out", Path("out.json"), kind)], inputs=[Path(".")])


def test_streams_may_be_named_often_and_new_files_anything():
    names = ["/dev/null", "/dev/null", "/dev/stdout", "/dev/stdout", "/dev/stderr", "new.toml", "new/r.xml"]
    check_outputs([*map(report, names), Output("--json", None, Kind.RESULTS)], inputs=[Path("/dev/null")])
    assert not os.listdir()


def test_an_unwritable_output_is_named_with_its_option():
    assert refusal(report(".")).startswith("--junit .: is a folder")
