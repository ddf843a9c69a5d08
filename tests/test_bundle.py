import importlib.util
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from runner.engine.bundle import _checksum
from tests.support import DEMOTION, ROOT, edit, f32

CASES = f32("2x2x2", "3x3x3", "4x4x4")


@pytest.fixture
def bundle(gemmcheck, crashing_compiler, tmp_path):
    assert gemmcheck("bundle", *CASES, "--target=cpu", "--iree", crashing_compiler, "--out=b.zip").status == 0
    return tmp_path / "b.zip"


def rewrite(path, change):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)


def restate(change):
    """Change the manifest as another host would have written it: with a hash that matches."""

    def apply(members):
        manifest = json.loads(members["manifest.json"])
        del manifest["sha256"]
        change(manifest)
        members["manifest.json"] = json.dumps(manifest | {"sha256": _checksum(manifest)})

    return apply


def test_it_runs_with_the_runtime_numpy_and_ml_dtypes_alone(bundle, shell, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "host"], check=True)
    (site,) = (tmp_path / "host").glob("lib/*/site-packages")
    installed = Path(importlib.util.find_spec("numpy").origin).parents[1]
    (site / "iree").mkdir()
    for pattern in ("numpy*", "ml_dtypes*", "iree/runtime", "iree/_runtime*"):
        for path in installed.glob(pattern):
            (site / path.relative_to(installed)).symlink_to(path)
    (site / "project.pth").write_text(str(ROOT))
    run = tmp_path / "host/bin/python", "-m", "runner", "run"
    ran = shell(*run, bundle, "--known-failures=none", "--json=results.json")
    assert [result["stage"] or result["status"] for result in ran.results] == ["verified", "compile", "verified"]
    assert shell(*run, CASES[0]).refused("no IREE compiler")


def test_audit_failures_travel(gemmcheck, check):
    assert gemmcheck("bundle", *f32("64x64x64"), "--target=cuda:sm_80", *DEMOTION, "--out=b.zip").status == 0
    ran = check("b.zip", "--compile-only")
    assert (ran.status, ran.results[0]["stage"]) == (1, "audit")


def test_shards_of_a_bundle_add_up(bundle, check):
    assert sorted(id for part in "12" for id in check(bundle, "--shard", f"{part}/2").statuses) == CASES


def test_list_takes_a_bundle_and_cuts_its_shards_as_run_does(bundle, gemmcheck, check):
    assert gemmcheck("list", bundle).out.split() == CASES
    assert gemmcheck("list", bundle, "--shard=2/2").out.split() == list(check(bundle, "--shard=2/2").statuses)


@pytest.mark.parametrize("sources", [("mine", CASES[0]), (CASES[0], "mine")])
def test_an_edited_kernel_and_its_original_both_travel(gemmcheck, check, tmp_path, sources):
    gemmcheck("generate", "--shape=2x2x2", "--dtype=f32", "--out=mine")
    edit(*(tmp_path / "mine").glob("*.mlir"), "constant 0.0", "constant 1.0")
    gemmcheck("bundle", *sources, "--target=cpu", "--out=b.zip")
    assert sorted(result["status"] for result in check("b.zip").results) == ["failed", "verified"]


def test_a_crash_travels_as_a_crash(bundle, check):
    (failure,) = check(bundle).results[1]["failures"]
    assert (failure["symptom"]["type"], failure["symptom"]["signal"]) == ("Crash", "SIGFPE")


def cut_modules(members):
    members.update({name: content[:-4] for name, content in members.items() if name.endswith(".vmfb")})


def with_absent_feature(manifest):
    for batch in manifest["batches"]:
        batch["needs"]["features"].append("avx512er")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (cut_modules, "does not match its hash"),
        (lambda members: members.pop("manifest.json"), "damaged"),
        (lambda m: m.update({"manifest.json": m["manifest.json"].replace(b"2x2x2", b"2x2x3")}), "its manifest"),
        (restate(lambda manifest: manifest.update(iree="3.11.0")), "compiled by IREE 3.11.0"),
        (restate(lambda manifest: manifest.update(format=2)), "upgrade gemmcheck"),
        (restate(with_absent_feature), "this CPU lacks avx512er"),
    ],
)
def test_refusals(bundle, check, change, message):
    rewrite(bundle, change)
    assert check(bundle).refused(message)


def test_a_truncated_file_is_refused(bundle, check):
    bundle.write_bytes(bundle.read_bytes()[:-100])
    assert check(bundle).refused("damaged")


def test_nothing_is_unpacked(bundle, check, tmp_path):
    rewrite(bundle, lambda members: members.update({"../escaped": b"", f"{tmp_path}/escaped": b""}))
    assert list(check(bundle).statuses.values()).count("verified") == 2
    assert not (tmp_path / "escaped").exists() and not (tmp_path.parent / "escaped").exists()
