"""Kernel regression: local polynomials of degree 0 to 2."""

from jaxsmooth.smoothers.kernel.regression import KernelFit, kernel_regression

__all__ = ["KernelFit", "kernel_regression"]
