"""The stationary law, the spectral gap and long runs of a banded chain, by Arnoldi's method on its inverse.

The inverse of I - P has the slow modes as its largest eigenvalues, so they keep their relative accuracy.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ldbounds.exact.banded import BandedChain, Resolvent
from ldbounds.exact.measured import EPSILON, Unavailable

Operator = Callable[[np.ndarray], np.ndarray]

_MAX_BASIS = 100
_MAX_LEAPS = 300
_SHORT_RUN = 48  # steps that are cheaper to take one by one


def equilibrium(chain: BandedChain, likely: int, overshoots: bool) -> tuple[np.ndarray, float, float]:
    """The stationary law, 1 - |second eigenvalue|, and the solver's error in that gap.

    `likely` is a state that the chain often visits. If steps `overshoot` a well, the second eigenvalue
    may be far from +1, and is also sought among the largest eigenvalues of P itself.
    """
    for _ in range(2):
        # Killing the chain at one state makes I - P invertible and changes nothing on sums of zero.
        source = np.eye(1, chain.states, likely)[0]
        solve = Resolvent(chain, source)
        law = solve(source)
        law /= law.sum()
        if law[likely] > 1e-3 * law.max():
            break
        likely = int(law.argmax())
    probe = _centred(np.random.default_rng(0).random(chain.states), law)

    for _, matrix, rest in _arnoldi(solve, probe, law):
        times, residuals = _ritz(matrix, rest)
        slowest = np.abs(times).argmax()
        if (residual := residuals[slowest] / abs(times[slowest])) < 1e-13:
            break
    rate = 1 / times[slowest]
    gap = (2 * rate.real - abs(rate) ** 2) / (1 + abs(1 - rate))
    error = abs(rate) * (10 * residual + 1e-12)

    if overshoots:
        *_, (_, matrix, rest) = _arnoldi(chain.step, probe, law)
        values, residuals = _ritz(matrix, rest)
        found = np.abs(values[(residuals < 1e-10) & (np.abs(1 - values) > 1e-3)])
        if 1 - found.max(initial=0) < gap - 1e-12:
            gap, error = 1 - found.max(), 1e-12
    return law, gap, error


def deviations(
    chain: BandedChain, stationary: np.ndarray, law: np.ndarray, steps: Sequence[int], tolerance: float
) -> Iterator[tuple[np.ndarray, float]]:
    """law·P^k - stationary for each k of the increasing `steps`, with an estimate of its l1 error.

    Time passes in leaps, each many times longer than the last, and shortened when one fails to converge.
    """
    deviation, now, error = law - stationary, 0, 0.0
    pending = list(reversed(steps))
    span, leaps = _SHORT_RUN, 0
    while pending:
        if pending[-1] == now or np.abs(deviation).sum() < 4 * EPSILON:
            yield (deviation if pending.pop() == now else 0 * deviation), error + 4 * EPSILON
            continue
        if (leaps := leaps + 1) > _MAX_LEAPS:
            raise Unavailable("the law of the iterates moves too far, or oscillates too long, to follow")
        span = min(span, pending[0] - now)
        if span <= _SHORT_RUN or pending[0] - now <= 6 * _SHORT_RUN:
            for _ in range(span):
                deviation, now = chain.step(deviation), now + 1
                if pending[-1] == now:
                    pending.pop()
                    yield deviation, error + 64 * EPSILON
            span *= 32
            continue
        leap = _Leap(chain, stationary, deviation, span, tolerance)
        if not leap.error <= tolerance:
            span //= 6
            continue
        error += leap.error + 64 * EPSILON
        while pending and pending[-1] <= now + span:
            yield leap.after(pending.pop() - now), error
        deviation, now = leap.after(span), now + span
        span *= 4096 if leap.size <= 8 else 32 if leap.size <= _MAX_BASIS // 2 else 1


class _Leap:
    """deviation·P^k for 0 <= k <= span, in a Krylov space of (shift + I - P)^-1."""

    def __init__(
        self, chain: BandedChain, stationary: np.ndarray, deviation: np.ndarray, span: int, tolerance: float
    ) -> None:
        shift = 16 / span
        checks = np.unique(np.ceil(np.append(span / 3.0 ** np.arange(10), 1)))
        length = _length(deviation)
        previous = np.zeros((len(checks), 0))
        for self._basis, matrix, rest in _arnoldi(Resolvent(chain, shift), deviation, stationary):
            self.size = len(matrix)
            times, self._modes = np.linalg.eig(matrix * shift)
            self._weights = length * np.linalg.solve(self._modes, np.eye(self.size, 1)[:, 0])
            with np.errstate(all="ignore"):
                rates = shift * (1 / times.astype(complex) - 1)
                self._logs = 0.5 * np.log1p(np.maximum(np.abs(rates) ** 2 - 2 * rates.real, EPSILON - 1))
                self._logs = self._logs + 1j * np.angle(1 - rates)
            # No mode of a Markov chain grows. One that seems to is rounding noise, or not yet converged.
            self._logs[~(self._logs.real * span < 1e-3)] = -1e3
            current = self._coordinates(checks)
            change = current - np.pad(previous, ((0, 0), (0, self.size - previous.shape[1])))
            self.error = EPSILON * np.abs(self._weights).sum()
            if rest:
                self.error += np.abs(change @ self._basis).sum(axis=1).max()
            if self.error <= tolerance:
                return
            previous = current

    def _coordinates(self, steps: np.ndarray) -> np.ndarray:
        return ((np.exp(steps[:, None] * self._logs) * self._weights) @ self._modes.T).real

    def after(self, steps: int) -> np.ndarray:
        return self._coordinates(np.array([float(steps)]))[0] @ self._basis


def _arnoldi(
    operator: Operator, start: np.ndarray, stationary: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Growing orthonormal bases of vectors that sum to zero, the operator in each, and what it leaves out."""
    limit = min(_MAX_BASIS, len(start) - 1)
    basis, matrix = np.empty((limit + 1, len(start))), np.zeros((limit + 1, limit))
    basis[0] = start / _length(start)
    report = 3
    for size in range(1, limit + 1):
        vector = _centred(operator(basis[size - 1]), stationary)
        for _ in range(2):
            overlaps = basis[:size] @ vector
            vector -= overlaps @ basis[:size]
            matrix[:size, size - 1] += overlaps
        rest = matrix[size, size - 1] = _length(vector)
        if rest <= 32 * EPSILON * np.abs(matrix[:size, :size]).max() or size == len(start) - 1:
            yield basis[:size], matrix[:size, :size], 0.0
            return
        basis[size] = vector / rest
        if size in (report, limit):
            yield basis[:size], matrix[:size, :size], rest
            report += 3 + size // 5


def _ritz(matrix: np.ndarray, rest: float) -> tuple[np.ndarray, np.ndarray]:
    """Approximate eigenvalues, and the residual of each."""
    scale = np.abs(matrix).max() or 1.0
    values, vectors = np.linalg.eig(matrix / scale)
    return values * scale, rest * np.abs(vectors[-1])


def _centred(vector: np.ndarray, stationary: np.ndarray) -> np.ndarray:
    return vector - vector.sum() * stationary


def _length(vector: np.ndarray) -> float:
    """The Euclidean norm, even where its square overflows."""
    scale = np.abs(vector).max()
    return float(scale and scale * np.linalg.norm(vector / scale))
