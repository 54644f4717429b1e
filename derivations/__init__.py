"""The built-in papers, as data."""
