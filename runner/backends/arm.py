"""64-bit Arm, a kind of the back end `cpu`: the widths of its vectors, and how to read its assembly."""

import re
from collections.abc import Iterable

from runner.backends.instruction_set import InstructionSet, Listing, MatrixInstruction

MACHINE = "aarch64"

# Features of our own, named as qemu's options are. Each is SVE on a CPU whose vectors have that many bits.
SVE_WIDTHS = {f"sve{bits}": bits for bits in (128, 256, 512, 1024, 2048)}
BITS_PER_VSCALE = 128


def sve_width(features: Iterable[str]) -> int | None:
    return next((SVE_WIDTHS[feature] for feature in features if feature in SVE_WIDTHS), None)


def _read_matrix(line: str) -> MatrixInstruction:
    """Only SME's outer products come in several types, which the suffixes of their registers give."""
    name = line.split()[0]
    if name == "fmopa":
        accumulator, *_, operand = (_FLOATS[suffix] for suffix in re.findall(r"\.([bhsd])\b", line))
        return MatrixInstruction(text=name, operand=operand, accumulator=accumulator)
    if name.startswith(("bf", "f")):
        return MatrixInstruction(text=name, operand="bf16" if name.startswith("bf") else "f16", accumulator="f32")
    return MatrixInstruction(text=name, operand="i8", accumulator="i32")


_FLOATS = {"b": "f8", "h": "f16", "s": "f32", "d": "f64"}
_LISTING = Listing(suffix=".s", function=r'\n"?([\w$]+_dispatch_\w+)"?:(.*?)\n\.Lfunc_end')

AARCH64 = InstructionSet(
    dump_flag="--iree-hal-dump-executable-intermediates-to",
    code=_LISTING,
    hashed_code=_LISTING,
    labels=r"\.loc\b.*|\.file\b.*|\.L\w+",
    matrix=r"\b((s|u|us|su|bf)(dot|mmla|mopa)|fmlal[2bt]?|fmopa)\b.*",
    multiplies_f64=r"\bfn?m(ul|la|ad|add|opa)\s+(d[0-9]|(v|z|za)[0-9]+\.2?d)",
    narrows_f64=r"\bfcvtx?n?2?\s+([sh][0-9]+|[vz][0-9]+\.[0-9]*[sh]),.*(\bd[0-9]|\.2?d)",
    narrows_f32=r"\b(bfcvt|fcvtn?2?\s+(h[0-9]|[vz][0-9]+\.[0-9]*h))",
    computes_in_f16=r"\bf(n?m(ul|la|ls|ad|add|sub)|add[apv]?|sub|max|min|maxnm|minnm)\s+(h[0-9]|[vz][0-9]+\.[0-9]*h)",
    # Its cases are executed, which shows narrow sums.
    read_steps=lambda _: (),
    read_matrix=_read_matrix,
)
