"""LLVM IR, where an instruction is `%result = opcode type operands`, or a call of an intrinsic."""

import re
from collections.abc import Iterator

from runner.backends.arithmetic.step import BUFFERS, Kind, Step, memory_at, multiply_add

_INSTRUCTION = re.compile(r"^  (?:(%\S+) = )?(?:tail )?(\w+) (.*)", re.MULTILINE)
_VALUE = re.compile(r"%[\w.$-]+")
_TYPE = re.compile(r"\b(half|bfloat|float|double|i\d+)\b")
_ADDRESS = re.compile(r"\bptr [^%@]*([%@][\w.$-]+)")
_INTRINSIC = re.compile(r"@(llvm\.[\w.]+)\((.*)\)")
_BETWEEN_ARGUMENTS = re.compile(r", (?![^<]*>)")  # Not the commas of a constant vector.
_UPPER_HALF = "-65536"  # A mask that leaves the bf16 in an f32.

_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_ARITHMETIC = {"fmul": Kind.MULTIPLY, "mul": Kind.MULTIPLY, "fadd": Kind.ADD, "add": Kind.ADD}


def read_steps(code: str) -> Iterator[Step]:
    for result, opcode, rest in _INSTRUCTION.findall(code):
        intrinsic = _INTRINSIC.search(rest) if opcode == "call" else None
        name = intrinsic[1] if intrinsic else opcode
        operands = _VALUE.findall(rest)
        if "load" in name or "gather" in name:
            yield Step(Kind.COPY, [result], [_memory(rest), BUFFERS])
        elif "store" in name:
            yield Step(Kind.COPY, [_memory(rest)], operands)
        elif intrinsic:
            yield from _call(result, name, arguments=intrinsic[2], type=_type(_spelled_type(rest)))
        elif opcode in _ARITHMETIC:
            spelled = _spelled_type(rest)
            yield Step(_ARITHMETIC[opcode], [result], operands, _type(spelled), f"{opcode} {spelled}")
        elif opcode in ("fptrunc", "trunc"):
            spelled = _spelled_type(rest.partition(" to ")[2])
            yield Step(Kind.CONVERT, [result], operands, _type(spelled), f"{opcode} to {spelled}")
        elif opcode == "and" and _UPPER_HALF in rest:
            yield Step(Kind.CONVERT, [result], operands, "bf16", f"{opcode} {_UPPER_HALF}")
        elif opcode == "phi":  # Each value comes with the label of a block.
            yield Step(Kind.COPY, [result], re.findall(r"\[ (%[^,]+),", rest))
        elif result:
            yield Step(Kind.COPY, [result], operands)


def _call(result: str, name: str, *, arguments: str, type: str) -> Iterator[Step]:
    operands = _VALUE.findall(arguments)
    is_dot = re.match(r"llvm\.amdgcn\.[a-z]+dot\d", name) is not None
    if is_dot or name.startswith(("llvm.fma.", "llvm.fmuladd.")):
        *factors, addend = _BETWEEN_ARGUMENTS.split(arguments)[:3]
        if is_dot and ".bf16.bf16" in name:  # Older releases of LLVM give it an integer type.
            type = "bf16"
        yield from multiply_add(
            result, _VALUE.findall(" ".join(factors)), _VALUE.findall(addend), type=type, text=name, is_dot=is_dot
        )
    elif re.search(r"\.reduce\.f?add\.", name):
        yield Step(Kind.ADD, [result], operands * 2, type, name)
    else:
        yield Step(Kind.CLAMP if re.match(r"llvm\.[su]?(min|max)", name) else Kind.COPY, [result], operands)


def _memory(text: str) -> str:
    address = _ADDRESS.search(text)
    return memory_at(address[1] if address else text)


def _spelled_type(text: str) -> str:
    match = _TYPE.search(text)
    return match[1] if match else ""


def _type(spelled: str) -> str:
    return _FLOATS.get(spelled, spelled)
