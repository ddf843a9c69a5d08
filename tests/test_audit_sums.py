"""The audit of sums that no matrix instruction adds."""

import pytest

from generators import GemmConfig, emit_mlir
from generators.config import kernel_name
from generators.suite.case import Case
from runner.backends.targets import Target
from runner.compiler.audit.dumps import read_dispatch, read_evidence
from runner.compiler.audit.evidence import Evidence
from runner.compiler.audit.rules import violations
from runner.compiler.cache import Cache
from runner.compiler.calls import read_calls
from runner.compiler.toolchain import BuildSpec, Compiler, Toolchain
from runner.results.failure import AuditRule
from runner.system.installation import locate
from tests.support import edit

AUDIT_ONLY = "--compile-only", "--known-failures=none"
MATVEC = "1x64x1024_NT_f16_f32_f16"
F32_AS_F16 = "--compile-flag=--iree-input-demote-f32-to-f16"


def test_demoted_sums_fail(check):
    results = check(MATVEC, "--target", "cuda:sm_80", "--target", "rocm:gfx1100", *AUDIT_ONLY, F32_AS_F16).results
    assert [result["matrix_instructions"] for result in results] == [[]] * 2
    assert ["sums are kept in f16, not f32" in result["message"] for result in results] == [True] * 2


def test_they_travel_in_a_bundle(gemmcheck, check):
    assert gemmcheck("bundle", MATVEC, "--target=rocm:gfx1100", F32_AS_F16, "--out=b.zip").status == 0
    assert "sums are kept in f16" in check("b.zip", *AUDIT_ONLY).results[0]["message"]


def test_their_reproducer_fails_until_they_are_mended(gemmcheck, shell, tmp_path):
    assert gemmcheck("repro", MATVEC, "--target=rocm:gfx1100", F32_AS_F16, "--out=out").status == 0
    assert shell("out/run.sh").status == 1
    edit(tmp_path / "out/run.sh", "--iree-input-demote-f32-to-f16", "")
    assert shell("out/run.sh").status == 0


@pytest.fixture(params=["cuda:sm_80", "rocm:gfx942", "vulkan:rdna3"])
def audit(request, tmp_path):
    """Compiles functions as one module, and gives the types in which each is found to keep its sums."""
    target, cache = Target.parse(request.param), Cache.open(tmp_path)
    compiler = Compiler.at(locate(None).compiler, cache)
    toolchain = Toolchain(compiler=compiler, spec=BuildSpec(target), cache=cache, timeout=300)

    def run(mlir_by_id):
        output = toolchain.compile("".join(mlir_by_id.values()))
        assert output.product, output.finished.output
        configs = {kernel_name(config): config for config in map(GemmConfig.parse, mlir_by_id)}
        evidence = read_evidence(target.instruction_set, output.dumps, list(configs), read_calls(output.dumps))
        assert not [name for name in configs if evidence[name].matrix]
        return {
            config.id: [each.found for each in violations(Case(config), target, evidence[name], allow_tf32=False)]
            for name, config in configs.items()
        }

    return run


def test_narrow_sums_under_a_wide_epilogue_fail(audit):
    narrowed = {
        "1x1x8_NT_f16_f32_f32_dynK_bias": "f16",
        "1x1x8_NT_bf16_f32_f32_bias": "bf16",
        "1x1x8_NT_f32_f64_f64_dynK_alpha3": "f32",
        "1x1x8_NT_i8_i32_i32_dynK_bias": "i16",
        "1x1x8_NT_i8_i32_i8_dynK_relu": "i16",
    }
    for id, found in audit({id: _with_sums_in(id, narrow) for id, narrow in narrowed.items()}).items():
        assert found == [narrowed[id]] or (narrowed[id], found) == ("bf16", ["16 bits"]), id  # SPIR-V has no bf16.


def _with_sums_in(id, narrow):
    config = GemmConfig.parse(id)
    text, wide = emit_mlir(config), config.accumulator_element_type
    start = text.index("  %zero")
    end = text.index("  %finished_empty")
    sums = text[start:end].replace(f"{wide}>", f"{narrow}>").replace(f": {wide}", f": {narrow}")
    widen = f"arith.{'extf' if 'f' in narrow else 'extsi'} %narrow : tensor<1x1x{narrow}> to tensor<1x1x{wide}>"
    return f"{text[:start]}{sums.replace('%sums', '%narrow')}  %sums = {widen}\n{text[end:]}"


def test_narrow_arithmetic_that_is_right_passes(audit):
    ids = (
        "1x2x8_NT_f16xi8_f32_f16_dynK_scaleBrow",  # Scales multiply in f16,
        "1x3x5_NN_bf16_f32_bf16_dynK_scaleBrow_bias",  # and in bf16, which the result is rounded to as well.
        "1x2x8_NT_i8_i32_i8_dynK",  # The sums may wrap in 8 bits.
        "1x2x8_NT_i8_i32_i8_dynK_relu",
        "1x3x5_NN_f16_f16_f16_dynK",
    )
    assert audit({id: emit_mlir(GemmConfig.parse(id)) for id in ids}) == {id: [] for id in ids}


def ptx(*lines):
    return "cuda:sm_80", ["ld.global.b32 %a, [%p];", "ld.global.b32 %b, [%q];", *(f"{line};" for line in lines)]


def llvm(*lines):
    return "rocm:gfx942", ["%a = load i32, ptr addrspace(1) %p", "%b = load i32, ptr addrspace(1) %q", *lines]


def spirv(*lines):
    return "vulkan:rdna3", ['%a = spirv.Load "StorageBuffer" %p : i32', '%b = spirv.Load "Workgroup" %q : i32', *lines]


def ptx_loop(opcode):
    return ptx(f"{opcode} %sum, %a, %b, %sum")


PAIRS_IN_I16 = ptx("mul.lo.s16 %x, %a, %b", "mad.lo.s16 %y, %a, %b, %x", "cvt.s32.s16 %z, %y", "add.s32 %s, %s, %z")
SPIRV_LOOP = (
    "%r = spirv.mlir.loop -> f32 {",
    "spirv.Branch ^bb1(%zero : f32)",
    "^bb1(%1: f32):",
    "%2 = spirv.GL.Fma %a, %b, %1 : f32",
)
SPIRV_ROUNDING = "%3 = spirv.FConvert %2 : f32 to f16", "%4 = spirv.FConvert %3 : f16 to f32"

SNIPPETS = {
    "packed f16": ("64_NN_f16_f32_f32", ptx_loop("fma.rn.f16x2"), "f16"),
    "bf16 for f16": ("64_NN_f16_f16_f16", ptx_loop("fma.rn.bf16"), "bf16"),
    "wider than asked": ("64_NN_f16_f16_f16", ptx_loop("fma.rn.f32"), None),
    "one product": ("1_NN_f16_f32_f16", ptx_loop("fma.rn.f16"), None),
    "a deep problem in a group": ("1_NN_f16_f32_f16_group2x2x9", ptx_loop("fma.rn.f16"), "f16"),
    "rounded on each turn": (
        "64_NN_f16_f32_f32",
        ptx("fma.rn.f32 %x, %a, %b, %s", "cvt.rn.f16.f32 %h, %x", "cvt.f32.f16 %s, %h"),
        "f16",
    ),
    "masked on each turn": ("64_NN_f32_f32_f32", ptx("fma.rn.f32 %x, %a, %b, %s", "and.b32 %s, %x, -65536"), "bf16"),
    "kept in memory": (
        "64_NN_f16_f32_f32",
        ptx("ld.shared.b16 %s, [%r+2]", "fma.rn.f16 %x, %a, %b, %s", "st.shared.b16 [%r+2], %x"),
        "f16",
    ),
    "an operand on the stack": (
        "64_NN_f16_f32_f32",
        ptx("st.local.b16 [%r], %b", "ld.local.b16 %x, [%t]", "fma.rn.f16 %s, %a, %x, %s"),
        "f16",
    ),
    "a dot into f16": (
        "64_NN_f16_f32_f32",
        llvm("%s = call half @llvm.amdgcn.fdot2.f16.f16(<2 x half> %a, <2 x half> %b, half 0.0)"),
        "f16",
    ),
    "a dot into f32": (
        "64_NN_f16_f32_f32",
        llvm("%s = call float @llvm.amdgcn.fdot2(<2 x half> %a, <2 x half> %b, float %s, i1 false)"),
        None,
    ),
    "through a phi": (
        "64_NN_f16_f32_f32",
        llvm("%s = phi half [ 0.0, %1 ], [ %t, %2 ]", "%x = fmul half %a, %b", "%t = fadd contract half %s, %x"),
        "f16",
    ),
    "a zero point in f16": (
        "64_NN_f16xi8_f32_f32_scaleBrow",
        ptx("add.f16 %w, %a, %b", "fma.rn.f16 %x, %w, %b, %a", "cvt.f32.f16 %y, %x", "fma.rn.f32 %s, %y, %a, %s"),
        None,
    ),
    "addresses in 16 bits": ("64_NN_i8_i32_i32", ptx("ld.param.b16 %n, [n]", "mad.lo.s16 %i, %n, %n, %i"), None),
    "products in 16 bits": (
        "64_NN_i8_i32_i32",
        ptx("mul.lo.s16 %x, %a, %b", "cvt.s32.s16 %y, %x", "add.s32 %s, %s, %y"),
        None,
    ),
    "pairs of i8 products in i16": ("64_NN_i8_i32_i32", PAIRS_IN_I16, "i16"),
    "pairs of i4 products in i16": ("4096_NN_i4_i32_i32", PAIRS_IN_I16, None),
    "i4 sums that fit i16": ("511_NN_i4_i32_i32", ptx_loop("mad.lo.s16"), None),
    "i4 sums that do not": ("512_NN_i4_i32_i32", ptx_loop("mad.lo.s16"), "i16"),
    "a result that wraps": ("64_NN_i8_i32_i16", ptx_loop("mad.lo.s16"), None),
    "a sign that ReLU needs": ("64_NN_i8_i32_i16_relu", ptx_loop("mad.lo.s16"), "i16"),
    "bits that alpha shifts out": ("64_NN_i8_i32_i32_alpha65536", ptx_loop("mad.lo.s16"), None),
    "a bit that it does not": ("64_NN_i8_i32_i32_alpha32768", ptx_loop("mad.lo.s16"), "i16"),
    "integers that fit f32": ("1024_NN_i8_i32_i32", ptx_loop("fma.rn.f32"), None),
    "integers that do not": ("1025_NN_i8_i32_i32", ptx_loop("fma.rn.f32"), "f32"),
    "results packed after ReLU": (
        "64_NN_i8_i32_i8_relu",
        ptx("mad.lo.s32 %s, %a, %b, %s", "max.s32 %r, %s, 0", "cvt.u16.u32 %h, %r", "mad.lo.s16 %w, %h, 256, %h"),
        None,
    ),
    "rounded inside a loop": (
        "64_NN_f16_f32_f32",
        spirv(*SPIRV_LOOP, *SPIRV_ROUNDING, "spirv.Branch ^bb1(%4 : f32)", "}"),
        "f16",
    ),
    "another loop with the same names": (
        "64_NN_f16_f32_f16",
        spirv(
            *SPIRV_LOOP,
            "spirv.Branch ^bb1(%2 : f32)",
            "spirv.mlir.merge %2 : f32",
            "}",
            "spirv.mlir.loop {",
            "%2 = spirv.FNegate %r : f32",
            *SPIRV_ROUNDING,
            "spirv.Branch ^bb1(%4 : f32)",
            "}",
        ),
        None,
    ),
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_code_that_the_compiler_does_not_emit_on_demand(name):
    case, (target, lines), narrow_type = SNIPPETS[name]
    target, code = Target.parse(target), "".join(f"  {line}\n" for line in lines)
    evidence = Evidence((read_dispatch(target.instruction_set, "matmul", "", code),))
    found = violations(Case(GemmConfig.parse(f"4x4x{case}")), target, evidence, allow_tf32=False)
    assert [each.found for each in found if each.rule is AuditRule.NARROW_ADDS] == (
        [narrow_type] if narrow_type else []
    )
