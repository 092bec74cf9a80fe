"""The automatic rational fit: a sum of conjugate pole pairs, grown one pair at a time."""
