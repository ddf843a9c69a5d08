"""The real compiler's kernels, each damaged in every place of one kind. A mutant is caught, or shown to be harmless."""

import re

import pytest

from generators import GemmConfig
from runner.engine.emulation import EmulatedKernel, Emulator
from runner.oracle.contract import Contract
from runner.oracle.examination import examine
from tests.kernels import compiled, with_kernel_text

ALIGNED, RAGGED, DYNAMIC = "64x64x256_NN_f16_f32_f16", "33x20x50_NN_f16_f32_f16", "3x5x33_NN_f32_f32_f32_dynMNK"
TARGETS = "rocm:gfx90a", "rocm:gfx942", "rocm:gfx1100", "rocm:gfx1201", "cuda:sm_80"


class Subject:
    def __init__(self, id, target):
        self.config, self.module, self.architecture = GemmConfig.parse(id), compiled(id, target), target[5:]
        (self.text,) = self.module.code.kernels
        assert not self.findings(self.text)

    def findings(self, text):
        kernel = EmulatedKernel(Emulator(self.architecture, 60), with_kernel_text(self.module, text), self.config)
        found = examine(self.config, Contract.of(self.config), kernel, 1)
        assert found.error is None
        return {str(hazard.rule) for hazard in kernel.hazards} | ({"values"} if found.failed else set())

    def places(self, pattern):
        places = list(re.finditer(pattern, self.text, re.MULTILINE))
        assert places
        return places

    def mutant(self, place, replacement):
        return self.text[: place.start()] + place.expand(replacement) + self.text[place.end() :]


BARRIER = r"^  .*call void @llvm\.(?:amdgcn\.s\.barrier|nvvm\.barrier)(?:.*signal.*\n)?.*\n"
SHARED_ACCESS = r"(load|store) .*addrspace\(3\)"


@pytest.mark.parametrize(("id", "target"), [(ALIGNED, "rocm:gfx942"), *((RAGGED, target) for target in TARGETS)])
def test_a_dropped_barrier_is_a_race_unless_it_parts_nothing(id, target):
    subject = Subject(id, target)
    assert " phi " not in subject.text  # With no loop, what comes before in the text comes before in time.
    stretches = re.split(BARRIER, subject.text, flags=re.MULTILINE)
    caught = 0
    for place, before, after in zip(subject.places(BARRIER), stretches, stretches[1:], strict=False):
        accesses = [set(re.findall(SHARED_ACCESS, stretch)) for stretch in (before, after)]
        is_needed = all(accesses) and "store" in set.union(*accesses)
        assert subject.findings(subject.mutant(place, "")) == ({"shared-race"} if is_needed else set())
        caught += is_needed
    assert caught


@pytest.mark.parametrize("target", ["rocm:gfx942", "cuda:sm_80"])
def test_every_barrier_in_a_loop_over_k_is_missed(target):
    subject = Subject("32x32x2048_NN_f16_f32_f16", target)
    (loop,) = subject.places(r"^(\w+):.*\n(?:  .*\n)*  br i1 .*label %\1\b.*")
    inside = [place for place in subject.places(BARRIER) if loop.start() < place.start() < loop.end()]
    assert [subject.findings(subject.mutant(place, "")) for place in inside] == [{"shared-race"}] * 2


THREAD_ID = r"^  (%\w+) = (.*call .*(?:workitem\.id|sreg\.tid)\.x\(\))"


@pytest.mark.parametrize("target", [*TARGETS, "rocm:gfx950"])
@pytest.mark.parametrize("partner", [1, 4, 16])
def test_two_lanes_that_change_places_give_wrong_values(target, partner):
    subject = Subject(RAGGED, target)
    swap = rf"""  %lane = \2
  %rest = and i32 %lane, {~partner}
  %swaps = icmp eq i32 %rest, 0
  %flip = select i1 %swaps, i32 {partner}, i32 0
  \1 = xor i32 %lane, %flip"""
    (place,) = subject.places(THREAD_ID)
    assert subject.findings(subject.mutant(place, swap)) & {"values", "broken-assumption"}


@pytest.mark.parametrize("target", TARGETS)
def test_registers_of_a_matrix_instruction_that_change_places_give_wrong_values(target):
    subject = Subject(RAGGED, target)
    place = subject.places(r"((?:mfma|mma)\S*\()(<\d+ x half> %\w+), (<\d+ x half> %\w+)")[0]
    assert subject.findings(subject.mutant(place, r"\1\3, \2")) == {"values"}


BOUND = r"^  (%[\w.]+) = (icmp (?:samesign )?[us][lg])t ((?:<(\d+) x )?i\d+>? .*)$"
RANGE_OF_RESULT = r"(buffer\.rsrc.* %2, i16 0, i\d+ )\d+"

# The loosened bounds that change what a kernel does, and still do no harm.
HARMLESS = {
    r"ult i32 %\d+, 200$": "Threads also load row 50 of B, which is past the buffer's range and so reads as zero.",
    r"%3\d = icmp samesign ugt <8 x i64>": "Column 20 of B's tile is filled, and feeds only results that are not kept.",
    r"ugt i64 %\d+, %\d+\n  br i1 %\d+, label %\d+, label %\._crit_edge\.loopexit": "One more round, all masked off.",
}


def is_never_reached(subject, place):
    """Whether the loosened comparison gives what the strict one does, in every lane and every time."""
    type = f"<{place[4]} x i1>" if place[4] else "i1"
    assumption = rf"""\g<0>
  %loose = \2e \3
  %same = icmp eq {type} \1, %loose
  %all = call i1 @llvm.vector.reduce.and.v1i1({type} %same)
  call void @llvm.assume(i1 %all)"""
    return not subject.findings(subject.mutant(place, assumption))


def is_stopped_by_the_buffers_range(subject, mutant):
    """Whether what it adds is stores past the result, which an AMD GPU drops."""
    unbounded, count = re.subn(RANGE_OF_RESULT, r"\g<1>2147483647", mutant)
    return count == 1 and subject.findings(unbounded) == {"write-out-of-bounds"}


@pytest.mark.parametrize("target", ["rocm:gfx942", "cuda:sm_80"])
@pytest.mark.parametrize("id", [RAGGED, DYNAMIC])
def test_a_loosened_bound_is_caught_or_harmless(id, target):
    subject = Subject(id, target)
    mutants = {place: subject.mutant(place, r"  \1 = \2e \3") for place in subject.places(BOUND)}
    survivors = [place for place, mutant in mutants.items() if not subject.findings(mutant)]
    explained = {
        subject.text.rfind("\n", 0, each.start()) + 1
        for why in HARMLESS
        for each in re.finditer(why, subject.text, re.MULTILINE)
    }
    unexplained = [
        place[0]
        for place in survivors
        if place.start() not in explained
        and not is_never_reached(subject, place)
        and not is_stopped_by_the_buffers_range(subject, mutants[place])
    ]
    assert unexplained == []
    assert len(mutants) - len(survivors) >= 2
