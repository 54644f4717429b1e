"""The plain NumPy peer: all chains in one array, with gradients written by hand."""

import numpy as np

CHECKPOINTS = 50


def run(value, gradient, dimension, chains, steps, eta, beta, n=1, batch=0, epoch=0):
    """The mean of F at up to 50 checkpoints. GLD if batch is 0, SGLD if epoch is 0, else SVRG-LD."""
    random, x, means = np.random.default_rng(0), np.ones((chains, dimension)), []
    for t in range(steps):
        if epoch and t % epoch == 0:
            snapshot, anchor = x, gradient(x)
        if batch:
            rows = subsets(random, chains, n, batch)
            estimate = gradient(x, rows) - gradient(snapshot, rows) + anchor if epoch else gradient(x, rows)
        else:
            estimate = gradient(x)
        x = x - eta * estimate + np.sqrt(2 * eta / beta) * random.standard_normal(x.shape)
        if (t + 1) % max(1, steps // CHECKPOINTS) == 0:
            means.append(value(x).mean())
    return np.array(means)


def subsets(random, chains, n, batch):
    if batch > chains:
        return np.array([random.choice(n, batch, replace=False, shuffle=False) for _ in range(chains)])
    rows = random.integers(np.arange(n - batch, n)[:, None] + 1, size=(batch, chains))
    for k in range(1, batch):
        rows[k, (rows[:k] == rows[k]).any(axis=0)] = n - batch + k
    return rows.T


def linear_model(a, y, loss, slope):
    """The value and gradient of the mean of loss(a_i·x, y_i) + 0.05|x|²."""

    def value(x):
        return loss(x @ a.T, y).mean(axis=1) + 0.05 * (x * x).sum(axis=1)

    def gradient(x, rows=None):
        if rows is None:
            return slope(x @ a.T, y) @ a / len(y) + 0.1 * x
        chosen = a[rows]
        weights = slope((chosen @ x[:, :, None])[..., 0], y[rows])
        return (weights[:, None, :] @ chosen)[:, 0] / rows.shape[1] + 0.1 * x

    return value, gradient


def regression(a, y):
    return linear_model(
        a, y, lambda z, y: np.log1p((z - y) ** 2), lambda z, y: 2 * (z - y) / (1 + (z - y) ** 2)
    )


def logistic(a, y):
    return linear_model(a, y, lambda z, y: np.log1p(np.exp(-y * z)), lambda z, y: -y / (1 + np.exp(y * z)))


def rosenbrock_gradient(x):
    u, v = x.T
    return np.stack([2 * (u - 1) - 20 * u * (v - u * u), 10 * (v - u * u)], axis=1) / 4


def ring_gradient(x):
    radius = np.sqrt(1 + (x * x).sum(axis=1, keepdims=True))
    return np.tanh(radius - 3) / radius * x


MANY_WELL = (lambda x: (x * x / 2 + np.cos(3 * x)).sum(axis=1), lambda x: x - 3 * np.sin(3 * x))
ROSENBROCK = (lambda x: ((1 - x[:, 0]) ** 2 + 5 * (x[:, 1] - x[:, 0] ** 2) ** 2) / 4, rosenbrock_gradient)
RING = (lambda x: np.log(np.cosh(np.sqrt(1 + (x * x).sum(axis=1)) - 3)), ring_gradient)
