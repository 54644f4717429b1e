"""The words that tie a paper's symbols, assumptions and claims to things that can be computed.

A unit (p, q) says that a value is multiplied by s^p a^q when F(x) is replaced by a F(x/s).
"""

from dataclasses import dataclass

Unit = tuple[int, int]


@dataclass(frozen=True)
class Meaning:
    """What a symbol can stand for."""

    unit: Unit = (0, 0)
    whole: bool = False


SETTINGS = {
    "step-size": Meaning((2, -1)),
    "inverse-temperature": Meaning((0, -1)),
    "steps": Meaning(whole=True),
    "batch-size": Meaning(whole=True),
    "epoch-length": Meaning(whole=True),
    "dimension": Meaning(whole=True),
    "accuracy": Meaning(),
    "momentum": Meaning(),
    "friction": Meaning(),
}
"""Chosen for each run, so a sweep can set or vary them."""

CONSTANTS = {
    "components": Meaning(whole=True),
    "smoothness": Meaning((-2, 1)),
    "component-smoothness": Meaning((-2, 1)),
    "coordinate-smoothness": Meaning((-2, 1)),
    "mean-coordinate-smoothness": Meaning((-2, 1)),
    "strong-convexity": Meaning((-2, 1)),
    "pl-constant": Meaning((-2, 1)),
    "dissipativity-slope": Meaning((-2, 1)),
    "dissipativity-offset": Meaning((0, 1)),
    "gradient-offset": Meaning((-1, 1)),
    "second-moment": Meaning((-2, 2)),
    "variance": Meaning((-2, 2)),
    "noise-at-minimum": Meaning((-2, 2)),
    "initial-distance": Meaning((1, 0)),
    "initial-gap": Meaning((0, 1)),
    "initial-w2": Meaning((1, 0)),
}
"""Computed from the objective and the start."""

COMPUTED = CONSTANTS.keys() - {"dissipativity-slope"}
"""The constants that cannot be set. Any dissipativity slope below a limit is valid, with its own offset."""

SHARED_PARAMETERS = {"eta": "step-size", "beta": "inverse-temperature"}
"""What these letters mean in every built-in algorithm."""

SCHEDULE = "step-schedule"
"""The meaning of a symbol such as eta_t: the step size of step t, for a claim about any schedule."""

MEANINGS = SETTINGS | CONSTANTS | {SCHEDULE: SETTINGS["step-size"]}

PROPERTIES = {
    "smooth": r"\|\nabla F(x) - \nabla F(y)\| \le <smoothness> \|x - y\|",
    "smooth-components": r"\|\nabla f_i(x) - \nabla f_i(y)\| \le <component-smoothness> \|x - y\|",
    "coordinate-smooth": r"|\nabla_j F(x + h e_j) - \nabla_j F(x)| \le <coordinate-smoothness> |h|",
    "convex": r"F(y) \ge F(x) + \langle \nabla F(x), y - x \rangle",
    "convex-components": r"f_i(y) \ge f_i(x) + \langle \nabla f_i(x), y - x \rangle",
    "strongly-convex": (
        r"F(y) \ge F(x) + \langle \nabla F(x), y - x \rangle + \frac{<strong-convexity>}{2} \|y - x\|^2"
    ),
    "polyak-lojasiewicz": r"\|\nabla F(x)\|^2 \ge 2 <pl-constant> (F(x) - F^\star)",
    "dissipative": (
        r"\langle \nabla F(x), x \rangle \ge <dissipativity-slope> \|x\|^2 - <dissipativity-offset>"
    ),
    "bounded-second-moment": r"\mathbb{E}_i \|\nabla f_i(x)\|^2 \le <second-moment>",
    "bounded-variance": r"\mathbb{E}_i \|\nabla f_i(x) - \nabla F(x)\|^2 \le <variance>",
    "unbiased": r"\mathbb{E}[g \mid x] = \nabla F(x)",
    "bounded-below": r"F(x) \ge F^\star",
}
"""What an assumption can require, for all x and y, with <meaning> in place of the paper's symbol."""


@dataclass(frozen=True)
class Quantity:
    """What a claim can bound. In `latex`, <steps> stands for the paper's symbol."""

    latex: str
    unit: Unit
    uses_steps: bool = True
    lag: int = 0
    """How many steps before the end of the run it is taken."""


QUANTITIES = {
    "I1": Quantity(r"\left|\mathbb{E}F(X_{<steps>}) - \mathbb{E}F(X^\mu)\right|", (0, 1)),
    "I2": Quantity(r"\left|\mathbb{E}F(X^\mu) - \mathbb{E}F(X^\pi)\right|", (0, 1), uses_steps=False),
    "I3": Quantity(r"\mathbb{E}F(X^\pi) - F^\star", (0, 1), uses_steps=False),
    "gap": Quantity(r"\left|\mathbb{E}F(Y_{<steps>}) - \mathbb{E}F(X_{<steps>})\right|", (0, 1)),
    "error": Quantity(r"\mathbb{E}F(x_{<steps>}) - F^\star", (0, 1)),
    "previous-error": Quantity(r"\mathbb{E}F(x_{<steps> - 1}) - F^\star", (0, 1), lag=1),
    "average-error": Quantity(r"\mathbb{E}F(\bar{x}_{<steps>}) - F^\star", (0, 1)),
    "least-error": Quantity(r"\min_{j < <steps>} \mathbb{E}F(x_j) - F^\star", (0, 1)),
    "mean-error": Quantity(r"\frac{1}{<steps>} \sum_{j < <steps>} \mathbb{E}F(x_j) - F^\star", (0, 1)),
    "gradient": Quantity(r"\mathbb{E}\|\nabla F(x_{<steps>})\|^2", (-2, 2)),
    "least-gradient": Quantity(r"\min_{j < <steps>} \mathbb{E}\|\nabla F(x_j)\|^2", (-2, 2)),
    "mean-gradient": Quantity(r"\frac{1}{<steps>} \sum_{j < <steps>} \mathbb{E}\|\nabla F(x_j)\|^2", (-2, 2)),
    "distance": Quantity(r"\mathbb{E}\|x_{<steps>} - x^\star\|^2", (2, 0)),
    "average-distance": Quantity(r"\mathbb{E}\|\bar{x}_{<steps>} - x^\star\|^2", (2, 0)),
    "W2": Quantity(r"W_2(\nu_{<steps>}, \pi)", (1, 0)),
    "KL": Quantity(r"\mathrm{KL}(\nu_{<steps>} \,\|\, \pi)", (0, 0)),
    "TV": Quantity(r"\mathrm{TV}(\nu_{<steps>}, \pi)", (0, 0)),
}
"""A run starts at x_0 and takes K steps; the averaged iterate is (x_0 + ... + x_{K-1})/K."""
