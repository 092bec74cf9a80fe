"""The arguments of ``jaxsmooth fit``."""

import argparse
import ast
import contextlib
from typing import Any

from jaxsmooth.core.curve import MAX_DERIVATIVE
from jaxsmooth.smoothers.signatures import methods_by_option
from jaxsmooth.smoothers.table import METHODS

_INTERVALS = ("pointwise", "simultaneous", "prediction", "none")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of the subcommand."""
    parser.add_argument(
        "file", metavar="FILE", help="a text table, .xlsx or .parquet; - is standard input"
    )
    _add_columns(parser.add_argument_group("columns, by name or by position from 1"))
    _add_method(parser.add_argument_group("method"))
    _add_results(parser.add_argument_group("results"))
    _add_reading(parser.add_argument_group("reading, where the file leaves a doubt"))


def run(arguments: argparse.Namespace) -> None:
    """Fit the curves of a file, and report them."""
    from jaxsmooth.cli.workflow import fit_file  # pandas would slow --help

    fit_file(arguments, _given_options(arguments))


def _add_columns(group: Any) -> None:
    group.add_argument("--x", metavar="COLUMN", help="numbers or dates (default: the first)")
    y = group.add_mutually_exclusive_group()
    y.add_argument(
        "--y",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        help="one curve each (default: the next)",
    )
    y.add_argument("--all-y", action="store_true", help="fit every other column of numbers")
    group.add_argument("--by", metavar="COLUMN", help="fit one curve for each of its values")
    group.add_argument("--weights", metavar="COLUMN", help="relative precisions")


def _add_method(group: Any) -> None:
    group.add_argument(
        "--method", choices=METHODS, default=next(iter(METHODS)), help="default: %(default)s"
    )
    for option, methods in methods_by_option().items():
        group.add_argument(_flag(option), type=_literal, help=f"for {', '.join(methods)}")


def _add_results(group: Any) -> None:
    group.add_argument(
        "--output", metavar="OUT.csv", help="write the rows with their fit; - is standard output"
    )
    group.add_argument("--plot", metavar="OUT.png", help="draw the data, curve and interval")
    points = group.add_mutually_exclusive_group()
    points.add_argument("--grid", metavar="N", type=int, help="write the fit at N even points")
    points.add_argument("--at", metavar="FILE", help="write the fit at the x of another table")
    group.add_argument(
        "--deriv",
        type=int,
        choices=range(1, MAX_DERIVATIVE + 1),
        action="append",
        default=[],
        help="add the derivative of this order; may be repeated",
    )
    group.add_argument(
        "--interval", choices=_INTERVALS, default=_INTERVALS[0], help="default: %(default)s"
    )
    group.add_argument("--level", type=float, default=0.95, help="default: %(default)s")


def _add_reading(group: Any) -> None:
    group.add_argument("--separator", help="one character, 'tab' or 'space'")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    group.add_argument("--header", metavar="LINE", type=int, help="the line of names; 0 for none")
    group.add_argument("--encoding", default="utf-8", help="such as cp1252 (default: %(default)s)")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook (default: the first)")
    dates = group.add_mutually_exclusive_group()
    for first, example in (("day", "1 February"), ("month", "2 January")):
        dates.add_argument(
            f"--{first}-first",
            dest="day_first",
            action="store_const",
            const=first == "day",
            help=f"01/02/2024 is {example}",
        )
    dates.add_argument("--date-format", metavar="FORMAT", help="such as %%d.%%m.%%y")


def _given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {}
    for option, methods in methods_by_option().items():
        if (value := getattr(arguments, option)) is None:
            continue
        if arguments.method not in methods:
            raise ValueError(
                f"{_flag(option)} is not an option of {arguments.method}; "
                f"use --method {' or '.join(methods)}"
            )
        given[option] = value
    return given


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _literal(text: str) -> Any:
    """Read ``3``, ``1e-2``, ``inf`` or ``3,3`` as Python would, and anything else as a word."""
    for read in (ast.literal_eval, float):
        with contextlib.suppress(ValueError, SyntaxError):
            return read(text)
    return text
