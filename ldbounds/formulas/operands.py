"""What operators act on: numbers, symbols, brackets, fractions, roots, functions and sums."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

from ldbounds.errors import did_you_mean
from ldbounds.formulas.names import LETTERS
from ldbounds.formulas.spelling import Spelling, SymbolReader, starts_symbol
from ldbounds.formulas.tokens import Token
from ldbounds.formulas.tree import (
    EULER,
    ONE,
    PI,
    TWO,
    ZERO,
    Node,
    call,
    named,
    number,
)
from ldbounds.formulas.vocabulary import BRACKETS, FENCES, FUNCTIONS

ORDERS = {
    "O": "O", "O_cal": "O", "O_scr": "O", "O_tilde": "O~", "O_cal_tilde": "O~", "O_tilde_cal": "O~",
    "O_scr_tilde": "O~", "Otilde": "O~",
}  # fmt: skip
_OWN_STYLE = re.compile(
    r"\\(widetilde|widehat|overline|mathbf)(\{\\?[A-Za-z]+\}| [A-Za-z])|\\?[A-Za-z]+[_^](\\star|\{\\star\})"
)
_PROSE = {"and", "or", "for", "if", "where", "with", "when", "otherwise", "then"}
_NOT_OPERANDS = {
    *(f"\\{name}" for name in ("cdot", "wedge", "vee", "over", "lesssim", "gtrsim", "in", "}")),
    *(closer for _, closers in FENCES.values() for closer in closers),
}
_UNSUPPORTED = {
    "Dots cannot be evaluated. Write the terms out, or use \\sum.": r"\dots \ldots \cdots",
    "Formulas are finite, and so are their sums.": r"\infty",
    "Write the two cases as two formulas.": r"\pm \mp \begin",
    "Give this quantity a symbol of its own.": r"\int \nabla \partial \sup \inf \lim \det \Pr \arg \top",
    "Write it with \\prod.": r"\binom \choose !",
    "Use one of <, <=, =, >= and >.": r"\ne \neq != \approx \sim \simeq \asymp \ll \gg \propto \to \equiv",
}
_REMEDIES = {sign: remedy for remedy, signs in _UNSUPPORTED.items() for sign in signs.split()}


class OperandReader(SymbolReader, ABC):
    """The part of the parser that reads operands. `functions` gives the arity of further functions."""

    def __init__(self, source: str, known: Collection[str], functions: Mapping[str, int]) -> None:
        super().__init__(source, {*known, *functions})
        self.places: dict[str, Token] = {}  # where each symbol first appears
        self.spellings: dict[str, str] = {}  # the author's LaTeX, where a name does not record it
        self.functions = functions
        self.closers: tuple[str, ...] = ()  # what would close the innermost bracket
        self.has_adjacent_factors = False
        self.run_start = self.term_start = 0  # where the last run of factors, and the last term, began
        self.open_sum: tuple[str, int, int, int] | None = None

    @abstractmethod
    def expression(self) -> Node: ...

    @abstractmethod
    def term(self) -> Node: ...

    @abstractmethod
    def power(self) -> Node: ...

    @abstractmethod
    def exponent(self) -> Node: ...

    @abstractmethod
    def function(self, name: str, token: Token) -> Node: ...

    @abstractmethod
    def bare_argument(self, function: Token, name: str) -> Node: ...

    @abstractmethod
    def applied(self, name: str, args: list[Node], token: Token) -> Node: ...

    def continues_product(self) -> bool:
        """Whether the next token begins a factor that multiplies the one before it."""
        token = self.token
        if token.after_gap or token.text in self.closers or self.at_prose():
            return False
        if token.kind != "sign":
            return token.kind != "end"
        if token.text in BRACKETS or token.text in FENCES or token.text in "√∛∜":
            return True
        return token.text[0] == "\\" and token.text not in _NOT_OPERANDS and token.text not in _REMEDIES

    def at_prose(self) -> bool:
        word = self.peek(2) if self.token.text == r"\mathrm" else self.token
        return word.text in _PROSE and word.text not in self.known

    def unexpected(self) -> Exception:
        """The error for a token that cannot stand where it does."""
        token = self.token
        text = token.text
        if token.kind == "end":
            return self.error("the formula ends too soon." if self.position else "the formula is empty.")
        if text in _REMEDIES:
            return self.error(f"{text} is not supported. {_REMEDIES[text]}")
        if self.at_prose():
            return self.error("words are not part of a formula. Remove them.")
        if text in BRACKETS.values() or text in (r"\rfloor", r"\rceil", r"\rangle", r"\rvert", r"\rVert"):
            return self.error(f"{text} closes nothing here, or something is missing before it.")
        if text in ("<", "<=", "=", ">=", ">", r"\lesssim", r"\gtrsim"):
            return self.error("a relation cannot stand here. Give only the formula on one side of it.")
        if text == ",":
            return self.error(
                "a comma cannot stand here. Write decimals with a point, and thousands without a mark."
            )
        if re.fullmatch(r"\\[A-Za-z]+", text) and text not in _NOT_OPERANDS and not token.after_gap:
            standard = [
                "\\" + name for name in sorted({*LETTERS, "frac", "sqrt", "log", "exp", "min", "max"})
            ]
            near = did_you_mean(text, standard)
            hint = f" {near}" if near.startswith("Did") else ""
            return self.error(
                f"{text} is an undefined macro. Define it with \\newcommand, or write it out.{hint}"
            )
        if token.after_gap and self.position and (token.kind != "sign" or text[0] in "\\(["):
            return self.error(
                r"an operator is missing after the line break or wide space. For a product, add \cdot."
            )
        return self.error(f"{text if text.isprintable() else ascii(text)} cannot stand here.")

    def operand(self) -> Node:
        token = self.token
        if token.kind == "number":
            return self._number()
        if starts_symbol(token) or self.braced_symbol_ahead():
            return self._named()
        if token.text in BRACKETS:
            return self._group()
        if token.text == "<" and "dot" in self.functions:
            return self.applied("dot", self.enclosed((">",)), token)
        if token.text in FENCES:
            return self._fence()
        if self.accept(r"\frac"):
            return Node("div", (self.argument(digits=True), self.argument(digits=False)))
        if self.accept(r"\sqrt"):
            degree = self.single(self.token, self.enclosed()) if self.token.text == "[" else TWO
            return Node("root", (self.argument(), degree))
        if self.accept("√", "∛", "∜"):
            return Node("root", (self.bare_argument(token, "sqrt"), number("√∛∜".index(token.text) + 2)))
        if token.text[:1] == "\\" and (token.text[1:] in FUNCTIONS or token.text[1:] in self.functions):
            return self.function(self.take().text[1:], token)
        self.replace(token._replace(after_gap=False))
        raise self.unexpected()

    def _number(self) -> Node:
        token = self.take()
        mantissa, _, exponent = token.text.lower().partition("e")
        if len(mantissa) > 4000 or len(exponent) > 10:
            raise self.error(
                "this number is too long: the limit is 4000 digits, and 9 in its exponent.", token
            )
        if self.is_latex and not self.has_stars and re.fullmatch(r"[2-9]e[-+]\d", token.text):
            readings = (rf"{mantissa} \cdot 10^{{{exponent}}}", f"{mantissa} e {exponent}")
            edits = ([(token.start, token.end, text)] for text in readings)
            raise self.ambiguous("e may be a power of ten or Euler's number", token, *edits)
        if self.token.kind == "number" and self.token.start == token.end:
            raise self.error("a number has at most one decimal point.")
        return number(token.text)

    def argument(self, digits: bool = False) -> Node:
        """A TeX argument: a group, or else one character or command. `digits` allows \\frac12."""
        token = self.token
        if token.text == "{":
            return self.single(token, self.enclosed())
        if token.kind == "number":
            if len(token.text) > 1 and not digits and re.match(r"\d\d", token.text):
                readings = (f"{{{token.text}}}", f"{{{token.text[0]}}} \\cdot {token.text[1:]}")
                edits = ([(token.start, token.end, text)] for text in readings)
                raise self.ambiguous("LaTeX takes only the first digit", token, *edits)
            self.split(1)
            if self.peek().text[:1] in (".", "0") and self.peek().start < token.end:
                raise self.error("LaTeX takes only the first digit here. Put the number in braces.")
            return number(self.take().text)
        self.descend()
        argument = self._named(may_be_called=False) if starts_symbol(token) else self.operand()
        self.depth -= 1
        return argument

    def enclosed(self, closers: tuple[str, ...] = ()) -> list[Node]:
        """The comma-separated expressions between the next bracket and its partner."""
        opener = self.take()
        outer, self.closers = self.closers, closers or (BRACKETS[opener.text],)
        items = [self.expression()]
        if self.accept(r"\over"):
            items = [Node("div", (items[0], self.expression()))]
        while self.accept(",", ";"):
            items.append(self.expression())
        if self.token.kind == "end":
            raise self.error(f"this bracket is never closed. Add its {self.closers[0]}.", opener)
        if self.token.text in BRACKETS.values() and self.token.text not in self.closers:
            raise self.error(
                f"{self.token.text} does not match {opener.text}, which needs {self.closers[0]}."
            )
        if not self.accept(*self.closers):
            raise self.unexpected()
        self.closers = outer
        return items

    def single(self, opener: Token, items: list[Node]) -> Node:
        if len(items) > 1:
            raise self.error(
                "these brackets hold a list, but no function that takes one precedes them.", opener
            )
        return items[0]

    def _group(self) -> Node:
        opener, before = self.token, self.previous
        wrapped = self.peek().text in BRACKETS
        inside = self.single(opener, self.enclosed())
        closer = self.previous
        wrapped = wrapped and self.peek(-2).text in BRACKETS.values()
        if opener.text == "{" and inside.kind == "add" and self.is_latex and not wrapped:
            alone_before = before.kind == "end" or before.text in ("+", ",", "=", "<", "<=", *BRACKETS)
            if not alone_before or self.continues_product() or self.token.text in ("^", "/", "*", r"\cdot"):
                edits = [
                    [(opener.start, opener.end, a), (closer.start, closer.end, b)] for a, b in ("()", "  ")
                ]
                raise self.ambiguous("braces group this sum, but do not show in print", opener, *edits)
        if self.token.text in ("_", "^"):
            length = self.group_length(1)
            script = "".join(self.peek(i + 1).text for i in range(length))
            if script == "{+}" or (script == "+" and (self.token.text == "_" or self.is_latex)):
                self.position += 1 + length
                return call("max", inside, ZERO)
        return inside

    def _fence(self) -> Node:
        opener = self.token
        function, closers = FENCES[opener.text]
        doubled = opener.text == self.peek().text == "|" and "norm" in self.functions
        if function in ("norm", "dot") and function not in self.functions:
            raise self.error("a norm or an inner product is not a number here. Give it a symbol of its own.")
        items = self.enclosed(closers)
        if function == "dot":
            return self.applied(function, items, opener)
        inside = self.single(opener, items)
        if doubled and inside.text == "abs" and self.peek(-2).text == "|":
            function, inside = "norm", inside.args[0]
        if function != "norm":
            return call(function, inside)
        if self.token.text == "^" and self.peek(1 + self.group_length(1)).text == "_":
            self.take()
            exponent = self.argument()
            return Node("pow", (self._norm(inside), exponent))
        return self._norm(inside)

    def _norm(self, inside: Node) -> Node:
        token = self.token
        kind = self.argument() if self.accept("_") else TWO
        if kind == ONE and inside.kind == "symbol" and "sum" in self.functions:
            return call("sum", call("abs", named(inside.text + "_j")))
        if kind != TWO:
            raise self.error("only the Euclidean norm is supported. Write this one as a sum.", token)
        return call("norm", inside)

    def _named(self, may_be_called: bool = True) -> Node:
        """A symbol, a constant, or a function that is spelled with letters."""
        token = self.token
        spelling = self.symbol()
        name = self._resolved(spelling, token)
        opens = self.token.text in BRACKETS and not self.token.after_gap
        if (name in self.functions and opens) or (name in FUNCTIONS and name not in self.known):
            return self.function(name, token)
        if name in self.functions and name in ("sum", "dot", "norm"):
            return self.function(name, token)
        if name in ("e", "pi") and spelling.font != r"\mathit" and (spelling.font or name not in self.known):
            return EULER if name == "e" else PI
        if opens and may_be_called and self.token.text != "{":
            self._refuse_call(spelling, token)
        if spelling.base in _PROSE and name not in self.known:
            raise self.error("words are not part of a formula. Remove them.", token)
        self.places.setdefault(name, token)
        if _OWN_STYLE.fullmatch(typed := self.source[token.start : self.previous.end]):
            self.spellings.setdefault(name, typed)
        return named(name)

    def _resolved(self, spelling: Spelling, token: Token) -> str:
        """The name, or the known name that it stands for: Unicode has one ε, and bold type is optional."""
        name = spelling.name
        if name not in self.known:
            if self.source[token.start : token.end] in ("ε", "φ") and "var" + name in self.known:
                return "var" + name
            if name.replace("_bf", "") in self.known:
                return name.replace("_bf", "")
        return name

    def _refuse_call(self, spelling: Spelling, token: Token) -> None:
        """A symbol before a bracket multiplies it, unless everything suggests a function."""
        name = spelling.name
        if name not in self.known and (name in ORDERS or name in ("o", "Theta_tilde", "Omega_tilde")):
            raise self.error(
                "O(...) hides a constant, so it may only enclose the whole formula. Name the constant.", token
            )
        inside = self.peek()
        is_several = inside.kind == "word" and not (
            re.fullmatch(r".(_.)?", inside.text) or self._is_whole(inside.text)
        )
        lone = inside.kind != "sign" and not is_several and self.peek(2).text in (")", "]", ",")
        wordy = len(spelling.base) > 2 and spelling.base.isalpha() and spelling.base not in {*LETTERS, "eps"}
        special = name in ("Theta", "Omega", "E_bb", "P_bb") or (name == "gamma" and not self.is_latex)
        if lone or (name not in self.known and (wordy or special)):
            near = did_you_mean(name, sorted({*FUNCTIONS, *self.functions})) if wordy else ""
            hint = f" {near}" if near.startswith("Did") else ""
            raise self.error(
                f"{name} is not a known function. For a product, put * before the bracket.{hint}", token
            )
