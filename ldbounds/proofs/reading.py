"""Reading the lines of a proof: chains of relations, expectations and sums."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sympy import Dummy, Expr, oo

from ldbounds.formulas.tokens import Token
from ldbounds.formulas.tree import Node
from ldbounds.formulas.vocabulary import BRACKETS
from ldbounds.proofs import terms as t
from ldbounds.proofs.operands import TermParser
from ldbounds.proofs.terms import Relation

RELATIONS = {"=": "=", "<=": r"\le", "<": "<", ">=": r"\ge", ">": ">"}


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


class LineParser(TermParser):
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
        if clash := set(self.free.values()) & self.summed:
            raise self.error(
                f"{min(clash)} is used inside a sum and outside it. Add brackets, or use two letters.",
                self.tokens[0],
            )
        if indices := self.subscripted.keys() & {*self.free.values(), *self.summed}:
            raise self.error(
                f"this is declared as one number, and here {min(indices)} is an index. Rename it, or list a "
                "sequence's letter under `sequences` in [notation].",
                self.subscripted[min(indices)],
            )
        return found

    @contextmanager
    def _binding(self, letter: str) -> Iterator[Expr]:
        outer, self.bound = self.bound, {**self.bound, letter: Dummy(letter)}
        self.summed.add(letter)
        yield self.bound[letter]
        self.bound = outer

    def expectation(self) -> Expr:
        """E is total; E_t and E_{i_t} are given the history at t; E_i averages over all i."""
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
            if variable not in t.subterms(body):
                raise self.error(
                    rf"{script[0]} does not occur here. For the draw of step t, write \mathbb{{E}}_t.",
                    token,
                )
            kind = self.kinds.get(variable, t.COMPONENTS)
            mean = t.over(t.Over(variable, kind, body), self.setting.count(kind))
        else:
            if is_draw := script[:2] in ("i_", "j_", "I_", "J_") and self.accept("{"):
                self._base()
                self.take()
            history = self.step()
            self.position += is_draw
            body, step = self._expected()
            if is_draw and not self._has_one_draw_left(body, history):
                raise self.error(r"more than this one draw is random here. Use \mathbb{E}_t.", token)
            mean = t.Given(history, body)
        if step is not None:
            raise self.error("this expectation has both a subscript and a condition. Keep one.", token)
        return mean

    def _has_one_draw_left(self, body: Expr, step: Expr) -> bool:
        """Whether the history at `step` and that step's draw determine `body`."""
        has_noise = self.setting.algorithm and self.setting.algorithm.has_noise
        for source, time in t.randomness(body):
            is_drawn = not has_noise or source.func in (t.Draw, t.Estimate)
            margin = step + int(is_drawn) - time
            if not all(weight >= 0 for weight in margin.as_coefficients_dict().values()) or time == oo:
                return False
        return True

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
        step = self.step()
        if letter == "F_cal":
            return step
        algorithm = self.setting.algorithm
        is_markov = (
            algorithm is not None and not algorithm.state and algorithm.estimator != "variance-reduced"
        )
        is_markov &= self.letters.indexed[letter](step).func is t.Iterate
        lags = [None if source.func is t.Given else t.step_of(source) for source, _ in t.randomness(body)]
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
            previous: Expr | None = first
            while self.accept(",", ".", r"\dots", r"\ldots", r"\cdots"):
                is_dots = self.previous.text != ","
                is_gap = self.token.text in (",", ".") or "dots" in self.token.text
                last = None if is_gap else self.read(self.expression)
                if previous is not None and last is not None and last - previous != 1 and not is_dots:
                    raise self.error(r"an index goes up in steps of one, as in t=0,1,\dots,T.", token)
                previous = last
        elif braced and self.token.text in ("<", "<="):
            is_strict = self.take().text == "<"
            first, last = first or t.ZERO, self.read(self.expression) - int(is_strict)
        elif braced and self.accept(r"\in"):
            if self._letter() not in ("I", "J", "B", "S", "I_cal", "B_cal") or not self.accept("_"):
                raise self.error(r"write a sum over the batch as \sum_{i \in I_t}.", token)
            batch = self.step()
        if braced and not self.accept("}"):
            raise self.error("write the range of the index as in _{t=0}^{T-1}.", token)
        return letter, first, self.step() if self.accept("^") else last, batch
