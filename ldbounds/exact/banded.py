"""A Markov chain whose matrix is block tridiagonal, and linear solves with it that never subtract.

Ordinary elimination loses a spectral gap of 1e-12 in the rounding of 1 - P_ii. Following Grassmann,
Taksar and Heyman, the diagonal is never formed: it is the sum of the rates of leaving, all positive.
"""

import numpy as np

from ldbounds.exact.measured import Unavailable

_SHORT_STAY = 2000.0  # LAPACK's inverse of a block has a relative error of eps × the steps spent in it


class BandedChain:
    """`blocks[i]` holds the probabilities from block i to blocks i - 1, i and i + 1, side by side.

    The last block is padded with states that nothing enters or leaves.
    """

    def __init__(self, blocks: np.ndarray, states: int) -> None:
        self.blocks, self.states = blocks, states
        self.width = blocks.shape[1]

    def in_blocks(self, vector: np.ndarray, padding: float = 0.0) -> np.ndarray:
        padded = np.full(self.blocks.shape[:2], padding)
        padded.reshape(-1)[: self.states] = vector
        return padded

    def step(self, law: np.ndarray) -> np.ndarray:
        """law·P."""
        sent = (self.in_blocks(law)[:, None, :] @ self.blocks).reshape(-1, 3, self.width)
        result = sent[:, 1].copy()
        result[:-1] += sent[1:, 0]
        result[1:] += sent[:-1, 2]
        return result.reshape(-1)[: self.states]


class Resolvent:
    """The map f -> f·(diag(killing) + I - P)^-1, by block elimination."""

    @np.errstate(all="ignore")
    def __init__(self, chain: BandedChain, killing: np.ndarray | float) -> None:
        self._chain = chain
        back, within, self._onward = np.split(chain.blocks, 3, axis=2)
        lost = chain.in_blocks(np.broadcast_to(killing, chain.states), padding=1.0)
        leaving = self._onward.sum(axis=2)
        self._inverses = [_visits(within[0], lost[0] + leaving[0])]
        self._returns = []
        for i in range(1, len(within)):
            visits = back[i] @ self._inverses[-1]
            lost[i] += visits @ lost[i - 1]
            self._returns.append(visits)
            self._inverses.append(_visits(within[i] + visits @ self._onward[i - 1], lost[i] + leaving[i]))

    @np.errstate(all="ignore")
    def __call__(self, source: np.ndarray) -> np.ndarray:
        rows = list(self._chain.in_blocks(source))
        rows[0] = rows[0].dot(self._inverses[0])
        for i in range(1, len(rows)):
            rows[i] = (rows[i] + rows[i - 1] @ self._onward[i - 1]).dot(self._inverses[i])
        for i in range(len(rows) - 2, -1, -1):
            rows[i] += rows[i + 1].dot(self._returns[i])
        result = np.concatenate(rows)[: self._chain.states]
        if not np.abs(result).max() < 1e290:
            raise Unavailable("the chain leaves a well less than once in 1e290 steps")
        return result


def _visits(moves: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """Expected visits to each state before an exit: (I - moves)^-1, with the diagonal of `moves` implied."""
    size = len(exits)
    if size == 1:
        return 1 / exits[:, None]
    matrix = -moves
    np.fill_diagonal(matrix, 0.0)
    np.fill_diagonal(matrix, exits - matrix.sum(axis=1))
    try:
        # The transpose is dominant by columns, so LAPACK does not pivot and subtracts only on the diagonal.
        inverse = np.linalg.inv(matrix.T).T
        if np.abs(inverse).sum(axis=1).max() < _SHORT_STAY:
            return inverse
    except np.linalg.LinAlgError:
        pass
    first, second = slice(size // 2), slice(size // 2, size)
    head = _visits(moves[first, first], exits[first] + moves[first, second].sum(axis=1))
    entering, leaving = moves[second, first] @ head, head @ moves[first, second]
    tail = _visits(
        moves[second, second] + entering @ moves[first, second], exits[second] + entering @ exits[first]
    )
    result = np.empty((size, size))
    result[second, second] = tail
    result[second, first] = tail @ entering
    result[first, second] = leaving @ tail
    result[first, first] = head + leaving @ result[second, first]
    return result
