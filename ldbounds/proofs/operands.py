r"""Reading vectors, the objective and \nabla. The formula parser does the arithmetic around them."""

from abc import abstractmethod
from collections.abc import Callable

import sympy
from sympy import Expr

from ldbounds.errors import did_you_mean
from ldbounds.formulas.parser import Parser
from ldbounds.formulas.to_sympy import to_expr
from ldbounds.formulas.tokens import Token
from ldbounds.formulas.tree import Node, named
from ldbounds.formulas.vocabulary import BRACKETS
from ldbounds.proofs import terms as t
from ldbounds.proofs.letters import Letters

MAX_CHARACTERS = 5000
_CALLS = {"exp": t.Exp, "log": t.Log, "abs": t.Absolute, "min": t.Smaller, "max": t.Larger}


class TermParser(Parser):
    """Terms that the formula parser has no node for travel through it as numbered symbols."""

    def __init__(self, text: str, letters: Letters) -> None:
        super().__init__(letters.setting.paper.macros.expand(text), letters.known, {"dot": 2, "norm": 1})
        if len(self.source) > MAX_CHARACTERS:
            raise self.error(f"a line may have at most {MAX_CHARACTERS} characters. Split it.")
        self.is_latex, self.has_stars = True, False
        self.letters, self.setting = letters, letters.setting
        self.table: list[Expr] = []
        self.bound: dict[str, Expr] = {}
        self.summed: set[str] = set()  # every letter that has been bound
        self.subscripted: dict[str, Token] = {}  # whole names such as L_c, by their subscript
        self.kinds: dict[Expr, Expr] = {}  # the bound variables that are components or coordinates
        self.free: dict[Expr, str] = {}  # the letter of the free step, component and coordinate

    def read(self, part: Callable[[], Node]) -> Expr:
        token = self.token
        return self._term(part(), token)

    def step(self) -> Expr:
        """The script that comes next, which counts steps."""
        token, step = self.token, self.read(self.argument)
        if any(map(t.is_vector, t.subterms(step))):
            raise self.error("a step is a whole number, not a vector or a value at one.", token)
        return step

    def _node(self, term: Expr) -> Node:
        self.table.append(term)
        return named(str(len(self.table) - 1))

    def _term(self, node: Node, token: Token) -> Expr:
        if node.kind == "symbol":
            return self.table[int(node.text)]
        if node.kind in ("number", "constant"):
            return t.from_formula(to_expr(node))
        parts = [self._term(part, token) for part in node.args]
        vectors = [t.is_vector(part) for part in parts]
        kind = node.text or node.kind
        if kind in ("dot", "norm") or (kind == "add" and any(vectors)):
            if not all(is_vector or part == 0 for part, is_vector in zip(parts, vectors, strict=True)):
                raise self.error("from here on, a number stands where a vector must.", token)
        elif sum(vectors) > (kind in ("neg", "mul")) + (kind == "div" and vectors[0] and not vectors[1]):
            raise self.error(
                r"from here on, a vector stands where a number must. Use \|u\| or u^\top v.", token
            )
        match kind:
            case "add" | "mul":
                return (sympy.Add if kind == "add" else sympy.Mul)(*parts)
            case "neg":
                return -parts[0]
            case "div":
                return _quotient(*parts)
            case "pow" if parts[0].func is t.Norm and parts[1] == 2:
                return t.square(parts[0].args[0])
            case "pow":
                return t.Exp(parts[1]) if parts[0] == t.Exp(1) else t.Power(*parts)
            case "root":
                return t.Power(parts[0], _quotient(t.ONE, parts[1]))
            case "dot" | "norm":
                return (t.Inner if kind == "dot" else t.Norm)(*parts)
            case "log" if len(parts) == 2:
                return t.over(t.Log(parts[0]), t.Log(parts[1]))
        return _CALLS[kind](*parts) if kind in _CALLS else t.Opaque(sympy.Symbol(kind), *parts)

    def continues_product(self) -> bool:
        return (self.token.text == r"\nabla" and not self.token.after_gap) or super().continues_product()

    def operand(self) -> Node:
        token = self.token
        node = self._node(self._gradient()) if self.accept(r"\nabla") else super().operand()
        if self.token.text != "_":
            return node
        if not t.is_vector(vector := self._term(node, token)):
            raise self.error("only a vector has coordinates. Remove this subscript.")
        return self._node(t.Inner(vector, t.Unit(self._index(t.COORDINATES))))

    def _letter(self) -> str:
        """A letter with its accents, and without its scripts. Bold type makes no difference."""
        name = self._base().name.replace("_bf", "")
        if self.token.text == "^" and self.peek(length := 1 + self.group_length(1)).text == "_":
            start, end = self.position, self.position + length + 1 + self.group_length(length + 1)
            self.tokens[start:end] = self.tokens[start + length : end] + self.tokens[start : start + length]
        return name

    def _named(self, may_be_called: bool = True) -> Node:
        token, letters = self.token, self.letters
        self.settle_word()
        if (
            self.token.text in ("exp", "log", "min", "max", "sqrt", "abs")
            and self.token.text not in self.known
        ):
            return self.function(self.take().text, token)
        position, tokens = self.position, list(self.tokens)
        name = self.symbol().name
        whole = self.bound.get(name, letters.terms.get(name, letters.terms.get(name.replace("_bf", ""))))
        if whole is not None:
            if "_" in name:
                self.subscripted[name.rpartition("_")[2]] = token
            return self._node(whole)
        self.position, self.tokens = position, tokens
        letter = self._letter()
        if letter in letters.indexed and self.accept("_"):
            return self._node(letters.indexed[letter](self.step()))
        if letter in ("E", "E_bb"):
            return self._node(self.expectation())
        if letter in letters.objective:
            return self._node(self._applied(t.Value, t.PartValue))
        if letter == "e":
            return self._node(t.Unit(self._index(t.COORDINATES)) if self.token.text == "_" else t.Exp(1))
        if letter == "L" and self.setting.is_weighted and self.token.text == "_":
            return self._node(t.Curvature(self._index(t.COORDINATES)))
        if (
            letter in letters.algorithms
            and self.token.text == "^"
            and (above := self._above(letter)) is not None
        ):
            return self._node(above)
        if self.token.text == "'" or name.endswith(("_star", "_prime")):
            letter = name  # a marked letter is not the plain one
        if letter in letters.vectors and (letter == name.replace("_bf", "") or letter not in letters.indexed):
            return self._node(t.Vector(sympy.Symbol(letter)))
        if letter in letters.steps and letter == name:
            return self._node(self._free(t.STEP, letter, token))
        if letter in letters.indexed:
            raise self.error(f"{letter} needs its step as a subscript.", token)
        hint = did_you_mean(name, letters.known)
        raise self.error(f"{name} is not under [symbols], [notation] or `let`. {hint}", token)

    def _above(self, letter: str) -> Expr | None:
        r"""X^\mu and X^\pi, which have the stationary and the Gibbs law, or x^{t} with its step above."""
        script = [self.peek(i + 1).text for i in range(self.group_length(1))]
        inside = [text for text in script if text not in "{}"]
        if r"\top" in inside or (inside == ["T"] and "T" not in self.known):
            return None
        self.take()
        if inside not in (["mu"], ["pi"]):
            return self.letters.indexed[letter](self.step())
        self.position += len(script)
        return t.GIBBS if inside == ["pi"] else self.setting.stationary(self.letters.algorithms[letter])

    def _free(self, variable: Expr, letter: str, token: Token) -> Expr:
        if (other := self.free.setdefault(variable, letter)) != letter:
            raise self.error(
                f"{letter} and {other} are both free. A line has one free index of a kind.", token
            )
        return variable

    def _index(self, kind: Expr) -> Expr:
        """The subscript that comes next: a component or a coordinate, which may be one drawn, as in i_t."""
        self.take()
        braced, token = self.accept("{"), self.token
        if token.kind not in ("word", "name"):
            raise self.error("write a component or a coordinate as a letter, such as i or i_t.")
        self.split(1 if token.kind == "word" else len(token.text))
        letter = self.take().text
        if braced and self.accept("_"):
            if self.setting.drawn != kind or self.setting.batch != 1:
                what = "component" if kind == t.COMPONENTS else "coordinate"
                raise self.error(f"the claim's algorithm does not draw one {what} at a time. Use g_t.", token)
            index = t.Draw(self.step())
        elif letter not in self.bound:
            index = self._free(t.COMPONENT if kind == t.COMPONENTS else t.COORDINATE, letter, token)
        elif self.kinds.setdefault(index := self.bound[letter], kind) != kind:
            raise self.error(f"{letter} is both a component and a coordinate. Use two letters.", token)
        if braced and not self.accept("}"):
            raise self.error("write a component or a coordinate as a letter, such as i or i_t.")
        return index

    def _applied(self, whole: Callable[..., Expr], part: Callable[..., Expr]) -> Expr:
        """What follows the objective's letter: perhaps a component, then a point."""
        index = self._index(t.COMPONENTS) if self.token.text == "_" else None
        token = self.token
        if token.text not in BRACKETS:
            raise self.error("the objective needs a point in brackets here.")
        point = self._term(self.single(token, self.enclosed()), token)
        if not t.is_vector(point) and point != 0:
            raise self.error("the objective takes a vector, and this is a number.", token)
        return whole(point) if index is None else part(index, point)

    def _gradient(self) -> Expr:
        coordinate = self._index(t.COORDINATES) if self.token.text == "_" else None
        token = self.token
        if self._letter() not in self.letters.objective:
            raise self.error(r"\nabla applies to the objective only. Name it under [notation].", token)
        gradient = self._applied(t.Gradient, t.PartGradient)
        return gradient if coordinate is None else t.Inner(gradient, t.Unit(coordinate))

    @abstractmethod
    def expectation(self) -> Expr: ...


def _quotient(above: Expr, below: Expr) -> Expr:
    return above / below if below.is_Rational and below != 0 else t.over(above, below)
