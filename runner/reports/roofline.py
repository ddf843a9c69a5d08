"""Throughput against arithmetic intensity. Needs matplotlib, which is optional."""

import importlib.util
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from generators.config import GemmConfig
from generators.errors import InputError
from runner.results.result import Result
from runner.results.timing import Timing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = (".png", ".svg", ".pdf")
_MARKERS = ("o", "s", "^", "D", "v", "*")
_GIGA_PER_TERA = 1e3
_ROOF_OVERHANG = 2  # The factor by which the roof reaches past the outermost points.


def check_can_plot(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a plot's name must end in one of {', '.join(_FORMATS)}")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("a plot needs matplotlib: run `pip install matplotlib`")


def roofline(results: Sequence[Result], path: Path, peak_tflops: float | None, peak_gbps: float | None) -> bytes:
    """The roof is the peaks that are given, or else the best that any of these kernels reached."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", yscale="log", xlabel="arithmetic intensity (FLOP per byte)", ylabel="TFLOP/s")
    axes.grid(alpha=0.3)
    _draw_kernels(axes, results)
    timings = [result.timing for result in results if result.timing]
    _draw_roof(axes, timings, peak_tflops=peak_tflops, peak_gbps=peak_gbps)
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix.removeprefix(".").lower())
    return picture.getvalue()


def _draw_kernels(axes: "Axes", results: Sequence[Result]) -> None:
    """One series for each operand type and target."""
    series: dict[str, list[Timing]] = {}
    for result in results:
        if result.timing:
            label = f"{GemmConfig.parse(result.config_id).operand_element_type} on {result.target}"
            series.setdefault(label, []).append(result.timing)
    markers = itertools.cycle(_MARKERS)
    for label, timings in sorted(series.items()):
        axes.scatter(
            x=[timing.arithmetic_intensity for timing in timings],
            y=[timing.tflops for timing in timings],
            label=label,
            marker=next(markers),
        )


def _draw_roof(axes: "Axes", timings: Sequence[Timing], peak_tflops: float | None, peak_gbps: float | None) -> None:
    tflops = peak_tflops or max(timing.tflops for timing in timings)
    gbps = peak_gbps or max(timing.gigabytes_per_second for timing in timings)
    ridge = _GIGA_PER_TERA * tflops / gbps  # Below this intensity memory is the limit, and above it arithmetic.
    intensities = [ridge, *(timing.arithmetic_intensity for timing in timings)]
    corners = [min(intensities) / _ROOF_OVERHANG, ridge, max(intensities) * _ROOF_OVERHANG]
    heights = [min(tflops, intensity * gbps / _GIGA_PER_TERA) for intensity in corners]
    label = f"{tflops:.3g} TFLOP/s ({_origin(peak_tflops)}), {gbps:.3g} GB/s ({_origin(peak_gbps)})"
    axes.plot(corners, heights, linestyle="--", color="gray", label=label)


def _origin(peak: float | None) -> str:
    return "peak" if peak else "best seen"
