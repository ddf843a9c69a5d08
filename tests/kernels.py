"""Runs kernels in the emulator: a few lines of LLVM IR, or what the real compiler makes of a case."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from generators import GemmConfig
from generators.suite.case import Case
from runner.backends.targets import Target
from runner.compiler.toolchain import BuildSpec
from runner.emulator.architectures import architecture_named
from runner.emulator.dispatch import Dispatch, run_dispatch
from runner.emulator.host.buffers import Buffer, BufferView
from runner.emulator.host.exports import Export
from runner.emulator.kernel import Kernel
from runner.emulator.llvm.module import Module
from runner.emulator.memory.storage import Storage
from runner.emulator.program import Function, Program, Tensor
from runner.engine.machine import Machine
from runner.engine.settings import Settings

# What a kernel's lines can use: %t and %g number the thread and the workgroup, and %mine is the thread's word of %out.
_TEMPLATE = """
@lds = private addrspace(3) global [{shared_words} x i32] undef, align 16
define {convention}_kernel void @kernel(ptr addrspace(1) readonly %in, ptr addrspace(1) %out) {{
entry:
  %t = call i32 @llvm.{thread}.x()
  %g = call i32 @llvm.{workgroup}.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
{body}
  ret void
}}
!0 = !{{!"amdgpu-synchronize-as", !"local"}}
"""
_AMD = {"convention": "amdgpu", "thread": "amdgcn.workitem.id", "workgroup": "amdgcn.workgroup.id"}
_NVIDIA = {"convention": "ptx", "thread": "nvvm.read.ptx.sreg.tid", "workgroup": "nvvm.read.ptx.sreg.ctaid"}


class Launched(NamedTuple):
    out: np.ndarray
    hazards: dict  # The message of each, by its rule.


def function_of(body, architecture="gfx942", *, threads=64, groups=1, out_bytes=None, shared_words=256, seconds=60):
    """The kernel as a function of one tensor. Its result starts unwritten, and has a word for each thread."""
    lines = [line.strip() if line.endswith(":") else f"  {line.strip()}" for line in body.splitlines()]
    names = _NVIDIA if architecture.startswith("sm_") else _AMD
    text = _TEMPLATE.format(body="\n".join(lines), shared_words=shared_words, **names)
    size = 4 * threads if out_bytes is None else out_bytes

    def host(arguments, execution):
        kernel = Kernel(Module(text).function("kernel"), architecture_named(architecture))
        out = Buffer(Storage.fresh(execution.tape, size), start=0, size=size)
        export = Export("kernel", (threads, 1, 1), shared_bytes=0)
        dispatch = Dispatch(export=export, grid=(groups, 1, 1), constants=[], bindings=[arguments[0].buffer, out])
        run_dispatch(execution, kernel, dispatch)
        return [BufferView(out, (size,), "i8")]

    return Function(Program(host="", kernels=[], architecture=architecture, seconds=seconds), host)


def call(function, data, dtype=np.int32):
    data = np.ascontiguousarray(data).ravel()
    return function.call([Tensor(data.view(np.uint8), data.shape, "i8")]).results[0].data.view(dtype)


def launch(body, architecture="gfx942", *, data=None, dtype=np.int32, **keywords):
    """By default, %in holds the numbers from 100 to 355."""
    function = function_of(body, architecture, **keywords)
    out = call(function, np.arange(100, 356, dtype=np.int32) if data is None else data, dtype)
    return Launched(out, {str(hazard.rule): hazard.message for hazard in function.hazards})


@cache
def compiled(id, target):
    case = Case(GemmConfig.parse(id))
    builder = Machine(Settings(), print).builder(BuildSpec(Target.parse(target)))
    return builder.build_exactly([case])[case].module


def with_kernel_text(module, text):
    return replace(module, code=replace(module.code, kernels=(text,)))
