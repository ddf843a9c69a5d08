"""A shell script gives the commands that the shell would run, or a note."""

import shutil
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generators.errors import InputError
from generators.importers.shell import script
from tests.test_importers import read, seeded

REST = "-f gemm -r s -n 1 -k 1"
RUN = f"rocblas-bench {REST}"
# Each script, and the -m of each command that it runs.
SCRIPTS = [
    (f"exe=./rocblas-bench\n${{exe}} {REST} -m 2\n$exe {REST} -m 3", [2, 3]),
    (f'export DIR="/opt/my rocm"\nB="$DIR/bin/rocblas-bench" # ours\n"$B" {REST} -m 2', [2]),
    (f'B=${{BENCH:-rocblas-bench}}; M="${{1:-2}}"\n: ${{N:=3}}\n$B {REST} -m $M "$@"\n$B {REST} -m $N', [2, 3]),
    (f"base='{RUN}'\n$base -m 2\neval \"$base -m 3\"", [2, 3]),
    ('OPTIONS="-f gemm -r s\n  -n 1 -k 1"\nrocblas-bench $OPTIONS \\\n  -m 2', [2]),
    (f'options=(\n  {REST} # it\'s square\n)\noptions+=(-m 2)\nrocblas-bench "${{options[@]}}"', [2]),
    (f"M=2 && N=3 && {RUN} -m $M 2>&1 | tee log && {RUN} > log -m $N", [2, 3]),
    (f"M=2\nM=9 true\n(M=8; true)\n({RUN} -m $M)\nout=$({RUN} -m 3)", [2, 3]),
    (f"for a in 1 2; do\n  for b in 3 4\n  do\n    {RUN} -m $((a * 10 + $b))\n  done\ndone", [13, 14, 23, 24]),
    (f"for m in {{2..6..2}} $(seq 7 8) 1{{0,1}}; do {RUN} -m $m; done | sort", [2, 4, 6, 7, 8, 10, 11]),
    (f"for ((m = 2; m <= 8; m *= 2)); do {RUN} -m $m; done", [2, 4, 8]),
    (f'ms=(2 3)\nfor i in "${{!ms[@]}}"; do {RUN} -m ${{ms[$i]}}; done', [2, 3]),
    (f'for s in "9 2" "9 3"; do set -- $s; {RUN} -m $2; done', [2, 3]),
    (f'for s in 9x2 9x3; do IFS=x read -r n m <<< "$s"; {RUN} -m $m; done', [2, 3]),
    (f"while read -r m n; do\n  {RUN} -m $m\ndone <<EOF\n2 9\n3 9\nEOF", [2, 3]),
    (f'm=4\nrun() {{\n  local m=$1; shift\n  {RUN} -m $m "$@"\n}}\nrun 2\nrun 3 --beta 0\n{RUN} -m $m', [2, 3, 4]),
    (f"#!/bin/sh\ncat <<EOF\nIt's slow.\nEOF\nM=2\n#M=9\ntrue # {RUN} -m 9\n{RUN} -m $M # it's -m 9", [2]),
    (f"for s in 2x9x3 4x9x5; do {RUN} -m ${{s%%x*}}; {RUN} -m ${{s##*x}}; done", [2, 3, 4, 5]),
    (f'B=./rocblas-bench\n[ -x $B ] || B=/opt/rocblas-bench\n$B {REST} -m 2\n{RUN} "-m" "3"', [2, 3]),
    (f"#!/bin/sh\n: <<'OLD'\n{RUN} -m 9\nOLD\n{RUN} -m 2", [2]),
    (f"# was slow \\\n{RUN} -m 2 # was {RUN} -m 9", [2]),
]


def sizes(imported):
    return [config.N for config in imported.configs]


@pytest.mark.parametrize(("text", "expected"), SCRIPTS)
def test_scripts(text, expected):
    imported = read(text)
    assert (sizes(imported), imported.notes) == (expected, [])


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        (f"B=$(which rocblas-bench)\n$(dirname $0)/{RUN} -m 2 --iters $I\n$B {REST} -m 3", [2, 3], ""),
        (f'cmd="{RUN} -m 2"\ncmd={RUN} -m 3\nunused() {{ {RUN} -m 4; }}', [3, 4, 2], ""),
        (f"    for x in data:\n{RUN} -m 2\nit's $5\n{RUN} -m 3\nerror=can't\n$ {RUN} -m 4", [2, 3, 4], ""),
        (f"{RUN} -m $M", [], "shell variable"),
        (f"{RUN} -m 2 --stride_a $S", [], "shell variable"),
        (f"rocblas-bench $OPTIONS {REST}", [], "shell variable"),
        (f"M=2\n{RUN} -m '$M'", [], "shell variable"),
        (f"M=$(nproc)\n{RUN} -m ${{M:-2}}", [], "shell variable"),
        (f"$BENCH {REST} -m 2", [], "whose program"),
        (f'M=2\n[ -n "$BIG" ] && M=9\n{RUN} -m $M', [], "shell variable"),
        (f"M=2\ncase $1 in\n  big) M=9;;\nesac\n{RUN} -m $M", [], "shell variable"),
        (f"m=2\nwhile [ $m -lt 9 ]; do {RUN} -m $m; m=$((m * 2)); done", [], "shell variable"),
        (f"m=2\nwhile read m; do {RUN} -m $m; done < sizes", [], "shell variable"),
        (f"m=2\nfor m in 3 4; do\n{RUN} -m $m", [], "shell variable"),
        (f"M=2\nif [ $A ]; then M=3; {RUN} -m $M; else {RUN} -m $M; fi", [3, 2], "whatever its conditions"),
        (f"M=2\nsource ./sizes.sh\n{RUN} -m $M\nM=3\n{RUN} -m $M", [3], "shell variable"),
        (f"M=2\n[ -f sizes ] && . ./sizes\n{RUN} -m $M", [], "shell variable"),
        (f". ./sizes\n{RUN} -m ${{M:-2}}", [], "shell variable"),
        (f'M=2\neval "$(cat sizes)"\n{RUN} -m $M', [], "shell variable"),
        (f"M=2\n(source sizes)\n{RUN} -m $M\nB=rocblas-bench\nsource env\n$B {REST} -m 3", [2, 3], ""),
        (f'M=2\necho "Running {RUN} -m $M"', [], "only printed"),
        (f"#/opt/rocm/bin/{RUN} -m 2\n## {RUN} -m 3", [], "commented out (2 times"),
    ],
)
def test_what_the_text_leaves_open_gets_a_note(text, expected, note):
    imported = read(f"{RUN} -m 1\n{text}")
    assert sizes(imported) == [1, *expected]
    assert note in "".join(imported.notes) if note else not imported.notes


def test_an_endless_loop_is_refused(monkeypatch):
    monkeypatch.setattr(script, "_MAX_STEPS", 100)
    with pytest.raises(InputError, match=":2: the script's loops"):
        read(f"#!/bin/bash\nfor ((m = 1; m > 0; m++)); do {RUN} -m $m; done")


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@settings(seeded, max_examples=20)
@given(st.lists(st.sampled_from([text for text, _ in SCRIPTS if "/" not in text and "log" not in text]), max_size=3))
def test_a_script_gives_what_bash_runs(parts):
    text = "\n".join([f"{RUN} -m 1", *parts])
    stand_in = 'exec 3>&1 >/dev/null; rocblas-bench() { echo rocblas-bench "$@" >&3; }\n'
    ran = subprocess.run([shutil.which("bash"), "-c", stand_in + text], capture_output=True, env={}, check=True)
    assert read(text).configs == read(ran.stdout).configs


@settings(seeded, max_examples=150)
@given(st.sampled_from(SCRIPTS), st.data())
def test_a_damaged_script_is_read_or_refused(sample, data):
    text, _ = sample
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 10))
    with suppress(InputError), pytest.MonkeyPatch.context() as patch:
        patch.setattr(script, "_MAX_STEPS", 1000)
        read(text[:start] + data.draw(st.text("$(){}[]'\"`\\;&|<#=\n ", max_size=3)) + text[end:])
