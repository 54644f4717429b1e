"""Reading functions and sums, whose arguments may come without brackets."""

from ldbounds.formulas.operands import OperandReader
from ldbounds.formulas.tokens import Token, bracketed
from ldbounds.formulas.tree import EULER, ONE, Node, call, free_names, joined, map_symbols, named
from ldbounds.formulas.vocabulary import BRACKETS, FUNCTIONS, REWRITTEN, SYNONYMS, TRIGONOMETRIC


class CallReader(OperandReader):
    """The part of the parser that reads what follows a function's name."""

    def function(self, name: str, token: Token) -> Node:
        if name not in self.functions:
            name = SYNONYMS.get(name, name)
        if name in ("sum", "prod") and (self.token.text != "(" or token.text[0] == "\\"):
            return self._big_operator(name, token)
        base = exponent = None
        while self.token.text in ("_", "^"):
            if exponent is None and self.accept("^"):
                exponent = (
                    self.argument() if self.is_latex or self.token.text == "(" else self._plain_script()
                )
            elif base is None and name == "log" and self.accept("_"):
                base = self.argument(digits=False) if self.token.text != "10" else self.operand()
            else:
                raise self.error(f"{name} cannot take this script. List its arguments in brackets.")
        if exponent and exponent.kind == "neg" and name in TRIGONOMETRIC:
            raise self.error(
                f"this may be the inverse function or a reciprocal. Write a{name}(x) or 1/{name}(x).", token
            )
        args = self._arguments(name, token)
        result = self.applied(name, [*args, base] if base and base != EULER else args, token)
        return Node("pow", (result, exponent)) if exponent else result

    def _plain_script(self) -> Node:
        return self.operand() if self.token.kind == "number" else self.argument()

    def _arguments(self, name: str, token: Token) -> list[Node]:
        opener = self.token
        if opener.text not in BRACKETS:
            if name in ("min", "max") or name in self.functions:
                raise self.error(f"{name} needs its arguments in brackets.", token)
            return [self.bare_argument(token, name)]
        if opener.text == "{" and self.peek().text in BRACKETS and self._wraps_one_bracket():
            self.take()
            args = self.enclosed()
            if not self.accept("}"):
                raise self.unexpected()
            return args
        args = self.enclosed()
        if opener.text == "{" and self.token.text == "^" and name not in ("sqrt", "abs"):
            end, caret = self.previous.end, self.take()
            self.exponent()
            readings = bracketed(opener.start, self.previous.end), bracketed(token.start, end)
            raise self.ambiguous(f"the power may be inside or outside {name}", caret, *readings)
        return args

    def _wraps_one_bracket(self) -> bool:
        """Whether the next braces hold one bracket and nothing else, as in \\log{(x)}."""
        level = 0
        for ahead in range(1, length := self.group_length()):
            text = self.peek(ahead).text
            level += (text in BRACKETS) - (text in BRACKETS.values())
            if level == 0:
                return ahead == length - 2
        return False

    def _function_ahead(self, ahead: int) -> bool:
        token = self.peek(ahead)
        return (
            token.text.lstrip("\\") in FUNCTIONS and token.text != r"\sqrt" and token.text not in self.known
        )

    def bare_argument(self, function: Token, name: str) -> Node:
        """One factor, as in \\log n. If more could belong to the argument, the formula is ambiguous."""
        start, is_root = self.token.start, name == "sqrt"
        if is_root and self.token.text in BRACKETS:
            return self.argument()
        if self.token.text in ("-", "+"):
            raise self.error(f"put the argument of {name} in brackets.")
        factors = [self.power()]
        if name in TRIGONOMETRIC and factors[0].kind in ("number", "constant"):  # cos 2\pi x
            while self.continues_product() and self.token.kind != "sign" and not self._function_ahead(0):
                factors.append(self.power())
        end, following = self.previous.end, self.token
        divided = following.text == "/" and not is_root and not self._function_ahead(1)
        if divided or (self.continues_product() and not self._function_ahead(0) and following.text != "√"):
            self.accept("/")
            self.power()
            while self.continues_product() and not self._function_ahead(0):
                self.power()
            readings = bracketed(start, self.previous.end), bracketed(start, end)
            raise self.ambiguous(f"the argument of {name} may or may not end here", following, *readings)
        return joined("mul", factors)

    def applied(self, name: str, args: list[Node], token: Token) -> Node:
        """The function `name` of `args`, in terms of the core functions."""
        if name in ("sum", "prod") and len(args) == 4 and args[1].kind == "symbol":
            return Node("sum" if name == "sum" else "prod", tuple(args))
        if name in self.functions:
            if len(args) != self.functions[name]:
                raise self.error(f"{name} takes {self.functions[name]} argument(s), not {len(args)}.", token)
            return call(name, *args)
        if name in ("sum", "prod"):
            raise self.error(f"write {name}(term, index, first, last), as in {name}(1/t, t, 1, T).", token)
        if name in ("min", "max"):
            if len(args) < 2:
                raise self.error(f"{name} needs two or more arguments, with commas between them.", token)
            return call(name, *args)
        if len(args) == 2 and name in ("log", "pow"):
            return call(name, *args) if name == "log" else Node("pow", tuple(args))
        if len(args) != 1 or name == "pow":
            raise self.error(f"{name} takes {'two arguments' if name == 'pow' else 'one argument'}.", token)
        return REWRITTEN[name](args[0]) if name in REWRITTEN else call(name, *args)

    def _big_operator(self, name: str, token: Token) -> Node:
        r"""\sum or \prod with its limits. Its term runs to the next + or -."""
        index = first = last = None
        while self.token.text in ("_", "^"):
            if self.take().text == "^":
                is_bare = self.token.kind in ("word", "name") and index is None  # as in \sum^T_{t=1}
                last = named(self.take().text) if is_bare else self.argument()
            else:
                index, first, last = self._range(last)
        start = self.token.start
        term = self.term()
        over_coordinates = last in (None, named("d")) and first in (None, ONE)
        if name == "sum" and "sum" in self.functions and over_coordinates:
            return call("sum", self._in_index_j(term, index or "j", token))
        if index is None or first is None or last is None:
            raise self.error(rf"give both limits, as in \{name}_{{t=1}}^{{T}}.", token)
        self.open_sum = (index, start, token.start, self.position)
        return Node("sum" if name == "sum" else "prod", (term, named(index), first, last))

    def _range(self, last: Node | None) -> tuple[str, Node | None, Node | None]:
        r"""The index and limits in _t, _{t=1}, _{1 \le t \le T} or _{t \in [T]}."""
        if not self.accept("{"):
            if self.token.kind == "word":
                self.split(1)
            return self.symbol().name if self.peek().text != "^" else self.take().text, None, last
        token = self.token
        first: Node | None = None
        index = self.expression()
        if self.accept("="):
            first = self.expression()
        elif self.accept(r"\in") and self.token.text == "[":
            first, last = ONE, self.single(token, self.enclosed())
        elif self.token.text in ("<", "<="):
            first = index if self.take().text == "<=" else Node("add", (index, ONE))
            index = self.expression()
            if not self.accept("<", "<="):
                raise self.error(r"give both limits, as in 1 \le t \le T.", token)
            is_strict = self.previous.text == "<"
            last = self.expression()
            last = Node("add", (last, Node("neg", (ONE,)))) if is_strict else last
        if index.kind != "symbol" or not self.accept("}"):
            raise self.error("write the range of the index as in _{t=1}^{T}.", token)
        return index.text, first, last

    def _in_index_j(self, term: Node, index: str, token: Token) -> Node:
        """The term of a sum over coordinates, whose index is always called j."""
        if index != "j" and any("j" in name.split("_") for name in free_names(term)):
            raise self.error(f"this sum runs over {index}, but its term uses j.", token)

        def renamed(name: str) -> Node:
            new = "_".join("j" if part == index else part for part in name.split("_"))
            self.places.setdefault(new, self.places.get(name, token))
            return named(new)

        return map_symbols(term, renamed)
