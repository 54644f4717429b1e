r"""Reading the lines of a proof. The formula parser does the arithmetic; this adds vectors, \nabla, E and sums."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sympy
from sympy import Dummy, Expr

from ldbounds.errors import did_you_mean
from ldbounds.formulas.parser import Parser
from ldbounds.formulas.to_sympy import to_expr
from ldbounds.formulas.tokens import Token
from ldbounds.formulas.tree import Node, named
from ldbounds.formulas.vocabulary import BRACKETS
from ldbounds.proofs import terms as t
from ldbounds.proofs.letters import Letters
from ldbounds.proofs.terms import Relation

MAX_CHARACTERS = 5000
RELATIONS = {"=": "=", "<=": r"\le", "<": "<", ">=": r"\ge", ">": ">"}
_CALLS = {"exp": t.Exp, "log": t.Log, "abs": t.Absolute, "min": t.Smaller, "max": t.Larger}


@dataclass(frozen=True)
class Side:
    """One side of a relation. `sign` is the relation before it, if any."""

    sign: str
    term: Expr
    latex: str


def relate(left: Expr, sign: str, right: Expr) -> Relation:
    """Two vectors are equal if they have the same inner product with any vector."""
    if t.is_vector(left) or t.is_vector(right):
        return Relation(t.Inner(left - right, t.PROBE), "=", t.ZERO)
    return Relation(right, sign.replace(">", "<"), left) if ">" in sign else Relation(left, sign, right)


class LineParser(Parser):
    """Terms that the formula parser has no node for travel through it as numbered symbols."""

    def __init__(self, text: str, letters: Letters) -> None:
        super().__init__(letters.setting.paper.macros.expand(text), letters.known, {"dot": 2, "norm": 1})
        if len(self.source) > MAX_CHARACTERS:
            raise self.error(f"a line may have at most {MAX_CHARACTERS} characters. Split it.")
        self.is_latex, self.has_stars = True, False
        self.letters, self.setting = letters, letters.setting
        self.table: list[Expr] = []
        self.bound: dict[str, Expr] = {}
        self.kinds: dict[Expr, Expr] = {}  # the bound variables that are components or coordinates
        self.free: dict[Expr, str] = {}  # the letter of the free step, component and coordinate

    def sides(self, before: Expr | None = None) -> list[Side]:
        """The whole text, as a chain. It may start with a relation if it continues the side `before`."""
        found: list[Side] = []
        while self.token.kind != "end" or not found:
            token = self.token
            sign = self.take().text if token.text in RELATIONS else ""
            if found and not sign:
                raise self.unexpected()
            start, term = self.token.start, self.read(self.expression)
            left = found[-1].term if found else before
            if sign and left is None:
                raise self.error("nothing comes before this relation. Write its left side.", token)
            is_mixed = sign and left != 0 and term != 0 and t.is_vector(left) != t.is_vector(term)
            if is_mixed or (sign not in ("", "=") and (t.is_vector(left) or t.is_vector(term))):
                raise self.error(
                    "a vector can only equal another vector. Take a norm or inner product.", token
                )
            latex = self.source[start : self.previous.end].replace("\\\\", " ").replace("&", "")
            found.append(Side(sign, term, " ".join(latex.split())))
        return found

    def read(self, part: Callable[[], Node]) -> Expr:
        token = self.token
        return self._term(part(), token)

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
                return t.over(*parts) if not (parts[1].is_Rational and parts[1]) else parts[0] / parts[1]
            case "pow" if parts[0].func is t.Norm and parts[1] == 2:
                return t.square(parts[0].args[0])
            case "pow":
                return t.Exp(parts[1]) if parts[0] == t.Exp(1) else t.Power(*parts)
            case "root":
                return t.Power(parts[0], t.over(1, parts[1]))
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

    def _named(self) -> Node:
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
            return self._node(whole)
        self.position, self.tokens = position, tokens
        letter = self._letter()
        if letter in ("E", "E_bb"):
            return self._node(self._expectation())
        if letter in letters.objective:
            return self._node(self._applied(t.Value, t.PartValue))
        if letter == "e":
            return self._node(t.Unit(self._index(t.COORDINATES)) if self.token.text == "_" else t.Exp(1))
        if letter in letters.indexed and self.accept("_"):
            return self._node(letters.indexed[letter](self.read(self.argument)))
        if (
            letter in letters.algorithms
            and self.token.text == "^"
            and (above := self._above(letter)) is not None
        ):
            return self._node(above)
        if letter in letters.vectors and letter == name.replace("_bf", ""):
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
            return self.letters.indexed[letter](self.read(self.argument))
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
                raise self.error(f"the claim's algorithm does not draw one {what} uniformly. Use g_t.", token)
            index = t.Draw(self.read(self.argument))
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

    @contextmanager
    def _binding(self, letter: str) -> Iterator[Expr]:
        outer, self.bound = self.bound, {**self.bound, letter: Dummy(letter)}
        yield self.bound[letter]
        self.bound = outer

    def _expectation(self) -> Expr:
        """E is total. E_t and E_{i_t} are given the history at t. E_i averages over components or coordinates."""
        token = self.token
        if not self.accept("_"):
            body, step = self._expected()
            return t.Mean(body) if step is None else t.Given(step, body)
        script = "".join(self.peek(i).text for i in range(self.group_length())).strip("{}")
        if script[:1] in ("i", "j") and (script[1:2] != "_" or self.token.text != "{"):
            self.split(1)
            self.position += self.group_length()
            with self._binding(script[0]) as variable:
                body, step = self._expected()
            kind = self.kinds.get(variable, t.COMPONENTS)
            mean = t.over(t.Over(variable, kind, body), self.setting.count(kind))
        else:
            if is_draw := script[:2] in ("i_", "j_", "I_", "J_") and self.accept("{"):
                self._base()
                self.take()
            history = self.read(self.argument)
            self.position += is_draw
            body, step = self._expected()
            mean = t.Given(history, body)
        if step is not None:
            raise self.error("this expectation has both a subscript and a condition. Keep one.", token)
        return mean

    def _expected(self) -> tuple[Expr, Expr | None]:
        """The body of an expectation, and the step whose history it is given, if any."""
        opener, level, bars, ahead = self.token, 0, [], 0
        while opener.text in BRACKETS and (text := self.peek(ahead).text) and (level or not ahead):
            level += (text in BRACKETS) - (text in BRACKETS.values())
            bars += [self.position + ahead] if level == 1 and text == "|" else []
            ahead += 1
        if opener.text not in BRACKETS or (opener.text == "(" and self.peek(ahead).text == "^"):
            body = self.read(self.power)
            if self.continues_product() and "E" not in (self.token.text, self.peek(2).text):
                raise self.error("this factor may be inside or outside the expectation. Use E[...].")
            return body, None
        if len(bars) % 2:
            self.tokens[bars[-1]] = self.tokens[bars[-1]]._replace(text=r"\mid")
        self.take()
        outer, self.closers = self.closers, (BRACKETS[opener.text], r"\mid")
        body = self.read(self.expression)
        step = self._condition(body) if self.accept(r"\mid") else None
        self.closers = outer
        if not self.accept(BRACKETS[opener.text]):
            raise self.error(f"the expectation needs its {BRACKETS[opener.text]} here.")
        return body, step

    def _condition(self, body: Expr) -> Expr:
        """Given x_t is the same as given the history only for what comes after x_t in a Markov chain."""
        token, letter = self.token, self._letter()
        if not (letter == "F_cal" or letter in self.letters.algorithms) or not self.accept("_"):
            raise self.error(r"condition on an iterate x_t or on the history \mathcal{F}_t.", token)
        step = self.read(self.argument)
        if letter == "F_cal":
            return step
        algorithm = self.setting.algorithm
        is_markov = (
            algorithm is not None and not algorithm.state and algorithm.estimator != "variance-reduced"
        )
        is_markov &= self.letters.indexed[letter](step).func is t.Iterate
        lags = [t.step_of(source) for source, _ in t.randomness(body)]
        if not is_markov or not all(
            lag is not None and (lag - step).is_Integer and lag - step >= 0 for lag in lags
        ):
            raise self.error(r"here the iterate says less than the history does. Use \mathcal{F}_t.", token)
        return step

    def function(self, name: str, token: Token) -> Node:
        if name == "min" and self.token.text == "_":
            return self._big_operator(name, token)
        return super().function(name, token)

    def applied(self, name: str, args: list[Node], token: Token) -> Node:
        if name in ("sum", "prod"):
            raise self.error(r"write a sum as \sum_{t=0}^{T-1}.", token)
        return super().applied(name, args, token)

    def _big_operator(self, name: str, token: Token) -> Node:
        if name == "prod":
            raise self.error(r"there are no rules for \prod. Prove a bound on it by induction.", token)
        letter, first, last, batch = self._limits(token)
        with self._binding(letter) as variable:
            body = self.read(self.term)
        kind = self.kinds.get(variable)
        if batch is not None and name == "sum":
            if self.setting.drawn is None or kind not in (None, self.setting.drawn):
                raise self.error("the claim's algorithm draws no such batch.", token)
            is_single = self.setting.batch == 1
            return self._node(
                t.substitute(body, {variable: t.Draw(batch)}) if is_single else t.Batch(variable, batch, body)
            )
        if kind is not None:
            if name != "sum" or first not in (None, 1) or last not in (None, self.setting.count(kind)):
                raise self.error("components and coordinates can only be summed, and all together.", token)
            return self._node(t.Over(variable, kind, body))
        if first is None or last is None or (name == "min" and t.is_vector(body)):
            raise self.error(rf"write it as in \{name}_{{t=0,\dots,T-1}} a_t, with both limits.", token)
        return self._node((t.Total if name == "sum" else t.Least)(variable, first, last, body))

    def _limits(self, token: Token) -> tuple[str, Expr | None, Expr | None, Expr | None]:
        r"""The letter, first and last value, and batch in _j, _{t=0}^{T}, _{t<T}, _{1 \le t \le T},
        _{t=1,\dots,T} or _{i \in I_t}."""
        first = last = batch = None
        if not self.accept("_"):
            raise self.error("this needs its index as a subscript.", token)
        if (braced := self.accept("{")) and self.token.kind == "number":
            first = self.read(self.operand) + (0 if self.accept("<=") else int(self.accept("<")))
        letter = self._base().name
        if braced and self.accept("="):
            first = self.read(self.expression)
            while self.accept(",", ".", r"\dots", r"\ldots", r"\cdots"):
                last = (
                    None
                    if self.token.text in (",", ".") or "dots" in self.token.text
                    else self.read(self.expression)
                )
        elif braced and self.token.text in ("<", "<="):
            is_strict = self.take().text == "<"
            first, last = first or t.ZERO, self.read(self.expression) - int(is_strict)
        elif braced and self.accept(r"\in"):
            if self._letter() not in ("I", "J", "B", "S", "I_cal", "B_cal") or not self.accept("_"):
                raise self.error(r"write a sum over the batch as \sum_{i \in I_t}.", token)
            batch = self.read(self.argument)
        if braced and not self.accept("}"):
            raise self.error("write the range of the index as in _{t=0}^{T-1}.", token)
        return letter, first, self.read(self.argument) if self.accept("^") else last, batch
