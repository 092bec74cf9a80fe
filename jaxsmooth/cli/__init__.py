"""The ``jaxsmooth`` command. Nothing heavier than JAX is imported until a subcommand runs."""

import argparse
import contextlib
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import platformdirs

from jaxsmooth.cli import fit, study

_COMMANDS = {
    "fit": (fit, "Fit smooth curves to the columns of a table."),
    "study": (study, "Compare the methods in a Monte Carlo study."),
}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = _parser().parse_args(argv)
    _keep_compiled_programs()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = _show_warning
            arguments.run(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 0
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        _say("error", _cause(error))
        return 1
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say("error", f"{message}; see {self.prog} --help")
        self.exit(2)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="jaxsmooth", description="Smooth curves through noisy data.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, purpose) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _keep_compiled_programs() -> None:
    """Let later runs skip compiling, unless the user has a cache of their own or can have none."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError):
            folder = platformdirs.user_cache_dir("jaxsmooth", ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", folder)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say("note", str(message))


def _say(kind: str, message: str) -> None:
    print(f"jaxsmooth: {kind}: {' '.join(message.split())}", file=sys.stderr)
