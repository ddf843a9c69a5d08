"""A script's variables, and what its words expand to."""

import re
from fnmatch import fnmatchcase

from generators.importers.shell.arithmetic import evaluate
from generators.importers.shell.grammar import EXPANSION, QUOTED

UNKNOWN = "$_"  # Stands for whatever the text does not settle, and spoils all that is made of it.
ARGUMENTS = "@"
UNSEEN = "?"  # Is set once code has run that the text does not show, and that may have set any variable.

Values = tuple[str, ...]  # An array. A plain variable is an array of one.

_MAX_WORDS = 250_000
_MAX_WORD_LENGTH = 1000  # For braces and patterns.
_MAX_VALUE_LENGTH = 1 << 20
_PART = re.compile(rf"""(?P<quoted>{QUOTED})|\\(?P<escaped>.)|(?P<expansion>{EXPANSION})|[^'"\\$`]+|.""", re.DOTALL)
_IN_QUOTES = re.compile(rf"""\\(?P<escaped>[$`"\\])|(?P<expansion>{EXPANSION})|[^\\$`]+|.""", re.DOTALL)
_SPECIAL = re.compile(r"""['"\\$`{]""")
_PARAMETER = re.compile(
    r"(?P<prefix>[#!]?)(?P<name>\w+|[@*])(?:\[(?P<index>[^]]*)\])?(?:(?P<operator>:?[-=?]|##?|%%?)(?P<operand>.*))?",
    re.DOTALL,
)
_BRACES = re.compile(rf"{QUOTED}|{EXPANSION}|\{{(?P<choices>[^{{}}]*(?:,|\.\.)[^{{}}]*)\}}", re.DOTALL)
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})(?:\.\.-?([1-9]\d{0,17}))?")
_SEQUENCE = re.compile(r"seq((?: +-?\d{1,18}){1,3})")
_PATH_OF = re.compile(r"(?:which|command -v|type -[pP]|realpath|readlink -f) +(\S+)")


class Variables:
    def __init__(self) -> None:
        self.values: dict[str, Values] = {ARGUMENTS: ()}  # As if the script were given no arguments.
        self.used: set[str] = set()
        self.substituted: list[str] = []  # The commands of each $(...) since this was last emptied.

    def expand(self, word: str) -> list[str]:
        """The words that one becomes in a command."""
        if not _SPECIAL.search(word):
            return [word]
        return [field for choice in _choices(word) for field in self._fields(choice, splits=True)]

    def text(self, word: str) -> str:
        """Its value in an assignment, where nothing is split."""
        text = " ".join(self._fields(word, splits=False)) if _SPECIAL.search(word) else word
        return text if len(text) < _MAX_VALUE_LENGTH else UNKNOWN

    def number(self, expression: str) -> int | None:
        plain = re.sub(r"\b\w+\[[^]]*\]", lambda element: self.text(f"${{{element[0]}}}"), self.text(expression))
        return evaluate(plain, lambda name: self.text(f"${name}"))

    def split(self, text: str, separators: str | None = None) -> list[str]:
        """As the shell does by IFS. A separator at either end gives an empty field."""
        if separators is None:
            separators = "".join(self.values.get("IFS", (" \t\n",)))
        return re.split(f"[{re.escape(separators)}]+", text) if separators else [text]

    def _fields(self, word: str, splits: bool) -> list[str]:
        fields = [""]
        is_quoted = False
        for part in _PART.finditer(word):
            if part["quoted"]:
                pieces = self._quoted(part[0])
                is_quoted |= bool(pieces)
            elif part["expansion"]:
                text = " ".join(self._expansion(part[0]))
                pieces = self.split(text) if splits else [text]
            else:
                pieces = [part["escaped"] or part[0]]
            _append(fields, pieces)
        return [field for field in fields if field] or ([""] if is_quoted else [])

    def _quoted(self, text: str) -> list[str]:
        """One piece, but for an array's elements."""
        if text.startswith("'") or text == '""':
            return [text[1:-1]]
        pieces: list[str] = []
        for part in _IN_QUOTES.finditer(text[1:-1]):
            _append(pieces, list(self._expansion(part[0])) if part["expansion"] else [part["escaped"] or part[0]])
        return pieces

    def _expansion(self, text: str) -> Values:
        if text.startswith("$(("):
            number = self.number(text[3:-2])
            return (UNKNOWN if number is None else str(number),)
        if text.startswith(("$(", "`")):
            return (self._output(text.removeprefix("$")[1:-1].strip()),)
        parameter = _PARAMETER.fullmatch(text[2:-1] if text.startswith("${") else text[1:])
        return self._parameter(parameter) if parameter else (UNKNOWN,)

    def _output(self, command: str) -> str:
        """Only a few commands print what their text shows."""
        if path := _PATH_OF.fullmatch(command):
            return self.text(path[1])
        if command.startswith("seq ") and (sequence := _SEQUENCE.fullmatch(self.text(command))):
            *start, last = map(int, sequence[1].split())
            first, step = (*start, 1, 1)[:2]
            return "\n".join(_numbers(first, last, step))
        self.substituted.append(command)
        return UNKNOWN

    def _parameter(self, parameter: re.Match[str]) -> Values:
        name, index, operator = parameter["name"], parameter["index"], parameter["operator"]
        if name in ("@", "*"):
            name, index = ARGUMENTS, name
        elif name.isdecimal():
            name, index = ARGUMENTS, f"{name} - 1"
        self.used.add(name)
        values = self.values.get(name, self.values.get(UNSEEN))
        if values == (UNKNOWN,) or parameter["name"] in ("0", "_"):
            return (UNKNOWN,)
        if values is not None and index not in ("@", "*"):
            position = self.number(index) if index else 0
            if position is None or UNKNOWN in values[:position]:  # Which may be any number of words.
                return (UNKNOWN,)
            values = (values[position],) if -len(values) <= position < len(values) else None

        if operator and operator[-1] in "-=" and (not values or (operator[0] == ":" and not any(values))):
            values = (self.text(parameter["operand"]),)
            if operator[-1] == "=":
                self.values[name] = values
        if values is None or (parameter["prefix"] and (index not in ("@", "*") or UNKNOWN in values)):
            return (UNKNOWN,)
        if parameter["prefix"] == "#":
            return (str(len(values)),)
        if parameter["prefix"] == "!":
            return tuple(map(str, range(len(values))))
        if operator and operator[0] in "#%":
            values = tuple(_trimmed(value, operator, pattern=self.text(parameter["operand"])) for value in values)
        return (" ".join(values),) if index == "*" else values


def _append(fields: list[str], pieces: list[str]) -> None:
    """The first piece goes on with the last field."""
    if fields and pieces:
        fields[-1] += pieces[0]
        pieces = pieces[1:]
    fields += pieces


def _trimmed(value: str, operator: str, pattern: str) -> str:
    """# takes the shortest match off the start, and % off the end. Doubled, they take the longest."""
    if UNKNOWN in value + pattern or len(value) > _MAX_WORD_LENGTH:
        return UNKNOWN
    lengths = range(len(value) + 1)
    for length in reversed(lengths) if operator in ("##", "%%") else lengths:
        if operator[0] == "#" and fnmatchcase(value[:length], pattern):
            return value[length:]
        if operator[0] == "%" and fnmatchcase(value[len(value) - length :], pattern):
            return value[: len(value) - length]
    return value


def _choices(word: str) -> list[str]:
    """Brace expansion: {16,32} and {16..64..16}."""
    if len(word) > _MAX_WORD_LENGTH:
        return [word]
    braces = next((match for match in _BRACES.finditer(word) if match["choices"]), None)
    if not braces:
        return [word]
    if bounds := _RANGE.fullmatch(braces["choices"]):
        first, last, step = int(bounds[1]), int(bounds[2]), int(bounds[3] or 1)
        choices = _numbers(first, last, step if first <= last else -step)
    else:
        choices = braces["choices"].split(",") if "," in braces["choices"] else [UNKNOWN]
    endings = _choices(word[braces.end() :])
    if len(choices) * len(endings) > _MAX_WORDS:
        return [UNKNOWN]
    return [word[: braces.start()] + choice + ending for choice in choices for ending in endings]


def _numbers(first: int, last: int, step: int) -> list[str]:
    if not step or (last - first) // step > _MAX_WORDS:
        return [UNKNOWN]
    return [str(number) for number in range(first, last + (1 if step > 0 else -1), step)]
