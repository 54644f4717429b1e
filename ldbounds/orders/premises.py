"""What is known about the constants, and what had to be taken for granted."""

from collections.abc import Sequence

import sympy
from sympy import Expr

from ldbounds.formulas import Condition, to_text
from ldbounds.orders.differences import is_difference
from ldbounds.orders.monomials import Monomial, Undecided


class Premises:
    def __init__(self, where: Sequence[Condition]) -> None:
        self.statements: list[str] = []
        """Assumptions of the result, in words."""
        self.guesses: list[Expr] = []
        """The constant bases that no condition puts on one side of 1."""
        self.tight: list[Monomial] = []
        """Where one of these fails the derived cost still suffices, but a smaller one may too."""
        self._below_one: dict[Expr, bool] = {}
        self._given = {condition.left / condition.right for condition in where}
        for condition in where:
            if condition.right.is_Number and condition.right <= 1:
                self._below_one[condition.left] = True
            elif condition.left.is_Number and condition.left >= 1:
                self._below_one[condition.right] = False
            elif condition.relation != "=":
                self._below_one[condition.left / condition.right] = True
                self._below_one[condition.right / condition.left] = False

    def state(self, statement: str) -> None:
        if statement not in self.statements:
            self.statements.append(statement)

    def is_given(self, low: Expr, high: Expr) -> bool:
        """Whether low <= high is one of the conditions, or one of them divided through."""
        return high != 0 and low / high in self._given

    def at_most(self, low: Expr, high: Expr, source: Expr) -> None:
        if not self.is_given(low, high):
            self.state(f"{to_text(low)} <= {to_text(high)}, which {to_text(source)} needs")

    def below_one(self, constant: Expr) -> bool | None:
        return (constant - 1).is_negative if constant.is_number else self._below_one.get(constant)

    def guess_side(self, base: Expr, below: bool, is_constant: bool, source: Expr) -> None:
        if is_constant:
            self._below_one[base] = below
            self.guesses.append(base)
            self.state(f"{to_text(base)} {'<' if below else '>'} 1, in {to_text(source)}")

    def positive_constant(self, constant: Expr) -> None:
        """Symbols are positive. Any other constant is checked if it can be, and assumed positive if not."""
        if constant.is_number:
            if not constant.is_positive:
                raise Undecided(constant, "is not positive, and only positive quantities have an order")
        elif constant.is_Mul or constant.is_Pow or (constant.is_Add and not is_difference(constant)):
            for part in [constant.base] if constant.is_Pow else constant.args:
                self.positive_constant(part)
        elif isinstance(constant, sympy.log) and self.below_one(constant.args[0]):
            raise Undecided(constant, "is negative, and only positive quantities have an order")
        elif not constant.is_Symbol and not isinstance(
            constant, sympy.exp | sympy.Abs | sympy.Max | sympy.Min
        ):
            self.state(f"{to_text(constant)} > 0")
