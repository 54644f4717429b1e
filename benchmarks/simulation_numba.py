"""The Numba peer: a loop for each workload, with fastmath, chains innermost and a thread a core."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit

CHECKPOINTS = 50
BLOCK = 256
"""Chains that advance together, so that they stay in cache."""

jit = njit(fastmath=True, nogil=True, error_model="numpy")


@jit
def double_well(random, x, steps, eta, spread, out):
    for mark in range(CHECKPOINTS):
        for _ in range(steps // CHECKPOINTS):
            for c in range(x.shape[1]):
                u = x[0, c]
                x[0, c] = u - eta * (u - 4 * u * math.exp(-u * u) + 0.2) + spread * random.standard_normal()
        for c in range(x.shape[1]):
            u = x[0, c]
            out[mark, c] = u * u / 2 + 2 * math.exp(-u * u) + u / 5


@jit
def many_well(random, x, steps, eta, spread, out):
    for mark in range(CHECKPOINTS):
        for _ in range(steps // CHECKPOINTS):
            for j in range(x.shape[0]):
                for c in range(x.shape[1]):
                    u = x[j, c]
                    x[j, c] = u - eta * (u - 3 * math.sin(3 * u)) + spread * random.standard_normal()
        for j in range(x.shape[0]):
            for c in range(x.shape[1]):
                out[mark, c] += x[j, c] ** 2 / 2 + math.cos(3 * x[j, c])


@jit
def residuals(a, y, x, i, out):
    out[:] = -y[i]
    for j in range(x.shape[0]):
        for c in range(x.shape[1]):
            out[c] += a[i, j] * x[j, c]


@jit
def regression(random, x, steps, eta, spread, out, a, y, batch, epoch):
    """SGLD if epoch is 0, else SVRG-LD."""
    (n, d), chains = a.shape, x.shape[1]
    snapshot, anchor = np.zeros_like(x), np.zeros_like(x)
    r, g, drawn, seen = np.empty(chains), np.empty(d), np.empty(batch, np.int64), np.zeros(n, np.bool_)
    for t in range(steps):
        if epoch and t % epoch == 0:
            snapshot[:], anchor[:] = x, 0
            for i in range(n):
                residuals(a, y, x, i, r)
                for c in range(chains):
                    r[c] = 2 * r[c] / (1 + r[c] * r[c]) / n
                for j in range(d):
                    for c in range(chains):
                        anchor[j, c] += r[c] * a[i, j]
        for c in range(chains):
            g[:] = 0
            for k in range(batch):
                i = int(random.random() * (n - batch + k + 1))
                drawn[k] = i = n - batch + k if seen[i] else i
                seen[i] = True
            for i in drawn:
                seen[i] = False
                u = -y[i]
                for j in range(d):
                    u += a[i, j] * x[j, c]
                weight = 2 * u / (1 + u * u)
                if epoch:
                    u = -y[i]
                    for j in range(d):
                        u += a[i, j] * snapshot[j, c]
                    weight -= 2 * u / (1 + u * u)
                for j in range(d):
                    g[j] += weight * a[i, j]
            for j in range(d):
                x[j, c] += spread * random.standard_normal() - eta * (
                    g[j] / batch + anchor[j, c] + 0.1 * x[j, c]
                )
        if (t + 1) % (steps // CHECKPOINTS) == 0:
            values = out[t // (steps // CHECKPOINTS)]
            for i in range(n):
                residuals(a, y, x, i, r)
                for c in range(chains):
                    values[c] += math.log(1 + r[c] * r[c]) / n
            values += 0.05 * (x * x).sum(axis=0)


def run(loop, dimension, chains, steps, eta, beta, threads, *extra):
    """The mean of F at each checkpoint."""
    size = min(BLOCK, chains // threads)

    def block(seed):
        out, random = np.zeros((CHECKPOINTS, size)), np.random.Generator(np.random.SFC64(seed))
        loop(random, np.ones((dimension, size)), steps, eta, math.sqrt(2 * eta / beta), out, *extra)
        return out.mean(axis=1)

    with ThreadPoolExecutor(threads) as pool:
        return np.mean(list(pool.map(block, range(chains // size))), axis=0)
