"""A robust, nonconvex regression on the diabetes data that scikit-learn ships: 442 patients, 10 features.

With the Cauchy loss log(1 + r²), SVRG-LD reaches GLD's value for a small share of the gradients, while
SGLD's batch noise holds it higher. Needs scikit-learn. Run: python examples/diabetes.py
"""

from sklearn.datasets import load_diabetes

from ldbounds.objectives import objective
from ldbounds.simulation import simulate


def regression():
    features, progression = load_diabetes(return_X_y=True)
    columns = {"a": features, "y": progression}
    standardised = {name: (array - array.mean(axis=0)) / array.std(axis=0) for name, array in columns.items()}
    return objective("log(1 + (dot(a, x) - y)^2) + 0.005*norm(x)^2", data=standardised)


def compare():
    function = regression()
    settings = {"eta": 0.03, "beta": 1000, "steps": 1000, "batch": 5, "epoch": 50, "chains": 256}
    return {name: simulate(function, name, checkpoints=5, **settings) for name in ("gld", "sgld", "svrg-ld")}


if __name__ == "__main__":
    for name, result in compare().items():
        print(f"{name}\n{result}\n")
