"""Papers: claims, and the TOML file that holds them."""

from ldbounds.papers.loading import built_in_papers, load_paper
from ldbounds.papers.paper import Claim, Paper, Sweep, Variable

__all__ = ["Claim", "Paper", "Sweep", "Variable", "built_in_papers", "load_paper"]
