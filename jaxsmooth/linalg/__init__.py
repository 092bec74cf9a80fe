"""Regularised solutions of linear systems: TTLS, TLS, TSVD and Tikhonov."""
