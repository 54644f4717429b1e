"""Whole formulas and conditions, as trees. Nothing here loads sympy."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from ldbounds.errors import InputError, did_you_mean
from ldbounds.formulas.macros import Macros, take_macros
from ldbounds.formulas.operands import ORDERS
from ldbounds.formulas.parser import Parser
from ldbounds.formulas.spelling import canonical_name, starts_symbol
from ldbounds.formulas.tokens import MAX_CHARACTERS, too_long
from ldbounds.formulas.tree import Node, free_names
from ldbounds.formulas.vocabulary import BRACKETS

Relation = Literal["<", "<=", "="]
_FORWARD: dict[str, Relation] = {"<": "<", "<=": "<=", "=": "=", r"\lesssim": "<="}
_BACKWARD: dict[str, Relation] = {">": "<", ">=": "<=", r"\gtrsim": "<="}


class Comparison(NamedTuple):
    left: Node
    relation: Relation
    right: Node
    up_to_constant: bool = False


class Reading:
    """One pass over one text."""

    def __init__(
        self,
        text: str,
        names: Iterable[str] = (),
        strict: bool = False,
        macros: Macros | None = None,
        functions: Mapping[str, int] = {},
    ) -> None:
        if not isinstance(text, str):
            raise InputError(f"A formula must be text, not {type(text).__name__}. Put it in quotes.")
        if len(text) > MAX_CHARACTERS:
            raise too_long()
        macros, text = take_macros(text, macros or Macros())
        expand = macros.expand
        self.names = dict.fromkeys(canonical_name(expand(name)) for name in names)
        self.strict = strict
        self.parser = Parser(expand(text), self.names, functions)
        for token in self.parser.tokens:
            if token.text in ("\a", "\b"):
                raise self.parser.error(
                    "a backslash became a control character. Use single quotes in TOML, r'...' in Python.",
                    token,
                )

    def formula(self) -> tuple[Node, str | None]:
        """The tree, and the kind of O that enclosed it, if any."""
        parser = self.parser
        order = "O" if parser.accept(r"\lesssim") else None
        if enclosing := self._enclosing_order():
            opener = parser.token
            order, tree = enclosing, parser.single(opener, parser.enclosed())
            if parser.token.kind != "end":
                raise parser.error("O(...) hides a constant, so it must enclose the whole formula.")
        else:
            tree = parser.expression()
        self._finish([tree])
        return tree, order

    def _enclosing_order(self) -> str | None:
        parser = self.parser
        head = [parser.peek(i).text for i in range(8)]
        if not (starts_symbol(parser.token) or head[0] == "{") or not {"O", "Otilde"} & set(head):
            return None
        start, tokens = parser.position, list(parser.tokens)
        if head[0] != "{" or parser.group_length() <= 8:
            try:
                name = parser.symbol().name
            except InputError:
                name = ""
            if name in ORDERS and name not in self.names and parser.token.text in BRACKETS:
                has_tilde = "~" in parser.source[tokens[start].start : parser.token.start]
                return "O~" if has_tilde else ORDERS[name]
        parser.position, parser.tokens, parser.depth = start, tokens, 0
        return None

    def comparisons(self) -> list[Comparison]:
        """Chains of relations, separated by commas, semicolons, 'and' or wide spaces."""
        parser = self.parser
        found = self._chain()
        while parser.token.kind != "end":
            is_separated = parser.accept(",", ";", "&&") or parser.token.after_gap
            if parser.at_prose() and "and" in (parser.token.text, parser.peek(2).text):
                parser.position += 1 if parser.token.text == "and" else 4
                parser.position = min(parser.position, len(parser.tokens) - 1)
            elif not is_separated:
                break
            found += self._chain()
        self._finish([side for comparison in found for side in (comparison.left, comparison.right)])
        return found

    def _chain(self) -> list[Comparison]:
        parser = self.parser
        left = parser.expression()
        if parser.accept(r"\in"):
            return self._interval(left)
        chain = []
        while (sign := parser.token.text) in _FORWARD or sign in _BACKWARD:
            parser.take()
            right = parser.expression()
            loose = sign.endswith("sim")
            if sign in _FORWARD:
                chain.append(Comparison(left, _FORWARD[sign], right, loose))
            else:
                chain.append(Comparison(right, _BACKWARD[sign], left, loose))
            left = right
        if chain:
            return chain
        if parser.token.text in ("", ",", ";"):
            raise parser.error("a condition needs a relation here, as in h <= 1/L.")
        raise parser.unexpected()

    def _interval(self, member: Node) -> list[Comparison]:
        parser = self.parser
        malformed = r"write an interval as in \eta \in (0, 1/L]."
        if not parser.accept("(", "[", "]"):
            raise parser.error(malformed)
        closed_below = parser.previous.text == "["
        found = [Comparison(parser.expression(), "<=" if closed_below else "<", member)]
        if not parser.accept(","):
            raise parser.error(malformed)
        parser.accept("+")
        upper = None if parser.accept(r"\infty") else parser.expression()
        if not parser.accept(")", "]"):
            raise parser.error(malformed)
        if upper:
            found.append(Comparison(member, "<=" if parser.previous.text == "]" else "<", upper))
        return found

    def _finish(self, trees: list[Node]) -> None:
        parser = self.parser
        if parser.token.kind != "end":
            raise parser.unexpected()
        if self.strict:
            for name in (name for tree in trees for name in free_names(tree) if name not in self.names):
                message = f"{name} is not a declared symbol. {did_you_mean(name, self.names)}"
                raise parser.error(message, parser.places.get(name))
        if parser.doubtful_word and parser.has_adjacent_factors:
            raise parser.word_or_product(parser.doubtful_word)
