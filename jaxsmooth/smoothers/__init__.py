"""The smoothers. `table.METHODS` lists them."""
