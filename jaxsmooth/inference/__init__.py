"""Tests and error measures, and refinement under other losses."""
