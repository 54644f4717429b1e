"""Applying a linear map of matrices many times: one by one, or by squaring its matrix."""

from collections.abc import Callable

import numpy as np

from ldbounds.exact.measured import Unavailable

CALL = 500_000  # the overhead of one step, in multiplications
_MAX_ENTRIES = 1_000_000


class Power:
    """`function` acts on arrays of `shape`, linearly in the last two axes, and allows more leading axes."""

    def __init__(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        shape: tuple[int, ...],
        work: float,
        most: int,
        budget: float,
    ) -> None:
        """One call takes `work` multiplications out of `budget`, and about `most` calls are wanted."""
        self._function, self._shape, self._work = function, shape, work + CALL
        self._size = size = shape[-1] ** 2
        entries = np.prod(shape) * size
        squaring = size * (work + entries * most.bit_length())
        self._squares: list[np.ndarray] = []
        self._is_squared = entries <= _MAX_ENTRIES and squaring < most * self._work
        self._budget = budget

    def work(self, times: int) -> float:
        if self._is_squared:
            return float(np.prod(self._shape)) * self._size * times.bit_length()
        return times * self._work

    def __call__(self, state: np.ndarray, times: int) -> np.ndarray:
        if not self._is_squared:
            return self._one_by_one(state, times)
        flat = np.moveaxis(state.reshape(-1, *self._shape[:-2], self._size), 0, -2)
        for bit in range(times.bit_length()):
            if bit == len(self._squares):
                self._squares.append(self._squares[-1] @ self._squares[-1] if bit else self._matrix())
            if times >> bit & 1:
                flat = flat @ self._squares[bit]
        return np.moveaxis(flat, -2, 0).reshape(state.shape)

    def _matrix(self) -> np.ndarray:
        basis = np.eye(self._size).reshape(self._size, *[1] * (len(self._shape) - 2), *self._shape[-2:])
        images = self._function(np.broadcast_to(basis, (self._size, *self._shape)))
        return np.moveaxis(images.reshape(*images.shape[:-2], self._size), 0, -2)

    def _one_by_one(self, state: np.ndarray, times: int) -> np.ndarray:
        for done in range(times):
            self._budget -= self._work
            if self._budget < 0:
                raise too_long()
            state, before = self._function(state), state
            if done % 32 == 31 and _has_settled(state, before):
                break
        return state


def too_long() -> Unavailable:
    return Unavailable("the closed form would take too long for so many steps; raise the effort")


def _has_settled(state: np.ndarray, before: np.ndarray) -> bool:
    """Whether a matrix of second moments changes only by rounding."""
    scales = np.sqrt(np.abs(np.einsum("...ii->...i", state))) + 1e-150
    return not (np.abs(state - before) > 2e-15 * scales[..., None] * scales[..., None, :]).any()
