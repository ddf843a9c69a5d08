"""Each thing that a GPU would hide, in a kernel of a few lines, beside the kernel that is nearest to it and right."""

import numpy as np
import pytest

from runner.emulator.errors import NeverEnds, OverBudget, Refused, Unsupported
from tests.kernels import call, function_of, launch

AMD_BARRIER = "call void @llvm.amdgcn.s.barrier()"
BARRIERS = {
    "gfx942": AMD_BARRIER,
    "gfx1201": "call void @llvm.amdgcn.s.barrier.signal(i32 -1)\ncall void @llvm.amdgcn.s.barrier.wait(i16 -1)",
    "sm_80": "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
}
STORE_T = "store i32 %t, ptr addrspace(1) %mine, align 4"

EXCHANGE = """
    %own = getelementptr i32, ptr addrspace(3) @lds, i32 %t
    store i32 %t, ptr addrspace(3) %own, align 4
    {first}
    %partner = xor i32 %t, {distance}
    %theirs = getelementptr i32, ptr addrspace(3) @lds, i32 %partner
    %value = load i32, ptr addrspace(3) %theirs, align 4
    {second}
    store i32 -1, ptr addrspace(3) %own, align 4
    store i32 %value, ptr addrspace(1) %mine, align 4
"""


@pytest.mark.parametrize("architecture", BARRIERS)
def test_waves_that_share_memory_need_both_barriers(architecture):
    def exchange(first, second):
        return launch(EXCHANGE.format(first=first, second=second, distance=64), architecture, threads=128)

    barrier = BARRIERS[architecture]
    assert exchange(barrier, barrier).hazards == {}
    early_read, early_write = exchange("", barrier), exchange(barrier, "")
    assert list(early_read.out) == list(early_write.out) == [t ^ 64 for t in range(128)]  # The values do not show it.
    assert (
        "thread 0 of workgroup 0 reads byte 256 of @lds, which thread 64 of workgroup 0 writes at `store i32 %t,"
        in early_read.hazards["shared-race"]
    )
    assert "`%value = load i32, ptr addrspace(3) %theirs, align 4` in kernel" in early_read.hazards["shared-race"]
    assert "writes byte 0 of @lds, which thread 64 of workgroup 0 reads" in early_write.hazards["shared-race"]


@pytest.mark.parametrize("early", ["store i32 %t, ptr addrspace(3) %own", "%value = load"])
def test_an_access_between_the_halves_of_a_barrier_is_on_neither_side(early):
    signal, wait = BARRIERS["gfx1201"].splitlines()
    lines = EXCHANGE.format(first=f"{signal}\n{wait}", second=f"{signal}\n{wait}", distance=64).splitlines()
    (place,) = (number for number, line in enumerate(lines) if early in line)
    lines[place : place + 2] = lines[place + 1], lines[place]
    assert list(launch("\n".join(lines), "gfx1201", threads=128).hazards) == ["shared-race"]


@pytest.mark.parametrize(
    ("architecture", "fence", "is_race"),
    [
        ("gfx1100", "", True),
        ("gfx1100", 'fence syncscope("workgroup") release, !mmra !0', True),
        ("gfx1100", 'fence syncscope("workgroup") release', False),
        ("gfx942", "", False),
    ],
)
def test_a_barrier_on_rdna_orders_global_memory_only_with_a_fence_for_it(architecture, fence, is_race):
    body = f"""
        {STORE_T}
        {fence}
        {AMD_BARRIER}
        %partner = xor i32 %t, 64
        %theirs = getelementptr i32, ptr addrspace(1) %out, i32 %partner
        store i32 %t, ptr addrspace(1) %theirs, align 4
    """
    assert list(launch(body, architecture, threads=128).hazards) == ["global-race"] * is_race


@pytest.mark.parametrize(("barrier", "hazards"), [("", ["global-race"]), (AMD_BARRIER, [])])
def test_any_barrier_orders_a_read_of_global_memory_before_a_write(barrier, hazards):
    body = f"""
        %partner = xor i32 %t, 64
        %theirs = getelementptr i32, ptr addrspace(1) %out, i32 %partner
        %unused = load i32, ptr addrspace(1) %theirs, align 4
        {barrier}
        {STORE_T}
    """
    assert list(launch(body, "gfx1100", threads=128).hazards) == hazards


def test_the_first_write_changes_a_byte_whatever_it_writes():
    body = EXCHANGE.format(first="", second=AMD_BARRIER, distance=64).replace("store i32 %t,", "store i32 -1,")
    assert list(launch(body, threads=128).hazards) == ["shared-race"]


def test_a_wave_is_as_wide_as_its_architecture_says():
    body = EXCHANGE.format(first="", second="", distance=32)
    assert launch(body, "gfx942", threads=128).hazards == {}
    assert list(launch(body, "sm_80", threads=128).hazards) == ["shared-race"]


def test_a_race_on_one_byte_of_a_word():
    body = f"""
        %own = getelementptr i8, ptr addrspace(3) @lds, i32 %t
        store i8 1, ptr addrspace(3) %own, align 1
        %word = load i32, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @lds, i32 {{}}), align 1
        {STORE_T}
    """
    assert launch(body.format(128), threads=128).hazards == {}
    assert list(launch(body.format(127), threads=128).hazards) == ["shared-race"]


def test_workgroups_may_write_the_same_bits_but_not_others():
    assert launch(STORE_T, groups=3).hazards == {}
    assert "write different values to byte 0" in launch(STORE_T.replace("%t", "%g"), groups=3).hazards["global-race"]


@pytest.mark.parametrize("groups", [2, 600])  # So many do not run at once.
def test_no_barrier_orders_two_workgroups(groups):
    body = f"""
        %is_first = icmp eq i32 %g, 0
        br i1 %is_first, label %write, label %wait
        write:
        {STORE_T}
        br label %wait
        wait:
        {AMD_BARRIER}
        %is_last = icmp eq i32 %g, {groups - 1}
        br i1 %is_last, label %read, label %end
        read:
        %value = load i32, ptr addrspace(1) %mine, align 4
        br label %end
        end:
    """
    message = launch(body, groups=groups).hazards["global-race"]
    assert f"workgroup {groups - 1} reads byte 0 of binding 1, which thread 0 of workgroup 0 writes" in message


@pytest.mark.parametrize(("shift", "byte"), [(193, 1024), (-1, -4)])
def test_a_read_outside_its_binding(shift, byte):
    body = f"""
        %index = add i32 %t, {{}}
        %source = getelementptr i32, ptr addrspace(1) %in, i32 %index
        %unused = load i32, ptr addrspace(1) %source, align 4
        {STORE_T}
    """
    assert launch(body.format(192)).hazards == {}
    assert f"reads 4 bytes at byte {byte} of binding 0" in launch(body.format(shift)).hazards["read-out-of-bounds"]


def test_a_write_outside_its_object():
    assert (
        "thread 63 of workgroup 0 writes 4 bytes at byte 252"
        in launch(STORE_T, out_bytes=252).hazards["write-out-of-bounds"]
    )
    to_shared = EXCHANGE.format(first="", second="", distance=0)
    assert launch(to_shared, groups=2, shared_words=64).hazards == {}
    assert (
        "byte 252 of @lds, which has 252" in launch(to_shared, groups=2, shared_words=63).hazards["write-out-of-bounds"]
    )


def test_lanes_that_are_masked_off_touch_nothing():
    body = f"""
        %last = getelementptr i32, ptr addrspace(1) %in, i32 255
        %pair = call <2 x i32> @llvm.masked.load.v2i32.p1(ptr addrspace(1) align 4 %last, <2 x i1> {{}}, <2 x i32> splat (i32 7))
        %sum = call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> %pair)
        {STORE_T.replace("%t", "%sum")}
    """  # noqa: E501
    masked = launch(body.format("<i1 true, i1 false>"))
    assert (set(masked.out), masked.hazards) == ({355 + 7}, {})
    assert list(launch(body.format("splat (i1 true)")).hazards) == ["read-out-of-bounds"]


def test_an_amd_buffer_reads_zero_past_its_range_but_its_range_may_be_too_long():
    body = f"""
        %buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %in, i16 0, i64 {{}}, i32 159744)
        %index = add i32 %t, 254
        %source = getelementptr i32, ptr addrspace(7) %buffer, i32 %index
        %value = load i32, ptr addrspace(7) %source, align 4
        {STORE_T.replace("%t", "%value")}
    """  # noqa: E501
    exact = launch(body.format(1024))
    assert (list(exact.out), exact.hazards) == ([354, 355] + [0] * 62, {})
    assert list(launch(body.format(1022)).out[:2]) == [354, 0]
    assert "thread 2 of workgroup 0 reads" in launch(body.format(1028)).hazards["read-out-of-bounds"]


def test_a_write_to_a_binding_that_is_declared_read_only():
    assert list(launch(f"store i32 0, ptr addrspace(1) %in, align 4\n{STORE_T}").hazards) == ["write-to-read-only"]


def test_nvidia_needs_the_alignment_that_an_access_claims():
    body = f"""
        %source = getelementptr i8, ptr addrspace(1) %in, i32 8
        %unused = load <4 x i32>, ptr addrspace(1) %source, align {{}}
        {STORE_T}
    """
    assert launch(body.format(8), "sm_80").hazards == launch(body.format(16), "gfx942").hazards == {}
    message = launch(body.format(16), "sm_80").hazards["misaligned"]
    assert "reads 16 bytes at byte 8 of binding 0 (argument 0), which is not aligned to 16" in message


def test_amd_needs_it_only_of_a_load_that_may_be_scalar():
    body = f"""
        %offset = add i32 {{}}, 2
        %source = getelementptr i8, ptr addrspace(1) %in, i32 %offset
        %unused = load i32, ptr addrspace(1) %source, align 4
        {STORE_T}
    """
    assert launch(body.format("%t")).hazards == {}
    assert list(launch(body.format("%g")).hazards) == ["misaligned"]


def test_a_copy_claims_an_alignment_for_each_side():
    body = """
        %source = getelementptr i8, ptr addrspace(1) %in, i32 1
        call void @llvm.memcpy.p1.p1.i64(ptr addrspace(1) align 4 %mine, ptr addrspace(1) {} %source, i64 4, i1 false)
    """
    assert launch(body.format(""), "sm_80").hazards == {}
    assert list(launch(body.format("align 4"), "sm_80").hazards) == ["misaligned"]


@pytest.mark.parametrize(
    ("use", "reaches_result"),
    [
        ("select i1 %is_known, i32 %read, i32 0", False),
        ("and i32 %read, 0", False),
        ("add i32 %read, 0", True),
        ("call i32 @llvm.umin.i32(i32 %read, i32 7)", True),  # Right with what fresh memory holds, and not with zeros.
    ],
)
def test_uninitialised_memory_counts_only_if_it_reaches_the_result(use, reaches_result):
    body = f"""
        %own = getelementptr i32, ptr addrspace(3) @lds, i32 %t
        %ignored = load i32, ptr addrspace(3) %own, align 4
        %is_known = icmp ult i32 %t, 60
        br i1 %is_known, label %write, label %read_back
        write:
        store i32 7, ptr addrspace(3) %own, align 4
        br label %read_back
        read_back:
        %read = load i32, ptr addrspace(3) %own, align 4
        %value = {use}
        store i32 %value, ptr addrspace(1) %mine, align 4
    """
    hazards = launch(body).hazards
    assert list(hazards) == ["uninitialised"] * reaches_result
    if reaches_result:
        assert "thread 60 of workgroup 0 reads byte 24" in hazards["uninitialised"]
        assert "`%read = load" in hazards["uninitialised"]


def test_a_result_that_is_not_all_written():
    assert "nothing writes byte 256 of result 0, nor 3 more" in launch(STORE_T, out_bytes=260).hazards["uninitialised"]


@pytest.mark.parametrize(
    ("lines", "holds", "fails"),
    [
        ("%is_so = icmp ult i32 %t, {}\ncall void @llvm.assume(i1 %is_so)", 64, 63),
        ("%id = call range(i32 0, {}) i32 @llvm.amdgcn.workitem.id.x()", 64, 63),
        ("%is_so = icmp ult i32 %t, {}\nbr i1 %is_so, label %on, label %never\nnever:\nunreachable\non:", 64, 63),
    ],
)
def test_assumptions(lines, holds, fails):
    assert launch(f"{lines.format(holds)}\n{STORE_T}").hazards == {}
    assert "thread 63 of workgroup 0" in launch(f"{lines.format(fails)}\n{STORE_T}").hazards["broken-assumption"]


def only_where(condition, line):
    return f"%goes = {condition}\nbr i1 %goes, label %some, label %all\nsome:\n{line}\nbr label %all\nall:\n{STORE_T}"


@pytest.mark.parametrize("architecture", BARRIERS)
def test_a_barrier_is_for_all_of_a_workgroup_or_none(architecture):
    def hazards(condition):
        return launch(only_where(condition, BARRIERS[architecture]), architecture, threads=128, groups=2).hazards

    assert hazards("icmp eq i32 %g, 1") == {}
    message = hazards("icmp ult i32 %t, 64")["divergent-barrier"]
    assert "thread 0 of workgroup 0 gets there without thread 64 of workgroup 0" in message


def test_waves_that_take_turns_get_no_verdict():
    """As in a ping-pong schedule. Each wave passes two barriers, which is right on AMD's GPUs."""
    barrier = BARRIERS["gfx942"]
    first_wave = (
        f"%early = icmp ult i32 %t, 64\nbr i1 %early, label %ahead, label %on\nahead:\n{barrier}\nbr label %on\non:"
    )
    function = function_of(f"{first_wave}\n{barrier}\n{only_where('icmp uge i32 %t, 64', barrier)}", threads=128)
    with pytest.raises(Unsupported, match="different barriers"):
        call(function, np.zeros(4, np.int32))
    assert not function.hazards


def test_a_matrix_instruction_is_for_all_of_a_wave_or_none():
    mfma = (
        "%d = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32"
        "(float 1.0, float 1.0, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)"
    )
    assert launch(only_where("icmp ult i32 %t, 64", mfma), threads=128).hazards == {}
    assert "without thread 96" in launch(only_where("icmp ult i32 %t, 96", mfma), threads=128).hazards["divergent-wave"]


def test_both_halves_of_an_rdna3_wave_must_hold_the_operands():
    body = f"""
        %row = and i32 %t, {{}}
        %source = getelementptr <16 x half>, ptr addrspace(1) %in, i32 %row
        %a = load <16 x half>, ptr addrspace(1) %source, align 2
        %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16(<16 x half> %a, <16 x half> zeroinitializer, <8 x float> zeroinitializer)
        {STORE_T}
    """  # noqa: E501
    assert launch(body.format(15), "gfx1100", threads=32).hazards == {}
    assert "the same part of A" in launch(body.format(31), "gfx1100", threads=32).hazards["broken-assumption"]


@pytest.mark.parametrize(
    ("architecture", "keywords", "why"),
    [
        ("sm_80", {"groups": 0}, "its grid has 0x1x1 workgroups; the driver refuses it with CUDA_ERROR_INVALID_VALUE"),
        ("sm_80", {"threads": 1025}, "its workgroups have 1025x1x1 threads"),
        ("gfx942", {"groups": 2**26}, "its grid has 67108864x1x1 workgroups"),
        ("gfx942", {"shared_words": 2**14 + 1}, "it needs 65540 bytes of shared memory, and gfx942 has 65536"),
    ],
)
def test_illegal_launches(architecture, keywords, why):
    with pytest.raises(Refused, match=f"illegal launch: {why}"):
        launch(EXCHANGE.format(first="", second="", distance=0), architecture, **keywords)


def test_a_hazard_that_depends_on_the_data_is_found_in_a_later_call():
    function = function_of(f"""
        %index = load i32, ptr addrspace(1) %in, align 4
        %source = getelementptr i32, ptr addrspace(1) %in, i32 %index
        %value = load i32, ptr addrspace(1) %source, align 4
        {STORE_T.replace("%t", "%value")}
    """)
    assert (call(function, np.int32([1, 5, 6]))[0], call(function, np.int32([2, 5, 6]))[0]) == (5, 6)
    assert function.hazards == []
    call(function, np.int32([3, 5, 6]))
    assert [hazard.rule for hazard in function.hazards] == ["read-out-of-bounds"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("%x = atomicrmw fadd ptr addrspace(1) %out, float 1.0 monotonic, align 4", "the instruction atomicrmw"),
        ("%x = call i32 @llvm.amdgcn.new.trick(i32 %t)", "llvm.amdgcn.new.trick"),
        ("%x = call float @__ocml_exp_f32(float 1.0)", "the function __ocml_exp_f32"),
        ('call void asm sideeffect "s_nop 0", ""()', "inline assembly"),
        ("%x = load volatile i32, ptr addrspace(1) %in, align 4", "volatile loads"),
        ("%x = icmp eq ptr addrspace(1) %in, %out", "comparisons of pointers"),
        ("%x = fadd fp128 0xL0, 0xL0", "the syntax of"),
    ],
)
def test_what_is_not_known_is_not_guessed(line, named):
    with pytest.raises(Unsupported, match=f"the emulator does not know {named}"):
        launch(f"{line}\n{STORE_T}")


COUNTING = f"""
    br label %loop
    loop:
    %round = phi i32 [ 0, %entry ], [ %next, %loop ]
    %next = add i32 %round, {{step}}
    %is_done = icmp eq i32 %next, 1000
    br i1 %is_done, label %done, label %loop
    done:
    {STORE_T}
"""


def test_an_endless_loop_ends_at_the_timeout():
    assert launch(COUNTING.format(step=1)).hazards == {}
    with pytest.raises(NeverEnds):
        launch(COUNTING.format(step=0), seconds=2)


def test_a_long_loop_that_ends_is_not_called_endless():
    with pytest.raises(OverBudget):
        launch(COUNTING.format(step=1).replace("1000", "5000000"), seconds=1)


def test_too_much_work_is_refused_as_soon_as_it_is_foreseen():
    with pytest.raises(OverBudget, match="budget of work"):
        launch(COUNTING.format(step=1), groups=2**25)
