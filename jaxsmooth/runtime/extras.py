"""Naming the optional dependency that a failed import stands for."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn an `ImportError` into one that gives the command that installs `extra`."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'this needs the {extra} extra; in the jaxsmooth folder, run pip install ".[{extra}]"'
        ) from error
