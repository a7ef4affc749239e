"""Splitting a spec into tokens, reading typeset characters as the plain ones that they stand for."""

import re
import unicodedata
from typing import Literal, NamedTuple

from bcm.language.source import Span, SpecError

MAX_SPEC_CHARACTERS = 200_000  # these three are chosen, far beyond any spec that is written by hand
MAX_TOKENS = 20_000
MAX_TOKEN_CHARACTERS = 1_000

_DOUBLE_QUOTES = '"\u201c\u201d\u201e'
_SINGLE_QUOTES = "'\u2018\u2019"
_MINUSES = "\u2212\u2010\u2011\u2012\u2013\u2014"
_TYPESET = str.maketrans(
    {
        **dict.fromkeys(_MINUSES, "-"),
        **dict.fromkeys("\u223c\u02dc\uff5e\u2053\u301c", "~"),
        **dict.fromkeys("\u00d7\u2217\u22c5\u00b7", "*"),
        "\u02c6": "^",
        "\u2190": "<-",
        "\u2264": "<=",
        "\u2265": ">=",
        "\u2260": "!=",
    }
)
_NOT_A_SPEC = "is this a data file? Data is named by data(...) or --data."
_SYNONYMS = {"**": "^", "&&": "&", "||": "|", "<<-": "<-", "%>%": "|>"}
_PACKAGES = ("rethinking", "base", "stats", "splines", "dplyr", "brms", "lme4", "glmmTMB", "ordinal", "MASS", "mgcv")
"""Those whose functions the language has, so that `rethinking::ulam` is `ulam`."""
_LETTER = r"(?!\u02c6)[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]"
_TOKEN = re.compile(
    rf"""
      (?P<space>[\s\u200b-\u200f\u2060\ufeff]+)
    | (?P<comment>\#[^\n]*)
    | (?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+{_MINUSES}]?[0-9]+)?L?)
    | (?P<package>({"|".join(_PACKAGES)})::(?={_LETTER}))
    | (?P<name>({_LETTER})+)
    | `(?P<quoted_name>[^`\n]+)`
    | (?P<text>"(\\["\\]|[^"\n])*+" | '(\\['\\]|[^'\n])*+'
        | [{_DOUBLE_QUOTES}][^{_DOUBLE_QUOTES}\n]*[{_DOUBLE_QUOTES}]
        | [{_SINGLE_QUOTES}][^{_SINGLE_QUOTES}\n]*[{_SINGLE_QUOTES}])
    | (?P<symbol><?<[-{_MINUSES}] | %[\w*/>]{{0,8}}% | [<>=!]= | -> | \*\* | && | \|\| | \|> | .)
    """,
    re.VERBOSE,
)

_ESCAPE = re.compile(r"""\\(?:(["'\\])|u(?i:(?!\{?d[89a-f]\w\w)(?:([\da-f]{4})|\{([\da-f]{1,4})\})))""", re.ASCII)
"""R's, but for those such as \\n that a Windows path may hold."""

TokenKind = Literal["number", "name", "text", "symbol", "end"]


class Token(NamedTuple):
    kind: TokenKind
    value: str
    span: Span
    starts_line: bool


def tokenize(part: Span) -> tuple[list[Token], list[str]]:
    """The tokens, closed by one of kind `end`, and the comments."""
    source = part.source
    if len(source.text) > MAX_SPEC_CHARACTERS:
        raise SpecError(f"a spec may have at most {MAX_SPEC_CHARACTERS:,} characters", Span(source, 0, 1), _NOT_A_SPEC)
    tokens: list[Token] = []
    comments = []
    starts_line = True
    for match in _TOKEN.finditer(source.text, part.start, part.end):
        if match.lastgroup == "space":
            starts_line |= "\n" in match[0]
        elif match.lastgroup == "comment":
            comments.append(match[0].strip("# \t\r"))
        elif match.lastgroup != "package":
            span = Span(source, *match.span())
            if len(tokens) == MAX_TOKENS:
                raise SpecError(f"a spec may have at most {MAX_TOKENS:,} names, numbers and symbols", span, _NOT_A_SPEC)
            tokens.append(Token(*_read(match, span), span, starts_line))
            starts_line = False
    end = tokens[-1].span.end if tokens else part.start
    return [*tokens, Token("end", "", Span(source, end, end), True)], comments


def _unescaped(escape: re.Match[str]) -> str:
    return escape[1] or chr(int(escape[2] or escape[3], 16))


def _read(match: re.Match[str], span: Span) -> tuple[TokenKind, str]:
    written = match[0]
    if len(written) > MAX_TOKEN_CHARACTERS:
        raise SpecError(f"a name, number or text may have at most {MAX_TOKEN_CHARACTERS:,} characters", span)
    match match.lastgroup:
        case "number":
            return "number", written.translate(_TYPESET).removesuffix("L")
        case "name" | "quoted_name":
            return "name", unicodedata.normalize("NFC", written.strip("`"))
        case "text":
            return "text", unicodedata.normalize("NFC", _ESCAPE.sub(_unescaped, written[1:-1]))
    if written in _DOUBLE_QUOTES + _SINGLE_QUOTES + "`":
        raise SpecError("this quote is never closed", span, "close it on the same line.")
    symbol = written.translate(_TYPESET)
    return "symbol", _SYNONYMS.get(symbol, symbol)
