"""The smoothers, and the table through which everything else reaches them."""
