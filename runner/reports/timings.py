"""Timings as a table, and as a CSV that starts with iree-kernel-benchmark's columns."""

import csv
import io
import statistics
from collections.abc import Sequence

from generators.config import GemmConfig
from runner.results.result import Result
from runner.results.timing import Timing

_KERNEL_BENCHMARK_COLUMNS = (
    "index",
    "tag",
    "name",
    "vmfb_hash",
    "M",
    "N",
    "K",
    "dtype",
    "tA",
    "tB",
    "runtime_dim",
    "mean_microseconds",
    "arithmetic_intensity",
    "tflops",
    "ok",
)
_OWN_COLUMNS = (
    "target",
    "status",
    "accumulator_element_type",
    "result_element_type",
    "batch",
    "median_microseconds",
    "spread",
    "gigabytes_per_second",
    "blas_microseconds",
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_TABLE_HEADER = ("case", "target", "median µs", "spread", "TFLOP/s", "GB/s", "FLOP/B", "BLAS µs")
_TEXT_COLUMNS = 2  # These are aligned left, and the figures after them right.


def timings_csv(results: Sequence[Result]) -> str:
    """A kernel that was not verified has a row, with `ok` false and no time."""
    text = io.StringIO()
    writer = csv.DictWriter(text, fieldnames=_KERNEL_BENCHMARK_COLUMNS + _OWN_COLUMNS, lineterminator="\n")
    writer.writeheader()
    for index, result in enumerate(results):
        figures = _csv_figures(result.timing) if result.timing else {}
        writer.writerow({"index": index, **_csv_labels(result), **figures})
    return text.getvalue()


def _csv_labels(result: Result) -> dict[str, object]:
    config = GemmConfig.parse(result.config_id)
    return {
        "tag": _as_text(result.suite),
        "name": result.id,
        "vmfb_hash": result.module_hash,
        "M": config.M,
        "N": config.N,
        "K": config.K,
        "dtype": config.operand_element_type,
        "tA": config.tA,
        "tB": config.tB,
        "runtime_dim": config.dynamic,
        "ok": result.timing is not None,
        "target": result.target,
        "status": result.status,
        "accumulator_element_type": config.accumulator_element_type,
        "result_element_type": config.result_element_type,
        "batch": config.batch,
    }


def _csv_figures(timing: Timing) -> dict[str, str]:
    figures = {
        "mean_microseconds": statistics.mean(timing.samples_us),
        "median_microseconds": timing.median_us,
        "arithmetic_intensity": timing.arithmetic_intensity,
        "tflops": timing.tflops,
        "spread": timing.spread,
        "gigabytes_per_second": timing.gigabytes_per_second,
        "blas_microseconds": timing.blas_us,
    }
    return {name: f"{value:.6g}" for name, value in figures.items() if value is not None}


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from taking the cell for a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def timings_table(results: Sequence[Result]) -> str:
    rows: list[Sequence[str]] = [_TABLE_HEADER]
    for result in results:
        if result.timing:
            rows.append([result.id, result.target, *_table_figures(result.timing)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(_aligned(row, widths) for row in rows)


def _table_figures(timing: Timing) -> list[str]:
    return [
        f"{timing.median_us:.1f}",
        f"{timing.spread:.0%}",
        f"{timing.tflops:.4g}",
        f"{timing.gigabytes_per_second:.3g}",
        f"{timing.arithmetic_intensity:.1f}",
        f"{timing.blas_us:.1f}" if timing.blas_us else "-",
    ]


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    cells = []
    for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
        cells.append(cell.ljust(width) if column < _TEXT_COLUMNS else cell.rjust(width))
    return "  ".join(cells)
