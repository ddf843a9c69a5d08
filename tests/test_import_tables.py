"""A table is read right or refused with its line, however it is drawn."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generators.config import GemmConfig
from generators.errors import InputError
from tests.test_importers import ids, read, seeded

MARKDOWN = "| M | N | K |\n|---|---|---|\n| 1 | 2 | 3 |\n"


def short(imported):
    """The IDs without their defaults."""
    return ids(imported).replace("_f16_f32_f16", "").replace("_NN", "")


READINGS = [
    # Markdown
    (
        "| # | Shape (MxNxK) | Transpose |\n|--|--|--|\n| 1 | 5x6x7 | TN |\n| 2 | 4x1x2x3 | NT |",
        "5x6x7_TN 1x2x3_NT_batch4",
        "",
    ),
    ("M | N | K\n:-- | :-: | --:\n1 | 2 | 3\n| 4 | 5 | 6 |\n| 7 | 8 | 9", "1x2x3 4x5x6 7x8x9", ""),
    ("| M | N | K | note |\n|-|-|-|-|\n1 | 2 | 3 | 4", "1x2x3", ""),
    ("| **M** | `N` | $K$ | _dtype_ |\n|-|-|-|-|\n| **1** | `2` | <b>3</b> | *bf16* |", "1x2x3_bf16_f32_bf16", ""),
    ("| layer | M | N | K |\n|-|-|-|-|\n| q\\|k | 1 | 2 | 3 |\n| `a|b` | 4 | 5 | 6 |", "1x2x3 4x5x6", ""),
    ('| layer | M | N | K |\n|-|-|-|-|\n| "up | 1 | 2 | 3 |\n| #12 | 4 | 5 | 6 |', "1x2x3 4x5x6", ""),
    (f"# Shapes (MxNxK)\n\nSee a, b, c.\n\n{MARKDOWN}\n2 more:\n\n| K | N | M |\n|-|-|-|\n|1|2|3|", "1x2x3 3x2x1", ""),
    (f"{MARKDOWN}\n| GPUs | 2 | 4 |\n|-|-|-|\n| 7 | 8 | 9 |\n\n{MARKDOWN}", "1x2x3", "table without M, N and K"),
    (
        f"{MARKDOWN}\n| 4 | 5 | 6 |\n\n```\nK,M,N\n7,8,9\n```\nThat is all, for now, I think.",
        "1x2x3 4x5x6 8x9x7",
        "size",
    ),
    (f"{MARKDOWN}<!--\n| 4 | 5 | 6 |\n-->", "1x2x3", "commented out"),
    (f"{MARKDOWN}| ~~4~~ | ~~5~~ | ~~6~~ |", "1x2x3", "struck out"),
    (" layer | M | N | K\n-------+---+---+---\n       | 1 | 2 | 3", "1x2x3", ""),
    ("┌───┬───┬───┐\n│ M │ N │ K │\n├───┼───┼───┤\n│ 1 │ 2 │ 3 │\n└───┴───┴───┘", "1x2x3", ""),
    (f"{MARKDOWN}\n2 runs | 3 GPUs\n\n> | M | N | K |\n> |-|-|-|\n> | 4 | 5 | 6 |", "1x2x3 4x5x6", ""),
    ("|M|N|K|note\n0|1|2|3|", "1x2x3", ""),
    # A column of whole shapes
    ("layer,M x K x N\nup,1 × 2 × 3\ndown,4*5*6", "1x3x2 4x6x5", ""),
    ("| (M, N, K) |\n|---|\n| (1,024, 2, 3) |\n| K=4, M=5, N=6 |", "1024x2x3 5x6x4", ""),
    ("MxNxKxB;dtype\n1x2x3x4;f16", "1x2x3_batch4", ""),
    ("shape\n1x2x3\n4x5x6", "1x2x3 4x5x6", "MxNxK"),
    ("Shapes\nBy Kim\nK,N,M\n1,2,3\nShapes\n4,5,6", "3x2x1 6x5x4", "without sizes"),
    # Quotes, ditto marks and merged cells
    ('layer,M,N,K,note\n"up,\nfused",1,2,3,"two\n4 lines"\n5" wide,4,5,6,","', "1x2x3 4x5x6", ""),
    ('layer\tM\tN\tK\ttB\nup\t1\t2\t3\tT\n"\t4\t"\t"\t"\nx\t"\t5\t6\tN', "1x2x3_NT 4x2x3_NT 4x5x6", ""),
    ('M,N,K,batch\n1,2,3,4\n"""",〃,5,ditto', "1x2x3_batch4 1x2x5_batch4", ""),
    ("M,N,K,dtype\n1,1,1,f64\n2,2,2,\n3,3,3\n4,4,4,-", "1x1x1@ 2x2x2@ 3x3x3@ 4x4x4".replace("@", "_f64" * 3), "above"),
    ("M,N,K,layout\n1,2,3,NT\n4,5,6,", "1x2x3_NT 4x5x6_NT", "above"),
    ("M,N,K,batch\n1,2,3,4\n4,5,6,", "1x2x3_batch4 4x5x6", "default for an empty 'batch'"),
    ("M,N,K,batch,tB,bias\n1,2,3,1,N,no\n4,5,6,,,", "1x2x3 4x5x6", ""),
    ("M,N,K,,dtype\n1,2,3,bf16", "1x2x3", "no heading"),
    ("M,N,K,dtype,acc\n1,2,3,f16,f32\n4,5,6,f16,", "1x2x3 4x5x6", "default for an empty 'acc'"),
    # Spaces
    ("layer  M   N   K   batch\nup     1   2   3   4\n       5   6   7   8", "1x2x3_batch4 5x6x7_batch8", ""),
    ("batch    M    N    K  time\n         1    2    3     9\n    4    5    6    7", "1x2x3 5x6x7_batch4", ""),
    ("layer     M  N  K  batch\nblock 12  1  2  3", "1x2x3", ""),
    ("Layer name  M  N  K  time (us)\nmlp up      1  2  3  4.5", "1x2x3", ""),
    ("    M   N   K\n0  10  20  30", "10x20x30", ""),
    ("layer M N K\nattention_out   1  2 3  # slow", "1x2x3", ""),
    ("M N K dtype\n128 64 32", "128x64x32", ""),
    # Comments
    ('layer,M,N,K\n#old,7,8,9\n  # "why\n// up,7,8,9\nup,1,2,3', "1x2x3", "commented out (2 times"),
    ("M,N,K\n# K,N,M\n1,2,3", "1x2x3", "header that is commented out"),
    ("# M,N,K\n1,2,3\n# K N M\n4 5 6", "1x2x3 6x5x4", ""),
    ("# M N K\n9 1 2 3", "1x2x3", ""),
    ("#,M,N,K\n9,1,2,3\n#,K,N,M\n9,1,2,3", "1x2x3 3x2x1", ""),
    ("# from rocblas-bench -m 1 -n 1 -k 1\nM,N,K\n1,2,3", "1x2x3", ""),
    ("M,N,K\n1,2,3 # small", "1x2x3", ""),
    # Numbers and fields
    ("M;N;K;batch\n1E+00;1,5e3;1e+05;2.000000000000000000e+00", "1x1500x100000_batch2", ""),
    ("M,N,K,batch,shared_lhs,row_bias\n1,2,3,4,yes,TRUE", "1x2x3_batch4_sharedA_rowbias", ""),
    ("M,N,K,dialect\n1,2,3,Bavarian", "1x2x3", "no dialect"),
]


@pytest.mark.parametrize(("text", "expected", "note"), READINGS)
def test_readings(text, expected, note):
    imported = read(text)
    assert short(imported) == expected
    assert note in "".join(imported.notes) if note else not imported.notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('layer,M,N,K\nup,1,2,3\n"down,4,5,6\nout,7,8,9', ":3: a quote is opened and never closed"),
        ('M,N,K,note\n1,2,3,"a\n4,5,6,b\n7,8,9,"c"', ":2: a quote is opened here, and hides the sizes up to line 4"),
        ('layer,M,N,K\n"a,1,2,3\n"b",4,5,6', ":2: a quote is opened here"),
        ('M\tN\tK\n1\t"\t3', ":2: column 'n': a ditto mark has no value above it"),
        ("M,N,K\n1,2,3\n4,,6", ":3: column 'n': an empty cell under '2'"),
        ("M,N,K,dtype\n1,2,3,f16\n,,,bf16", ":3: column 'm': an empty cell"),
        ("M,N,K,tB\n1,2,3,T\n4,5,6,", ":3: column 'tb': an empty cell"),
        ("M,N,K,dtype,batch\n1,2,3,bf16,4\n4,5,6,,", ":3: column 'batch': an empty cell"),
        ("M,N,K,dtype,out_type\n1,2,3,f16,f32\n4,5,6,f16,", ":3: column 'out_type': an empty cell"),
        ("layer M N K batch\n128 64 32 4", ":2: the row has 4 cells and the header 5"),
        ("M    N    K    batch\n     2    3    4", ":2: column 'm'"),
        ("M,N,K\n1,2,3\n\ngpu,ms,watts\n4,5,6", ":5: line 4 may head another table"),
        ("M,N,K,note\n1,024,2,3", ":2: column 'n': '1,024' may be one size"),
        ("M,N,K\n1E+05,2,3", "rounded"),
        ("M,N,K\n1.5E+00,2,3", "whole number"),
        ("M,N,K\n#REF!,2,3", ":2: column 'm'"),
        ("| MxNxK |\n|-|\n| 1x2 |", ":3: column 'mxnxk': '1x2' is no shape"),
        ("| layer | M | N | K |\n| a|1 | 1 | 2 | 3 |", ":2: the row has more cells"),
        ("| M | N | K |\n| 1<br>4 | 2 | 3 |", ":2: column 'm'"),
        ("| (M, N, K) |\n| 1,128,40,3 |", "ambiguous"),
        ("| op | Shape (NxCxHxW) |\n| conv | 2x3x4x5 |", "no GEMM"),
        ("| op | Size |\n| mm | 2x3x4 |", "a heading such as MxNxK"),
        ("MxNxK,batch\n4x1x2x3,5", "different batch"),
        (MARKDOWN + "<!-- old\n| 4 | 5 | 6 |", ":4: a comment is opened"),
    ],
)
def test_refusals_name_the_line_and_the_cause(text, cause):
    with pytest.raises(InputError) as error:
        read(text)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    "cell",
    [
        "1<br>536",
        "<p>1</p><p>536</p>",
        "2<sup>10</sup>",
        "2**10",
        "`1``536`",
        "[1](a)[536](b)",
        "1<!-- or -->536",
        "64,128,256",
        "1 128 256",
        "100,200,300",
        "1,128",
        "256 384",
    ],
)
def test_a_cell_of_several_numbers_is_no_size(cell):
    with pytest.raises(InputError, match=":4: column 'm'"):
        read(f"{MARKDOWN}| {cell} | 2 | 3 |")


@pytest.mark.parametrize("cell", ["4,096", "8,192", "16 384", "50,257", "1,048,576", "4,194,304", "**1,536**<br>"])
def test_grouped_digits_that_are_no_list(cell):
    assert int("".join(filter(str.isdigit, cell))) == read(f"{MARKDOWN}| {cell} | 2 | 3 |").configs[1].M


@pytest.mark.parametrize("remark", ["x1024", "×10<sup>3</sup>", "/8", "k", "Ki", "1000s", "in thousands", "log2"])
def test_a_heading_with_a_unit_is_refused(remark):
    with pytest.raises(InputError, match="may give a unit"):
        read(MARKDOWN.replace("M", f"M ({remark})"))


def test_other_markup_and_remarks():
    header = "| M<br>(batch x 128) | N (4h) [1] | K (k) |\n|-|-|-|\n"
    assert short(read(f"{header}| 1 | 2 | 3 |\n| <del>4</del> | 5 | 6 |")) == "1x2x3"


@pytest.mark.parametrize(
    ("field", "cell", "value"),
    [
        ("transposed_result", "yes", True),
        ("constant_rhs", "1", True),
        ("lhs_zero_point", "row", "row"),
        ("rhs_zero_point", "tensor", "tensor"),
        ("rhs_zero_point", "FALSE", None),
        ("gathered_rhs", "4.0", 4),
        ("sliced_lhs", "2", 2),
        ("sliced_rhs", "2", 2),
        ("assumed_multiple", "4", 4),
        ("dialect", "StableHLO", "stablehlo"),
    ],
)
def test_a_field_of_a_config_is_a_column(field, cell, value):
    (config,) = read(f"M,N,K,dtype,batch,dynamic,{field}\n8,8,8,i8,2,M,{cell}").configs
    assert config == GemmConfig(8, 8, 8, "N", "N", "i8", batch=2, dynamic="M", **{field: value})


def test_a_table_in_a_log_gets_a_note_unless_it_is_the_clients_output():
    command = "hipblaslt-bench -m 2 -n 1 -k 3 -r h\n"
    assert "skipped a table" in read(command + MARKDOWN).notes[0]
    assert not read(command + "transA,transB,m,n,k,lda\nN,N,2,1,3,2").notes
    assert short(read("name,shape\nx,7x8x9\n" + command)) == "1x2x3"


def delimited(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def markdown(rows, outer):
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in [rows[0], ["---"] * 5, *rows[1:]]]
    return "".join(f"{outer} {line} {outer}\n" for line in lines)


def aligned(rows, pad):
    return "".join("  ".join(pad(cell, 8) for cell in row) + "\n" for row in rows)


WRITERS = [
    *((delimited, each) for each in ",;\t"),
    *((markdown, each) for each in ("|", "")),
    *((aligned, each) for each in (str.ljust, str.rjust)),
]
sizes = st.integers(1, 3000).map(str)
labels = st.sampled_from(["", "up", "block 7", "12", "a|b", "a,b;c", '5" wide'])
tables = st.lists(st.tuples(labels, sizes, sizes, sizes, st.sampled_from(["f32", "f64"])), min_size=1, max_size=4)


@seeded
@given(tables, st.permutations(range(5)), st.sampled_from(WRITERS), st.booleans())
def test_a_table_reads_alike_however_it_is_drawn(rows, order, writer, has_dittos):
    expected = dict.fromkeys(GemmConfig(int(m), int(n), int(k), "N", "N", dtype) for _, m, n, k, dtype in rows)
    table = [("layer", "M", "N", "K", "dtype")]
    for above, row in zip([table[0], *rows], rows, strict=False):
        table.append(['"' if has_dittos and cell == upper else cell for upper, cell in zip(above, row, strict=True)])
    write, style = writer
    assert read(write([[row[index] for index in order] for row in table], style)).configs == list(expected)


@seeded
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from([0, 4])), min_size=1, max_size=3), st.sampled_from(",\t"))
def test_stray_quotes_hide_no_row(places, delimiter):
    table = [["layer", "M", "N", "K", "note"], *(["a", str(m), "2", "3", "b"] for m in range(1, 5))]
    for row, column in places:
        table[row][column] = '"' + table[row][column]
    try:
        imported = read("\n".join(map(delimiter.join, table)))
    except InputError as error:
        assert "quote" in str(error)
    else:
        assert [config.M for config in imported.configs] == [1, 2, 3, 4]
