"""The value of one cell, as people type it and spreadsheets format it."""

import functools
import re
from decimal import Decimal

from generators.element_types import element_type
from generators.errors import InputError
from generators.importers.blas_call import COMPLEX
from generators.importers.reading import EXCERPT_LENGTH, Fields, Skip, excerpt
from generators.options import OPTIONS, size
from generators.suite.selector import variant
from generators.type_spellings import type_fields

# Ways to say "no value" and "as above", in lower case.
NO_VALUE = frozenset({"", "-", "--", "\u2013", "\u2014", "n/a", "na", "nan", "none", "null"})
DITTO = frozenset(
    {
        *'"\u201c\u201d\u201e\u2033\u3003^\u2191',
        "''",
        ",,",
        '-"-',
        "^^",
        "ditto",
        "do.",
        "idem",
        "same",
        "same as above",
    }
)

_TRUTH = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y", "\u2713", "\u2714", "\u2705"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", "n", "\u2717", "\u2718", "\u274c"), False),
}
_OPTIONS = {option.field: option for option in OPTIONS}
_DEFAULTS = {"tA": "N", "tB": "N", **{option.field: option.default for option in OPTIONS}}

_MAX_GROUPS = 7  # More than any size has.
# 1,024 or 1 024,00.
_GROUPED_DIGITS = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<separator>[,. \u00a0\u2009\u202f'\u2019_])\d{3}(?:(?P=separator)\d{3})*)"
    r"(?:(?!(?P=separator))[.,]0+)?"
)
_SCIENTIFIC = re.compile(r"\d{1,19}(?P<fraction>[.,]\d{0,30})?(?P<mark>[eE][+-]?)\d{1,3}")
_TIMES = re.compile(r"[xX×*]|\\times")
_NAMED_SIZE = re.compile(r"([BMNK]) ?[=:] ?(\d+)[\s,;xX×]*", re.IGNORECASE)


@functools.lru_cache(maxsize=1024)
def fields_of(column: str, cell: str, delimiter: str) -> Fields:
    """For any column but the sizes."""
    if column in ("types", "type") or (column.endswith("_element_type") and column not in _OPTIONS):
        if re.search(r"complex|_c$", cell.lower()):
            raise Skip(COMPLEX)
        name = cell.removesuffix("_r").replace("X", "x")
        return type_fields(name) if column in ("types", "type") else {column: element_type(name).name}
    if column == "variant":
        return dict(zip(("tA", "tB"), variant(re.sub(r"[ ,/]", "", cell)), strict=True))
    if column in ("tA", "tB"):
        return {column: "T" if cell.upper() in ("T", "C") or _truth(cell, wanted="N or T") else "N"}
    if column == "batch":
        return batch_field(size_of(cell, delimiter))
    option = _OPTIONS[column]
    if not option.metavar:
        return {column: _truth(cell, wanted="true or false")}
    if column in ("alpha", "beta"):
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
            raise InputError(f"the comma in {excerpt(cell)} is ambiguous; write the number without it")
        number = option.normalize(cell.replace(",", ".").replace("−", "-"))
        return {column: None if column == "beta" and not number else number}
    if cell.lower() in ("false", "no"):
        return {column: option.default}
    if cell[0].isdigit() and not _TIMES.search(cell):  # A count, which is formatted as sizes are.
        cell = str(size_of(cell, delimiter))
    return {column: option.normalize(cell)}


def is_default(fields: Fields) -> bool:
    """Whether a case is the same without them, whatever its other fields."""
    return all(value == _DEFAULTS.get(name) for name, value in fields.items())


def batch_field(count: int) -> Fields:
    return {"batch": None if count == 1 else count}


def shape_of(cell: str, axes: str, delimiter: str) -> Fields:
    """`24x40x300`, `(24, 40, 300)` or `M=24 N=40 K=300`. A fourth size is the batch, which comes first by default."""
    text = cell.strip("()[] ")
    if named := _NAMED_SIZE.findall(text):
        order = "".join(axis.upper() for axis, _ in named)
        parts = [] if _NAMED_SIZE.sub("", text) else [digits for _, digits in named]
    else:
        parts = _TIMES.split(text) if _TIMES.search(text) else _listed_sizes(text, axes)
        order = axes.replace("B", "")
        if len(parts) > len(order):
            order = axes if "B" in axes else "B" + axes
    if len(parts) != len(order) or sorted(order.replace("B", "", 1)) != sorted("MNK"):
        raise InputError(f"{excerpt(cell)} is no shape such as 128x256x64, or 8x128x256x64 for a batch")
    fields: Fields = {axis: size_of(part.strip(), delimiter) for axis, part in zip(order, parts, strict=True)}
    if "B" in fields:
        fields |= batch_field(fields.pop("B"))
    return fields


def _listed_sizes(text: str, axes: str) -> list[str]:
    """A comma with a space after it separates sizes, and then one without groups digits."""
    parts = re.split(r"[,;] +" if re.search("[,;] ", text) else r" */ *|[,; ]+", text)
    if len(parts) > len(axes) and re.search(r"\d[, ]\d{3}\b", text):
        raise InputError(f"{excerpt(text)} is ambiguous; write sizes without separators")
    return parts


def size_of(cell: str, delimiter: str) -> int:
    """`1.000` may be one or a thousand, so it is refused."""
    if not cell.isdecimal():
        if re.fullmatch(r"\d{1,3}\.\d{3}", cell) or (delimiter != "," and re.fullmatch(r"\d{1,3},000", cell)):
            raise InputError(f"{excerpt(cell)} is ambiguous; write sizes without separators or decimals")
        if grouped := _GROUPED_DIGITS.fullmatch(cell):
            groups = grouped["whole"].split(grouped["separator"])
            if grouped["separator"] in ", " and _may_be_list(groups):
                raise InputError(
                    f"{excerpt(cell)} may be a list; give each size a row, or write one size without separators"
                )
            cell = "".join(groups)
        elif scientific := _SCIENTIFIC.fullmatch(cell):
            cell = _in_full(scientific)
        else:
            cell = re.sub(r"[.,]0+$", "", cell)
    return size(cell[:EXCERPT_LENGTH])


def _may_be_list(groups: list[str]) -> bool:
    """Whether groups of digits are as likely to be sizes as their whole: 64,128 is, and 8,192 and 50,257 are not."""
    whole = int("".join(groups[:_MAX_GROUPS]))
    if any(group.startswith("0") for group in groups) or _is_round(whole):
        return False
    return all(_is_round(int(group)) for group in groups) or (len(groups) > 2 and whole % 1024 != 0)


def _is_round(number: int) -> bool:
    """Whether it is a power of two, or three times one."""
    return (number // 3 if number % 3 == 0 else number).bit_count() == 1


def _in_full(scientific: re.Match[str]) -> str:
    """A program's 1.31E+05 or 1E+05 may stand for 131072. A person's 1.5e3 and R's 1e+05 are exact."""
    cell = scientific[0]
    number = Decimal(cell.replace(",", "."))
    is_formatted = scientific["mark"] == "E+" or (scientific["mark"] == "e+" and scientific["fraction"])
    shows_units = int(number.as_tuple().exponent) <= 0
    if is_formatted and not shows_units:
        raise InputError(f"{excerpt(cell)} may be rounded; write the size in full")
    return str(int(number)) if number == int(number) else cell


def _truth(cell: str, wanted: str) -> bool:
    if cell.lower() not in _TRUTH:
        raise InputError(f"must be {wanted}, not {excerpt(cell)}")
    return _TRUTH[cell.lower()]
