"""The built-in papers, as data. A report takes those in `FIRST` in this order, and then the rest by name."""

FIRST = ("xu2018", "raginsky2017", "lee2022")
