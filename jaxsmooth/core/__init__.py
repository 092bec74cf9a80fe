"""What every smoother shares: clean samples, curves, criteria, the search and the fit."""
