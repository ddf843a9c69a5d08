"""`--from`: each format reads as it should, and whatever is lost is reported."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generators.cli import main
from generators.errors import InputError
from generators.importers import read_file
from generators.suite import product

DATA = Path(__file__).parent / "data" / "shape-logs"
SAMPLES = {
    "hipblaslt.log": "5x96x32_NT_bf16_f32_bf16_bias_relu 12x24x8_TN_f32_f32_f32_batch3_alpham0p5_beta2",
    "rocblas.log": "3x40x16_NT_i8_i32_i32 1x9x20_NT_f64_f64_f64_vectorA_beta1",
    "profile.yaml": "6x18x4_TN_f32_f32_f32_beta1 2x32x8_NT_f16_f16_f16_batch5",
    "cublaslt.log": "7x48x16_NT_f16_f32_f16_beta1_bias_relu",
    "tunableop.csv": "9x64x32_NT_f16_f32_f16_bias 8x16x24_NN_f32_f32_f32_batch6",
    "table.csv": "12x1536x2048_NT_bf16_f32_bf16 40x56x64_NN_f32_f32_f32_batch4",
}
HIP = "hipblaslt-bench -m 4 -n 6 -k 8 -r f32_r "
ROC = "rocblas-bench -m 4 -n 6 -k 8 "
F32 = "6x4x8_NN_f32_f32_f32"
seeded = settings(derandomize=True, deadline=None, max_examples=60)


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path)


def ids(imported):
    return " ".join(config.id for config in imported.configs)


def trace(a="rows=4 cols=8", b="rows=8 cols=6", d="rows=4 cols=6", compute="", beta="0"):
    return (
        f"[t][cublasLt][1][Trace][cublasLtMatmul] Adesc=[type=R_32F {a}] Bdesc=[type=R_32F {b}] "
        f"Ddesc=[type=R_32F {d}] computeDesc=[computeType=COMPUTE_32F{compute}] beta={beta}"
    )


@pytest.fixture
def generate(tmp_path, capsys):
    def run(content, *flags):
        (tmp_path / "input").write_text(content)
        status = main(["--from", str(tmp_path / "input"), "--list", *flags])
        out, err = capsys.readouterr()
        return status, out.split(), err

    return run


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_samples_read_alike_however_they_are_saved(name, newline):
    text = (DATA / name).read_text() * 2
    assert ids(read("\ufeff" + text.replace("\n", newline))) == SAMPLES[name]


READINGS = [
    ("hipblaslt-bench --sizem=4 --sizen=6 --sizek=8 --precision=s --transA=C", "6x4x8_NT_f32_f32_f32", ""),
    ("hipblaslt-bench -m 4 -n 6 -r h | tee -k 3", "6x4x128_NN_f16_f32_f16", "128, for -k"),
    ("hipblaslt-bench -m 4 -n 6 -k 8", "6x4x8_NN_f16_f32_f16", "default type"),
    (HIP + "--compute_type xf32_r", "6x4x8_NN_tf32_f32_f32", ""),
    (
        HIP + "--a_type f8_fnuz_r --b_type bf8_fnuz_r --scaleA s",
        "6x4x8_NN_f8E5M2FNUZxf8E4M3FNUZ_f32_f32",
        "scale",
    ),
    (HIP + "--a_type f8_r --b_type f8_r", "6x4x8_NN_f8E4M3FN_f32_f32", "OCP"),
    (HIP + "--lda 16", F32, "strides"),
    (HIP + "--bias_vector --gradient --activation_type relu", F32, "gradient"),
    (HIP + "--batch_count 2 --stride_a 0 --stride_b 48", F32 + "_batch2_sharedB", ""),
    (HIP + "--batch_count 2 --stride_a 32 --stride_b 0", F32 + "_batch2_sharedA", ""),
    (HIP + "--batch_count 2 --stride_a 0 --stride_b 0", F32 + "_batch2", "strides"),
    (HIP + "--grouped_gemm -m 2 -n 3 -m 5", F32 + "_group3x2x8and3x5x8", ""),
    (HIP + "--grouped_gemm" + " -m 2" * 16, F32 + " 6x2x8_NN_f32_f32_f32", "grouping"),
    (HIP + "&& " + ROC + "-f gemm -r d", F32 + " 6x4x8_NN_f64_f64_f64", ""),
    (ROC + "-f gemm -r h --batch_count 3", "6x4x8_NN_f16_f16_f16", ""),
    (ROC + "-f gemm -r s --math_mode 1", "6x4x8_NN_tf32_f32_f32", ""),
    (ROC + "-f gemv -r s --incx 2", "1x4x6_NN_f32_f32_f32_vectorA", "strides"),
    (ROC + "-f symm -r s --side L --uplo U", "6x4x4_NN_f32_f32_f32_symmRL", ""),
    (ROC + "-f symm -r s --side R --uplo L", "6x4x6_NN_f32_f32_f32_symmLU", ""),
    (
        "- {rocblas_function: rocblas_sgemm, M: 4,\n N: 6, K: 8, alpha: 2, call_count: 1}",
        F32 + "_alpha2",
        "only",
    ),
    ("- { function: matmul, M: 4, N: 6, K: 8, precision: s, compute_type: c_f32_r, scaleA: 0 }", F32, ""),
    (trace(compute="_FAST_TF32"), "6x4x8_NN_tf32_f32_f32", ""),
    (trace(compute=" epilogue=EPILOGUE_GELU_BIAS"), F32 + "_bias", "GELU"),
    (trace(compute=" aScalePointer=0x7f00"), F32, "scale"),
    (trace(beta="?"), F32, "beta"),
    (
        trace(
            b="rows=8 cols=6 batchCount=3 stridedBatchOffset=48", d="rows=4 cols=6 batchCount=3 stridedBatchOffset=24"
        ),
        F32 + "_batch3_sharedB",
        "",
    ),
    (
        trace(d="rows=4 cols=6 order=ORDER_ROW", compute=" epilogue=EPILOGUE_BIAS"),
        "4x6x8_TT_f32_f32_f32_rowbias",
        "",
    ),
    ("GemmTunableOp_tf32_NT,nt_4_6_8", "6x4x8_TN_tf32_f32_f32", ""),
    (
        "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_Half_TN,tn_4_6_8_ld_8_8_4_rw_1_bias_Half",
        "6x4x8_NT_f8E4M3FNxf8E5M2_f32_f16_bias",
        "scale",
    ),
    ("The M N K list;;\n;;\nk;n;m (rows)\n8;1 024;6,0\nBy Kim;;", "6x1024x8_NN_f16_f32_f16", "without sizes"),
    ("layer,M,N,K\nup,6,1.2E+01,8\nTotal,6,12,9", "6x12x8_NN_f16_f32_f16", "totals"),
    ('M,N,K,unit\n6,"32,000",8,x', "6x32000x8_NN_f16_f32_f16", "'unit'"),
    ("| M | N | K | dtype |\n|---|---|---|---|\n| 6 | 4 | 8 | FP32 |", F32, ""),
    (
        f"name,M,N,K,dtype,runtime_dim\ngemm_D_4_8_f16_f16_D=6,{-(2**63)},4,8,f16,6",
        "6x4x8_NN_f16_f16_f16_dynM",
        "",
    ),
    (
        "[0]:transA,transB,m,n,k,lda,a_type,b_type,d_type,compute_type\nN,N,4,6,8,4,s,s,s,s",
        F32,
        "column-major",
    ),
]


@pytest.mark.parametrize(("text", "expected", "note"), READINGS)
def test_readings(text, expected, note):
    imported = read(text)
    assert ids(imported) == expected
    assert note in "".join(imported.notes) if note else not imported.notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("hello", "is not a hipBLASLt"),
        ("M,N,K\n1,2,3".encode("utf-16"), "UTF-8"),
        ("M,N\n1,2", "all of M, N and K"),
        ("M,N,K\n", "no rows"),
        ("M,N,K\n1,2,3\n1,2,x", ":3: column 'k'"),
        ("M,N,K\n1,024,2,3", ":2: the row has 4 cells"),
        ("M;N;K\n1.024;2;3", "ambiguous"),
        ("M,N,K\n1.28E+05,2,3", "rounded"),
        ("M,N,K,m\n1,2,3,4", "say the same"),
        ("M,N,K,lda\n1,2,3,4", "column-major"),
        ("M,N,K\n1,2,3\n" + HIP, "separate files"),
        (ROC + "-f gemm -r f32_c", "complex"),
        (ROC + "-f gemm --alpha 0", "alpha = 0"),
        (HIP + "--transA", "cut short"),
        (HIP + "-m 5", "two values"),
        (HIP + "$MORE", "shell variable"),
        ("# " + HIP, "commented out"),
        ("- { rocblas_function: rocblas_sgemm, M: 4, N: 6, K: 8", "cut short"),
        (trace(b="rows=9 cols=6"), "don't fit"),
        (trace(a="rows=4 cols=8 order=ORDER_COL32"), "tiled"),
        (trace().replace("Matmul]", "MatmulAlgoGetHeuristic]"), "CUBLASLT_LOG_LEVEL"),
        ("GemmTunableOp_c10::complex<float>_NN,nn_4_6_8", "complex"),
        ('{\n"model_type": }', ":2: not valid JSON"),
        ('{"model_type": "mamba"}', "'mamba'"),
        ('{"model_type": "llama"}', "'hidden_size'"),
    ],
)
def test_refusals_name_the_cause(content, cause):
    with pytest.raises(InputError) as error:
        read(content)
    assert cause in str(error.value)


def test_notes_have_a_count_and_the_first_line_and_stay_off_stdout(generate):
    status, out, err = generate(f"10%\r20%\n{HIP}\\\n--beta 0\n" + f"{ROC}-f axpy\n" * 3)
    assert (status, out) == (0, [F32])
    assert "'axpy', which is no GEMM (3 times, first on line 4)" in err


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (json.loads((DATA / "config.json").read_text()), "128x64 32x64 64x128 176x64 64x176 1000x64"),
        (
            {
                "text_config": {
                    "model_type": "qwen2",
                    "hidden_size": 8,
                    "intermediate_size": 20,
                    "vocab_size": 50,
                    "num_attention_heads": 4,
                    "num_key_value_heads": 1,
                }
            },
            "8x8_bias 2x8_bias 8x8 20x8 8x20 50x8",
        ),
        (
            {"model_type": "distilbert", "dim": 8, "hidden_dim": 20, "vocab_size": 50},
            "8x8_bias 20x8_bias 8x20_bias 50x8_bias",
        ),
        (
            {"model_type": "gpt2", "n_embd": 8, "n_inner": None, "vocab_size": 50},
            "24x8_NN_bias 8x8_NN_bias 32x8_NN_bias 8x32_NN_bias 50x8",
        ),
        (
            {
                "model_type": "t5",
                "d_model": 8,
                "d_ff": 20,
                "d_kv": 3,
                "num_heads": 2,
                "vocab_size": 50,
                "feed_forward_proj": "gated-relu",
            },
            "6x8 8x6 20x8_relu 20x8 8x20 50x8",
        ),
    ],
)
def test_projections(generate, config, expected):
    _, out, _ = generate(json.dumps(config), "--tokens", "3", "--dtype", "f32")
    short = [id.removeprefix("3x").replace("_f32", "").replace("_NT", "") for id in out]
    assert short == expected.split()


def test_a_model_defaults_to_its_own_type_at_decode_and_prefill():
    configs = read_file(DATA / "config.json").configs
    assert {(config.M, config.operand_element_type) for config in configs} == {(1, "bf16"), (512, "bf16")}


def test_flags_fill_in_only_what_the_file_leaves_open(generate):
    flags = ("--dtype", "i8", "--variant", "NT", "--raw-accumulators", "--bias")
    assert generate("M,N,K,tA\n1,2,3,T", *flags) == (0, ["1x2x3_TT_i8_i32_i32_bias"], "")
    _, out, err = generate(HIP, *flags)
    assert out == [F32 + "_bias"]
    assert "--dtype, --raw-accumulators, --variant changed nothing" in err
    assert generate(HIP, "--tokens", "4")[0] == 2


def test_reading_stops_at_the_case_limit(monkeypatch):
    monkeypatch.setattr(product, "MAX_CASES", 2)
    with pytest.raises(InputError, match=":4: it gives more than the limit"):
        read("M,N,K\n1,1,1\n2,1,1\n3,1,1\nnever,read,")


def test_the_command_line_loads_no_importer():
    code = "import sys, generators.cli; assert not {'generators.importers', 'numpy', 'yaml'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=DATA.parents[2])


@seeded
@given(
    st.tuples(*[st.integers(1, 5)] * 3),
    st.tuples(*[st.booleans()] * 2),
    st.tuples(*[st.sampled_from("CF")] * 3),
)
def test_the_case_computes_the_same_bytes_as_the_call(sizes, transposes, orders):
    (m, n, k), random = sizes, np.random.default_rng(0)
    a, b = random.integers(99, size=(m, k)), random.integers(99, size=(k, n))
    stored = [a.T if transposes[0] else a, b.T if transposes[1] else b, a @ b]
    descriptors = [
        f"rows={each.shape[0]} cols={each.shape[1]} order=ORDER_{'ROW' if order == 'C' else 'COL'}"
        for each, order in zip(stored, orders, strict=True)
    ]
    ops = f" transa=OP_{'NT'[transposes[0]]} transb=OP_{'NT'[transposes[1]]}"
    (config,) = read(trace(*descriptors, compute=ops)).configs
    lhs, rhs, result = (each.ravel(order) for each, order in zip(stored, orders, strict=True))
    if orders[2] == "F":
        lhs, rhs = rhs, lhs
    lhs = lhs.reshape(config.M, config.K) if config.tA == "N" else lhs.reshape(config.K, config.M).T
    rhs = rhs.reshape(config.K, config.N) if config.tB == "N" else rhs.reshape(config.N, config.K).T
    assert ((lhs @ rhs).ravel() == result).all()


@seeded
@given(
    st.permutations(["-m 4", "-n 6", "-k 8", "-r s", "--alpha -2", "--transA T", "--flush", "--iters 9"]),
    st.sampled_from([" ", "\t", " \\\n  "]),
    st.sampled_from([" ", "=", "  "]),
)
def test_a_command_reads_alike_in_any_order_and_spacing(options, gap, sign):
    command = gap.join(["hipblaslt-bench", *(option.replace(" ", sign) for option in options)])
    assert ids(read(command)) == "6x4x8_NT_f32_f32_f32_alpham2"


@settings(seeded, max_examples=200)
@given(st.sampled_from([*SAMPLES, "config.json"]), st.data())
def test_a_damaged_file_is_read_or_refused(name, data):
    text = (DATA / name).read_bytes()
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 40))
    patch = data.draw(st.binary(max_size=4) | st.text("-=,:\"'\\\n\r []{}#²", max_size=4).map(str.encode))
    try:
        assert read(text[:start] + patch + text[end:]).configs
    except InputError as error:
        assert "input" in str(error)
