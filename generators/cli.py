"""`python -m generators`: choose configs, then list them or write them."""

import argparse
import json
import shlex
import sys
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from generators.config import GemmConfig
from generators.default_shapes import default_fields
from generators.element_types import ELEMENT_TYPES, MX_FORMATS, element_type
from generators.errors import InputError, exit_status
from generators.files import file_identity, read_text
from generators.operations.dialect import DialectError
from generators.options import OPTIONS, shape, size
from generators.sizes import ShapeError
from generators.suite import product
from generators.suite.folder import DEFAULT_FOLDER, folder_files, write_folder
from generators.suite.selector import variant
from generators.suite.suite_file import SUFFIX, write_suite
from generators.type_spellings import type_fields

__all__ = ["DEFAULT_FOLDER", "add_arguments", "execute", "main"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An option that takes a value may be repeated, and the lists are multiplied."
    _add_type_options(parser)
    _add_shape_options(parser)
    _add_operation_options(parser)
    _add_output_options(parser)


def _add_type_options(parser: argparse.ArgumentParser) -> None:
    types = parser.add_argument_group("types")
    operands = [name for name, element in ELEMENT_TYPES.items() if not element.is_exponent]
    types.add_argument(
        "--dtype",
        action="append",
        metavar="T",
        help=f"operand type (default f16): {', '.join([*operands, *MX_FORMATS])}; or a mix, as in f16xi8/f32/f16",
    )
    types.add_argument("--acc-type", metavar="T", help="accumulator type (default f32, f64 or i32)")
    result = types.add_mutually_exclusive_group()
    result.add_argument("--result-type", metavar="T", help="result type (default: the operand's)")
    result.add_argument("--raw-accumulators", action="store_true", help="return the accumulator as it is")


def _add_shape_options(parser: argparse.ArgumentParser) -> None:
    shapes = parser.add_argument_group("shapes")
    shapes.add_argument("--shape", action="append", metavar="MxNxK", help="default: edge and model shapes")
    shapes.add_argument("--variant", action="append", metavar="NN|NT|TN|TT", help="which operands are transposed")
    shapes.add_argument(
        "--from",
        action="append",
        dest="files",
        type=Path,
        metavar="FILE",
        help="take GEMMs from a BLAS log, a table of shapes, a Hugging Face config.json, or a model in MLIR or ONNX",
    )
    shapes.add_argument(
        "--tokens",
        action="append",
        metavar="N",
        help="the value of a model's dynamic sizes, or the rows of a config.json's projections",
    )


def _add_operation_options(parser: argparse.ArgumentParser) -> None:
    operations = parser.add_argument_group("operations")
    for option in OPTIONS:
        flag = "--" + option.field.replace("_", "-")
        if option.metavar:
            operations.add_argument(flag, action="append", metavar=option.metavar, help=option.help)
        else:
            operations.add_argument(flag, action="append_const", const=True, help=option.help)


def _add_output_options(parser: argparse.ArgumentParser) -> None:
    output = parser.add_argument_group("output").add_mutually_exclusive_group()
    output.add_argument(
        "--out",
        type=Path,
        default=DEFAULT_FOLDER,
        metavar="DIR",
        help=f"a folder for the MLIR (default {DEFAULT_FOLDER}), or a suite file, NAME{SUFFIX}",
    )
    output.add_argument("--list", action="store_true", help="print one ID per line")
    output.add_argument("--json", action="store_true", help="print one JSON object per line")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.files and not (arguments.list or arguments.json):
        _refuse_to_replace(arguments.files, out=arguments.out)
    configs = list(dict.fromkeys(_from_flags(arguments) + _from_files(arguments)))
    product.check_count(len(configs))
    if arguments.list:
        print("\n".join(config.id for config in configs))
    elif arguments.json:
        print("\n".join(_as_json(config) for config in configs))
    else:
        _write(arguments.out, configs)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m generators", description="Write GEMMs as MLIR.")
    add_arguments(parser)
    return exit_status(lambda: execute(parser.parse_args(argv)))


def _as_json(config: GemmConfig) -> str:
    values = {field.name: getattr(config, field.name) for field in fields(config)}
    return json.dumps({"id": config.id} | values)


def _type_axis(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    chosen = {"accumulator_element_type": arguments.acc_type, "result_element_type": arguments.result_type}
    overrides = {field: element_type(name).name for field, name in chosen.items() if name is not None}
    return [type_fields(spelling) | overrides for spelling in arguments.dtype or ["f16"]]


def _option_axes(arguments: argparse.Namespace) -> list[product.Axis]:
    axes: list[product.Axis] = []
    for option in OPTIONS:
        if values := getattr(arguments, option.field):
            axes.append([{option.field: option.normalize(value)} for value in values])
    return axes


def _variant_axis(arguments: argparse.Namespace) -> product.Axis:
    return [product.variant_fields(variant(text)) for text in arguments.variant or []]


def _config(values: dict[str, Any], raw_accumulators: bool) -> GemmConfig:
    config = GemmConfig(**values)
    if raw_accumulators:
        return replace(config, result_element_type=config.accumulator_element_type)
    return config


def _from_flags(arguments: argparse.Namespace) -> list[GemmConfig]:
    if arguments.files and not arguments.shape:
        return []
    options = _option_axes(arguments)
    if arguments.shape:
        shapes = [product.shape_fields(shape(text)) for text in arguments.shape]
    else:
        shapes = default_fields(with_variants=not arguments.variant, with_options=not options)
    variants = _variant_axis(arguments) or [{}]
    axes = [_type_axis(arguments), shapes, variants, *options]
    product.check_count(product.count(axes))
    configs, refusals = [], []
    for values in product.combinations(axes):
        try:
            configs.append(_config(values, raw_accumulators=arguments.raw_accumulators))
        except InputError as error:
            refusals.append(error)
    # Not every default shape suits every operation and dialect. What the user spelled out must.
    for refusal in refusals:
        if arguments.shape or not configs or not isinstance(refusal, ShapeError | DialectError):
            raise refusal
    for reason in dict.fromkeys(str(refusal) for refusal in refusals if isinstance(refusal, DialectError)):
        _note(f"left out some cases, since {reason}")
    return configs


def _from_files(arguments: argparse.Namespace) -> list[GemmConfig]:
    if not arguments.files:
        if arguments.tokens:
            raise InputError("--tokens needs --from with a model or its config.json")
        return []
    from generators.importers import Flags, read_file

    flags = Flags(
        dtypes=[type_fields(spelling) for spelling in arguments.dtype or []],
        accumulator=None if arguments.acc_type is None else element_type(arguments.acc_type).name,
        result=None if arguments.result_type is None else element_type(arguments.result_type).name,
        raw_accumulators=arguments.raw_accumulators,
        variants=_variant_axis(arguments),
        tokens=[_token_count(text) for text in arguments.tokens or []],
        operations=_option_axes(arguments),
    )
    configs: dict[GemmConfig, None] = {}
    for path in arguments.files:
        imported = read_file(path, flags)
        for note in imported.notes:
            _note(note)
        for warning in imported.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        configs.update(dict.fromkeys(imported.configs))
        product.check_count(len(configs))
    unused = flags.unused()
    if "--tokens" in unused:
        raise InputError("--tokens needs --from with a model or its config.json")
    if unused and not arguments.shape:
        _note(f"{', '.join(unused)} changed nothing: a file's own types and transposes stand")
    return list(configs)


def _token_count(text: str) -> int:
    try:
        return size(text)
    except InputError as error:
        raise InputError(f"--tokens: {error}") from None


def _refuse_to_replace(inputs: Sequence[Path], out: Path) -> None:
    replaced = {file_identity(path) for path in (out, *folder_files(out))}
    for path in inputs:
        if file_identity(path) in replaced:
            raise InputError(f"--out {out} would replace {path}, which --from reads; choose another --out")


def _write(out: Path, configs: list[GemmConfig]) -> None:
    if out.name.endswith(SUFFIX):
        _write_suite_file(out, configs)
    else:
        _write_folder(out, configs)
    place = shlex.quote(str(out))
    tested = "suites/" if out == DEFAULT_FOLDER else place
    print(f"Next, run one of:\n  gemmcheck run {place}\n  pytest {tested}")


def _write_suite_file(path: Path, configs: list[GemmConfig]) -> None:
    earlier_text = read_text(path) if path.is_file() else None
    write_suite(path, configs)
    if earlier_text is not None:
        # write_suite replaces only its own unchanged work, which is one list of IDs.
        _note_replaced_set(path, earlier_ids=tomllib.loads(earlier_text)["cases"][0]["ids"], configs=configs)
    print(f"Wrote {len(configs)} cases to {path}")


def _write_folder(folder: Path, configs: list[GemmConfig]) -> None:
    written = write_folder(folder, configs)
    for copy in written.copies:
        _note(f"{copy.stem} had been edited; your version is kept as {copy}")
    _note_replaced_set(folder, earlier_ids=written.earlier_ids, configs=configs)
    print(f"Wrote {len(configs)} cases, as {written.kernels} kernels, to {folder}")


def _note_replaced_set(out: Path, earlier_ids: Collection[str], configs: list[GemmConfig]) -> None:
    gone = set(earlier_ids) - {config.id for config in configs}
    if gone:
        verb = "is" if len(gone) == 1 else "are"
        _note(f"replaced the earlier set in {out}: {len(gone)} of its {len(earlier_ids)} cases {verb} gone")


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
