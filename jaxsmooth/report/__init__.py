"""Plots, data frames and rank tests: the home of matplotlib, pandas and SciPy."""
