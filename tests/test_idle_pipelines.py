"""A flag of a pipeline that changes no code is reported."""

SUITE = """
[pipelines.mine]
flags = ["--iree-opt-data-tiling", "--iree-rocm-specialize-dispatches"]

[pipelines.deep]
flags = ["--iree-dispatch-creation-enable-split-reduction"]

[[cases]]
ids = ["19x36x21_NN_f32_f32_f32"]
pipelines = "mine"

[[cases]]
ids = ["4x4x4_NT_f32_f32_f32", "2x2x32768_NT_f32_f32_f32"]
pipelines = "deep"
"""
SENTENCE = "cpu: pipeline mine changes no code with --iree-rocm-specialize-dispatches, in its one case"


def reported(ran):
    return [line for line in ran.out.splitlines() if "changes no code" in line]


def test_only_a_flag_that_is_idle_in_every_case_is_named(check, gemmcheck, tmp_path):
    (tmp_path / "a.gemm.toml").write_text(SUITE)
    ran = check("a.gemm.toml", "--compile-only")
    assert (ran.status, reported(ran)) == (0, [SENTENCE])
    assert gemmcheck("report", "results.json", "--html", "report.html").status == 0
    assert SENTENCE in (tmp_path / "report.html").read_text()


def test_a_bundle_remembers(check, gemmcheck, tmp_path):
    (tmp_path / "a.gemm.toml").write_text(SUITE)
    assert gemmcheck("bundle", "a.gemm.toml", "--target", "cpu", "--out", "a.zip").status == 0
    assert reported(check("a.zip", "--compile-only")) == [SENTENCE]


def test_two_suites_may_share_a_pipelines_name_but_not_an_id(check, tmp_path):
    for name, flag, shape in (("a", "O2", "4x4x4"), ("b", "O3", "5x5x5"), ("c", "O3", "4x4x4")):
        pipeline = f'[pipelines.mine]\nflags = ["--iree-opt-level={flag}"]\n'
        (tmp_path / f"{name}.gemm.toml").write_text(f'{pipeline}[[cases]]\nshapes = "{shape}"\npipelines = "mine"\n')
    assert check("a.gemm.toml", "b.gemm.toml", "--compile-only").status == 0
    assert check("a.gemm.toml", "c.gemm.toml").refused("different pipeline named 'mine'")
