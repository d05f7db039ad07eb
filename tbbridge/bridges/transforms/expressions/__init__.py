"""The expressions of `table -c`, --derive and --where. Python parses them, and never runs them."""
