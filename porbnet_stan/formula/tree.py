"""The syntax tree of a formula's text, and the advice for parts of it that have no meaning here.

The tree comes from formulae's scanner and parser. The rest of formulae evaluates text, and is never called.
"""

import re
import unicodedata
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from formulae.token import Token

MAX_CHARACTERS = 10_000
MAX_DEPTH = 20  # of brackets within brackets

COMPUTE = "Add that column to the data, and write its name."
_BACKTICKS = "A column's name with spaces or other signs goes in backticks, as in `dose (mg)`."
_EXAMPLE = "Write terms with + between them, as in y ~ s(x) + z + (1 | g)."

# The keys are names of functions, kinds of node, and mgcv's options of a smooth.
_ADVICE = {
    "gp bs ns cr cc rcs poly lo hsgp": "Write s(x) for a curve, whose shape is learned.",
    "I ^ **": "Write s(x) for a curve, or a*b for an interaction. For arithmetic, add a column to the data.",
    "factor as.factor ordered C": 'Convert the column with .astype("category"), and write its name alone.',
    "offset": 'For counts, give family=NegativeBinomial(exposure="column"), with the exposure itself, not its log.',
    "scale center standardize": "Write the column's name alone. The default priors are scaled to the data.",
    "log sqrt log1p": "This function takes one column. Write log1p(x) for log(x + 1), or add a column to the data.",
    "np.log np.sqrt np.log1p": "Write log(x), sqrt(x) or log1p(x), with no prefix.",
    "log10 log2 ln np.log10 np.log2": "Write log(x), the natural logarithm.",
    "s": "Write z:s(x) for a coefficient that varies, s(x, by=g) for a smooth in each level, or s(x, z) for a surface.",
    "|": "A group term stands on its own, as in x + (1 + x | g).",
    "||": "For effects with no correlation, write (1 | g) + (0 + x | g).",
    "/ %in%": "For b within a, write a + a:b, or (1 | a/b) for group effects. For a ratio, add a column to the data.",
    "-": f"Terms cannot be removed, so write only those that you want. {_BACKTICKS}",
    ".": "Write out the columns that you want, as in s(x) + z.",
    "<string>": f"Write a column's name without quotes. {_BACKTICKS}",
    "<constant>": f"A term names a column. {_BACKTICKS}",
    "k=": "Leave it out, since the number of units is learned.",
    "m= fx= sp=": "Leave it out. Smoothness is learned, under the smooth's entry in priors=.",
    "bs=": "Leave it out, since there is one kind of basis.",
    "bs=cc bs=cp": "For a cycle, give its length with period=, as in s(x, period=12).",
    "bs=re": "For group effects, write (1 | g), or (0 + x | g) for slopes.",
    "bs=fs bs=sz": "For each group's own curve, write (s(x) | g).",
}
_ADVICE_FOR = {key: advice for keys, advice in _ADVICE.items() for key in keys.split()}

# These tokens are read here, since formulae's scanner knows no 1e-5, _x, ^, %in% or ||, and lets ' close ".
_TOKEN = re.compile(
    r"""(?P<SPACE>\s+) | (?P<NUMBER>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?) | (?P<IDENTIFIER>[\w.]+)
    | (?P<BQNAME>`[^`]+`) | (?P<STRING>"[^"]*"|'[^']*') | (?P<STAR_STAR>\^) | (?P<SLASH>%in%) | (?P<PIPE>\|\|)""",
    re.VERBOSE,
)
_SIGNS = "()+-*/:|~=,"
_OPERANDS = ("IDENTIFIER", "NUMBER", "BQNAME", "STRING")


class Node(NamedTuple):
    """A part of a formula. A sum has all its summands as parts, and ``a - b`` is the sum of ``a`` and ``-b``."""

    kind: str  # an operator, "name", "constant", "string", "call", "option", or "stray" for +x and s(x)(z)
    text: str
    value: str = ""  # the name of a column, function or option, or what is between quotes
    parts: tuple["Node", ...] = ()
    bracketed: bool = False

    @property
    def summands(self) -> tuple["Node", ...]:
        return self.parts if self.kind == "+" else (self,)

    @property
    def function(self) -> str | None:
        return self.value if self.kind == "call" else None

    @property
    def advice(self) -> str:
        """What to write instead of this part, where it is out of place."""
        if self.function in ("te", "t2", "ti"):
            return self._tensor_advice
        if self.function and not any(each.kind == "|" for each in self.parts):  # x (1 | g) only lacks a +
            return _ADVICE_FOR.get(self.function, f"The only functions are s, log, sqrt and log1p. {COMPUTE}")
        if self.kind == "option":
            general = _ADVICE_FOR.get(f"{self.value}=", "The only options are by= and period=, within s().")
            return _ADVICE_FOR.get(f"{self.value}={self.parts[0].value}", general)
        return _ADVICE_FOR.get(f"<{self.kind}>" if self.kind.isalpha() else self.kind, _EXAMPLE)

    @property
    def _tensor_advice(self) -> str:
        inputs = [each.text for each in self.parts if each.kind != "option"] or ["x", "z"]
        options = [each.text for each in self.parts if each.kind == "option" and each.value == "by"]
        *curves, surface = (f"s({', '.join([*some, *options])})" for some in (*zip(inputs), inputs))
        if self.function != "ti" or len(inputs) == 1:
            return f"Write {surface}. Each input of a smooth has its own lengthscale."
        return f"Write {' + '.join(curves)} + {surface}. Beside its main effects, a surface is the interaction alone."


def excerpt(text: str) -> str:
    """Shorten a text to suit a message."""
    return text if len(text) <= 100 else f"{text[:60]} ... {text[-35:]}"


def read_sides(text: str) -> list[Node | None]:
    """Parse the text on each side of every ``~``. An empty side is None."""
    if not isinstance(text, str):
        raise TypeError(f'A formula must be a str such as "y ~ s(x)", not {type(text).__name__}.')
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"A formula may have at most {MAX_CHARACTERS:,} characters, and this one has {len(text):,}.")
    if not text.strip():
        raise ValueError(f"The formula is empty. {_EXAMPLE}")
    tokens = _scan(text)
    _check_tokens(tokens, text)
    tildes = [index for index, token in enumerate(tokens) if token.kind == "TILDE"]
    sides = [tokens[start + 1 : end] for start, end in zip([-1, *tildes], [*tildes, len(tokens)], strict=True)]
    return [_parse(side, text) if side else None for side in sides]


def _unreadable(text: str, why: str) -> ValueError:
    return ValueError(f"Cannot read the formula {excerpt(text.strip())!r}. {why}")


def _scan(text: str) -> list["Token"]:
    from formulae.scanner import Scanner  # formulae is slow to import, and sets up a logger

    # Accents and vowel signs belong to words, though \w does not match them.
    lettered = "".join("_" if unicodedata.category(each).startswith("M") else each for each in text)
    scanner = Scanner(text)
    while not scanner.at_end():
        start = scanner.start = scanner.current
        if match := _TOKEN.match(lettered, start):
            scanner.current = match.end()
            scanner.add_token(match.lastgroup, text[start : match.end()])
        elif text[start] in _SIGNS:
            scanner.scan_token()
        elif text[start] in "`'\"":
            raise _unreadable(text, "Backticks and quotes must come in pairs, with a name between them.")
        else:
            why = f"The sign {text[start]!r} in {text[max(start - 15, 0) : start + 15]!r} has no meaning."
            raise _unreadable(text, f"{why} A formula is never run as code: put results in the data. {_BACKTICKS}")
    return [token for token in scanner.tokens if token.kind != "SPACE"]


def _check_tokens(tokens: list["Token"], text: str) -> None:
    depths = list(accumulate((token.kind == "LEFT_PAREN") - (token.kind == "RIGHT_PAREN") for token in tokens))
    if min(depths) < 0 or depths[-1]:
        raise _unreadable(text, "Its brackets are unbalanced. Give each ( a ) after it.")
    if max(depths) > MAX_DEPTH:
        raise _unreadable(text, f"Brackets may be nested at most {MAX_DEPTH} deep.")
    for operands, run in groupby(tokens, lambda token: token.kind in _OPERANDS):
        if operands and len(words := [token.lexeme for token in run]) > 1:
            raise _unreadable(text, f"A + or a comma is missing in {excerpt(' '.join(words))!r}. {_BACKTICKS}")


def _parse(tokens: list["Token"], text: str) -> Node:
    from formulae.parser import ParseError, Parser
    from formulae.token import Token

    parser = Parser([*tokens, Token("EOF", "")])
    try:
        tree = parser.parse()
        if parser.at_end():  # the parser stops in silence at a token that it cannot use
            return _node(tree)
    except ParseError:
        pass
    place = "at the end" if parser.at_end() else f"before {excerpt(parser.peek().lexeme)!r}"
    raise _unreadable(text, f"Something is missing or out of place {place}. {_EXAMPLE}")


def _node(tree: Any) -> Node:
    from formulae import expr

    match tree:
        case expr.Grouping(expression=inner):
            node = _node(inner)
            return node._replace(text=f"({node.text})", bracketed=True)
        case expr.Variable(name=token):
            kind = {".": ".", "True": "constant", "False": "constant", "None": "constant"}.get(token.lexeme, "name")
            return Node(kind, token.lexeme, token.lexeme)
        case expr.QuotedName(expression=token):
            return Node("name", token.lexeme, token.lexeme[1:-1])
        case expr.Literal(value=text):
            return Node("string", text, text[1:-1]) if text[0] in "'\"" else Node("constant", text)
        case expr.Assign():
            name, value = tree.name.name.lexeme, _node(tree.value)
            return Node("option", f"{name}={value.text}", name, (value,))
        case expr.Call():
            callee, arguments = _node(tree.callee), tuple(map(_node, tree.args))
            text = f"{callee.text}({', '.join(each.text for each in arguments)})"
            return Node("call" if callee.kind == "name" else "stray", text, callee.text, arguments)
        case expr.Unary():
            sign, node = tree.operator.lexeme, _node(tree.right)
            return Node("-" if sign == "-" else "stray", sign + node.text, parts=(node,))
    if (sign := tree.operator.lexeme) in ("+", "-"):
        return _sum(tree)
    left, right = _node(tree.left), _node(tree.right)
    space = " " if sign in ("|", "||", "%in%") else ""
    return Node(sign, space.join([left.text, sign, right.text]), parts=(left, right))


def _sum(tree: Any) -> Node:
    """Flatten a sum, in a loop, since the parser nests it as deep as it is long."""
    from formulae import expr

    signed = []
    while isinstance(tree, expr.Binary) and tree.operator.lexeme in ("+", "-"):
        signed.append((tree.operator.lexeme, _node(tree.right)))
        tree = tree.left
    first = _node(tree)
    text, parts = first.text, list(first.summands)
    for sign, node in reversed(signed):
        text += f" {sign} {node.text}"
        parts += node.summands if sign == "+" else [Node("-", f"- {node.text}", parts=(node,))]
    return Node("+", text, parts=tuple(parts))
