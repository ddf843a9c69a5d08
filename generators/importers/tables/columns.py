"""Which column a heading names."""

import functools
import re

from generators.options import OPTIONS

_MAX_HEADING_LENGTH = 100


def _key(heading: str) -> str:
    """A heading without case, punctuation, or a remark as in `M (tokens)`."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", heading[:_MAX_HEADING_LENGTH].lower())


# Each column that is read, and the headings that people give it.
_HEADINGS = {
    **{option.field: option.field for option in OPTIONS},
    **{name: f"{name} size_{name} {name}_size dim_{name} {name}_dim" for name in "MNK"},
    "shape": "shape shapes gemm_shape matmul_shape problem_shape problem_size",
    "batch": "batch batch_count batch_size batches b",
    "tA": "tA transA transposeA opA",
    "tB": "tB transB transposeB opB",
    "variant": "variant layout transpose transposes trans",
    "types": "dtype dtypes datatype precision element_type operand_element_type operand_type input_type "
    "input_dtype in_type in_dtype a_type a_dtype dtype_a lhs_type",
    "type": "type",
    "rhs_element_type": "rhs_element_type rhs_type b_type b_dtype dtype_b",
    "accumulator_element_type": "accumulator_element_type accumulator accumulator_type acc acc_type "
    "acc_dtype compute_type",
    "result_element_type": "result_element_type result_type result_dtype output_type output_dtype out_type out_dtype",
    "activation": "activation activation_type",
    "runtime_dim": "runtime_dim",
    "name": "name",
}
_COLUMNS = {_key(heading): column for column, headings in _HEADINGS.items() for heading in headings.split()}
# Columns that surely say nothing about the GEMM. Any other that is not read gets a note.
_LABELS = re.compile(
    r"|index|id|tag|layer(?:name)?|model|notes?|comments?|count|calls|vmfbhash|meanmicroseconds"
    r"|arithmeticintensity|[tg]flops|time|ok"
)
# What a heading may have beside the letters of its axes.
_AROUND_AXES = re.compile(r"shapes?|sizes?|dim(?:ension)?s?|problem|gemm|matmul|matrix|[\W_x]")
_REMARK = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
# In lower case: x1024, /8, 1000s, 10^3, k, in thousands, log2. A digit alone marks a footnote.
_UNIT = re.compile(
    r"^(?!\d$)(?:in |times |per )?[\Wx]*(?:\d[\d\We]*(?:[xskmn]|ki)?|[km]i?)$"
    r"|\b(?:hundreds?|thousands?|millions?|kilo|mega|log2?|log10|exponent|[km]i?b|bytes|tiles|blocks)\b"
    r"|\b(?:units?|multiples?|powers?) of\b|(?:^|[,;] ?)[x×*/÷] ?\d|\s[x×]\d{3}|^in [km]i?\b|^10\W"
)
_AXES = re.compile(r"B?[MNK]{3}|[MNK]{3}B")


@functools.lru_cache(maxsize=1024)
def column_of(heading: str) -> str | None:
    if axes_of(heading):
        return "shape"
    column = _COLUMNS.get(_key(heading))
    names_other_axes = column == "shape" and re.search(r"[(\[]", heading)  # As in Shape (NxCxHxW).
    return None if names_other_axes else column


def axes_of(heading: str) -> str | None:
    """The order of the sizes in a column of whole shapes: MKN for `Shape (M x K x N)`."""
    text = heading[:_MAX_HEADING_LENGTH].lower().replace("batch", "b")
    letters = _AROUND_AXES.sub("", text).upper()
    return letters if _AXES.fullmatch(letters) and set("MNK") <= set(letters) else None


def unit_of(heading: str) -> str | None:
    """A remark by which the cells are not the sizes themselves, as in `M (x1024)`."""
    remarks = (remark.strip() for remark in _REMARK.findall(heading[:_MAX_HEADING_LENGTH]))
    return next((each for each in remarks if each.upper() != column_of(heading) and _UNIT.search(each.lower())), None)


def is_label(heading: str) -> bool:
    return bool(_LABELS.fullmatch(_key(heading)))


def is_known(heading: str) -> bool:
    return bool(column_of(heading)) or is_label(heading)


def names_each_size(headings: list[str]) -> bool:
    return {"M", "N", "K"} <= set(map(column_of, headings))


def names_shape(headings: list[str]) -> bool:
    return "shape" in map(column_of, headings)


def has_leading_dimensions(headings: list[str]) -> bool:
    """Which mark a table of column-major calls."""
    return any(heading.lower() in ("lda", "ldb", "ldc") for heading in headings)
