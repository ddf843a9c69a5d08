import csv

from runner.results.timing import Timing
from tests.support import edit

COLUMNS = "index,tag,name,vmfb_hash,M,N,K,dtype,tA,tB,runtime_dim,mean_microseconds,arithmetic_intensity,tflops,ok"


def test_only_a_verified_kernel_is_timed(gemmcheck, tmp_path):
    gemmcheck("generate", "--shape=16x16x16", "--shape=8x8x8", "--dtype=f32", "--dtype=i8", "--out==x")
    edit(tmp_path / "=x/gemm_8x8x8_NN_f32_f32_f32.mlir", "constant 0.0", "constant 1.0")
    outputs = "--json=results.json", "--csv=times.csv", "--plot=roof.png"
    ran = gemmcheck("bench", "=x", "--target=cpu", "--rounds=2", "--sample-seconds=0.005", *outputs)
    timings = {result["id"]: result["timing"] for result in ran.results}
    assert (ran.status, timings.pop("8x8x8_NN_f32_f32_f32")) == (1, None)
    assert {id: (len(t["samples_us"]), t["flops"], t["bytes"], bool(t["blas_us"])) for id, t in timings.items()} == {
        "16x16x16_NN_f32_f32_f32": (6, 8192, 3072, True),
        "16x16x16_NN_i8_i32_i8": (6, 8192, 768, False),
        "8x8x8_NN_i8_i32_i8": (6, 1024, 192, False),
    }
    lines = (tmp_path / "times.csv").read_text().splitlines()
    assert lines[0].startswith(COLUMNS)
    rows = [(row["tag"], row["ok"], bool(row["tflops"])) for row in csv.DictReader(lines)]
    assert sorted(rows) == [("'=x", "False", False), *[("'=x", "True", True)] * 3]
    assert (tmp_path / "roof.png").read_bytes().startswith(b"\x89PNG")


def test_a_failure_of_the_benchmark_tool_fails_the_case(gemmcheck, build_folder):
    build = build_folder('case "$0" in *benchmark*) echo "no clock"; exit 1;; esac')
    ran = gemmcheck("bench", "4x4x4_NN_f32_f32_f32", "--target=cpu", f"--iree={build}", "--json=results.json")
    (result,) = ran.results
    assert (ran.status, result["status"], result["stage"], result["timing"]) == (1, "failed", "run", None)
    assert result["failures"][0]["symptom"]["text"] == "no clock"


def test_a_slowdown_must_exceed_the_noise():
    def timing(*samples):
        return Timing(samples, 1, 1)

    assert timing(150, 151, 152).is_slower_than(timing(100, 101, 102))
    assert not timing(108, 108, 108).is_slower_than(timing(100, 100, 100))
    assert not timing(150, 151, 152).is_slower_than(timing(80, 101, 130))
