"""Regularised solutions of linear systems: TTLS, TLS, TSVD and Tikhonov."""

from jaxsmooth.linalg.solvers import (
    TikhonovSolution,
    TruncatedSolution,
    tikhonov,
    tls,
    tsvd,
    ttls,
)

__all__ = ["TikhonovSolution", "TruncatedSolution", "tikhonov", "tls", "tsvd", "ttls"]
