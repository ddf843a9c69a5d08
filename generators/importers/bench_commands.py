"""hipblaslt-bench and rocblas-bench command lines, as the libraries log them or people type them."""

import functools
import re

from generators.importers.reading import Reading, Skip, logged_size
from generators.importers.rocblas import read_rocblas, rocblas_routine
from generators.importers.rocm_arguments import OFF, Arguments, read_hipblaslt

_CLIENTS = ("hipblaslt", "rocblas")
_OPTIONS_FOLLOW = re.compile(r"""(?:\.exe)?["']?\s+["']?(?:--?[a-zA-Z]|\$[\w{(@*])""")
_NEXT_OPTION = re.compile(r" -(?![0-9.])")
_REDIRECTION = re.compile(r"(?:(?<= )[\d&])?(?:>>?|<)&? *[^\s|;&]*")
_COMMAND_ENDS = "|;&)#`\n"
_UNKNOWN_PROGRAM = re.compile(r"""\$(?:\w+|\{[^}]*\})["']?(?= +-)(?=.* (?:-[mnk]|--size[mnk])[ =]+[\d$])""")
# A backslash, an en dash and an em dash. Each may hide options.
_SUSPECT_STARTS = "\\\u2013\u2014"
_CUT_SHORT = "a command that is cut short or mixed with other output"
_UNKNOWN_VALUE = "a command with a shell variable whose value the file does not settle"

_SIZES = ("m", "n", "k")
_LEADING_DIMENSIONS = ("lda", "ldb", "ldc", "ldd")
_DEFAULT_SIZE = "128"
_ROCBLAS_SIZES = {"gemm": _SIZES, "gemv": ("m", "n"), "symm": ("m", "n"), "symv": ("n",)}
_MAX_GROUP = 4096

_ALIASES = {
    "sizem": "m",
    "sizen": "n",
    "sizek": "k",
    "f": "function",
    "r": "precision",
    "transposea": "transa",
    "transposeb": "transb",
    "batch": "batch_count",
}
# Without its value, one of these would be taken for a switch and fall back to its default.
_VALUED = frozenset(
    {
        *_SIZES,
        *_LEADING_DIMENSIONS,
        *(f"stride_{matrix}" for matrix in "abcd"),
        *(f"{matrix}_type" for matrix in "abcd"),
        "transa",
        "transb",
        "alpha",
        "beta",
        "batch_count",
        "precision",
        "function",
        "compute_type",
        "activation_type",
    }
)
# Options with a value that says nothing about the case, so that it need not be known.
_TUNING = frozenset({"i", "iters", "j", "cold_iters", "device", "solution_index", "rotating", "initialization"})
_SWITCH = "true"  # The value of an option that is given none.


def find(line: str) -> list[str]:
    """Each command of a line, from the client's name on, without the solution that ran it."""
    before, *pieces = line.split("-bench")
    commands = []
    for piece in pieces:
        if before.endswith(_CLIENTS) and _OPTIONS_FOLLOW.match(piece):
            start, option, end = piece.partition(" --solution_index ")
            client = "rocblas" if before.endswith("rocblas") else "hipblaslt"
            commands.append(f"{client}{start}{option}{end.lstrip('0123456789')}")
            if " #" in piece:
                break
        before = piece
    return commands


def find_unnamed(line: str) -> list[str]:
    """What looks like a client's options after a variable, which may or may not hold its name."""
    return ["$"] if _UNKNOWN_PROGRAM.search(line) else []


def read_unnamed(command: str) -> Reading:
    raise Skip("a command whose program is a shell variable that the file does not settle")


def read(command: str) -> Reading:
    arguments, repeats = _options(command)
    if "yaml" in arguments or "data" in arguments:
        raise Skip("a command that takes its problems from another file")
    is_rocblas = command.startswith("rocblas")
    needed = _ROCBLAS_SIZES[rocblas_routine(arguments.get("function", "")).name] if is_rocblas else _SIZES
    missing = [name for name in needed if name not in arguments]
    if len(missing) == len(needed):
        raise Skip("a command without sizes")
    arguments.update(dict.fromkeys(missing, _DEFAULT_SIZE))

    grouped = arguments.get("grouped_gemm", "0") not in OFF and not is_rocblas
    clashes = {name for name, values in repeats.items() if name in _VALUED and len(set(values)) > 1}
    if grouped:
        clashes = {name for name in clashes if not _is_per_problem(name)}
    if clashes:
        raise Skip(f"a command that gives {min(clashes)} two values")

    if grouped:
        reading = _group(arguments, repeats)
    elif is_rocblas:
        reading = read_rocblas(arguments)
    else:
        reading = read_hipblaslt(arguments)
    if missing:
        reading.notes.append(f"assumed the client's default, {_DEFAULT_SIZE}, for -{' and -'.join(missing)}")
    return reading


def _is_per_problem(name: str) -> bool:
    """Whether a grouped GEMM may repeat the option."""
    return name in _SIZES or name.startswith(("ld", "stride"))


def _group(arguments: Arguments, repeats: dict[str, list[str]]) -> Reading:
    """One problem for each repeat of a size. A shorter list goes on with its last value."""
    count = max((len(repeats[name]) for name in _SIZES if name in repeats), default=1)
    if arguments["grouped_gemm"] != _SWITCH:  # Early clients take the number of problems.
        count = max(count, logged_size("grouped_gemm", arguments["grouped_gemm"]))
    if count > _MAX_GROUP:
        raise Skip(f"a grouped GEMM of more than {_MAX_GROUP} problems")
    problems = []
    notes = []
    for index in range(count):
        own_values = {name: values[min(index, len(values) - 1)] for name, values in repeats.items()}
        reading = read_hipblaslt(arguments | own_values)
        problems += reading.gemms
        notes += reading.notes
    first, *others = problems
    groups = tuple((fields["M"], fields["N"], fields["K"]) for fields in others)
    return Reading([first | {"groups": groups}], notes)


def _options(command: str) -> tuple[Arguments, dict[str, list[str]]]:
    """The options, and every value of those that have more than one."""
    if ">" in command or "<" in command:
        command = _REDIRECTION.sub(" ", command)
    if "$(" in command:
        raise Skip(_UNKNOWN_VALUE)
    for mark in _COMMAND_ENDS:
        if mark in command:
            command = command.partition(mark)[0]
    command = command.replace('"', "").replace("'", "")
    client, *options = _NEXT_OPTION.split(command.replace("\t", " ").replace("\xa0", " "))
    if "$" in client:
        raise Skip(_UNKNOWN_VALUE)
    pairs = list(map(_option, options))
    arguments = dict(pairs)
    repeats: dict[str, list[str]] = {}
    if len(arguments) < len(pairs) or any(" " in arguments.get(name, "") for name in _SIZES):
        for name, value in pairs:
            repeats.setdefault(name, []).extend(value.split())
            arguments[name] = repeats[name][-1]
    return arguments, repeats


@functools.lru_cache(maxsize=4096)
def _option(text: str) -> tuple[str, str]:
    """Cached, as the commands of a log differ in few of their options."""
    word, *values = text.replace("=", " ").split() or [""]
    name = word.lstrip("-").lower()
    name = _ALIASES.get(name, name)
    if name in _VALUED and not values:
        raise Skip(_CUT_SHORT)
    is_harmless = name in _TUNING or name in _LEADING_DIMENSIONS
    if "$" in word or any("$" in value for value in (values[1:] if is_harmless else values)):
        raise Skip(_UNKNOWN_VALUE)
    if any(value[0] in _SUSPECT_STARTS for value in values):
        raise Skip("a command with a stray backslash or a typographic dash")
    if name in _SIZES and all(value.isdecimal() for value in values):
        return name, " ".join(values)
    return name, values[0] if values else _SWITCH
