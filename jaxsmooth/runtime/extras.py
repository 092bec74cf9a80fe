"""Naming the optional dependency that a failed import stands for."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(package: str) -> Iterator[None]:
    """Turn an `ImportError` into one that gives the command that installs `package`."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"this needs {package}; run pip install {package}") from error
