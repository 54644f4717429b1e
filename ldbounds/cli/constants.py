from typing import Annotated

import typer

from ldbounds.cli import options


def command(
    objective: options.Objective,
    m: Annotated[
        float | None, typer.Option("--m", help="The m of dissipativity. Default: the best one.")
    ] = None,
    beta: Annotated[
        float, typer.Option("--beta", help="The inverse temperature for which m is chosen.")
    ] = 1.0,
    dimension: options.Dimension = None,
    data: options.Data = None,
    features: options.Features = None,
    as_json: options.Json = False,
) -> None:
    """Certify an objective's smoothness, dissipativity, minimum and convexity on all of R^d.

    Example: ldbounds constants 'x^2/2 + cos(3*x)' --m 0.5
    """
    from ldbounds import certify, objectives

    vectors = options.assignments(features, "--features")
    function = objectives.objective(objective, dimension=dimension, data=data, features=vectors)
    options.show(certify.constants(function, m, beta=beta), as_json)
