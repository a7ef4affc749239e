"""How people write numbers, and the lack of one."""

import re
from collections.abc import Iterable

MARKS = (".", ",")
"""The decimal marks."""

TEXT_GAPS = frozenset({"NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null"})
"""What marks a missing cell in any column."""
NUMBER_GAPS = TEXT_GAPS | {"na", "Na", "NAN", "-nan", "None", ".", "\\N"}
"""What marks one among numbers, though it could be a label elsewhere."""

_MINUS = "\N{MINUS SIGN}\N{EN DASH}"
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPERS = {".": "," + _SPACERS, ",": "." + _SPACERS}
_GRAMMAR = {
    mark: re.compile(
        rf"""[-+{_MINUS}]? (?: (?: \d+ (?:[{mark}]\d*)? | [{mark}]\d+ ) (?: e[-+{_MINUS}]?\d+ )?
                             | [1-9]\d{{0,2}} (?: [{_GROUPERS[mark]}]\d{{3}} )+ (?:[{mark}]\d*)?
                             | inf(?:inity)? )""",
        re.ASCII | re.IGNORECASE | re.VERBOSE,
    )
    for mark in MARKS
}
_TO_PYTHON = {mark: str.maketrans(_MINUS + mark, "--.", _GROUPERS[mark]) for mark in MARKS}
_FULL_WIDTH = {ord(sign) + 0xFEE0: sign for sign in "0123456789+-.,"}
_NEGATIVE = re.compile(rf"\(([\d.,' ]+)\)|([\d.,' ]+)[-{_MINUS}]")
_WITH_UNIT = re.compile(
    rf"[-+{_MINUS}]?([$€£¥₹]?) ?([-+{_MINUS}]?[\d.,][\d.,' ]*?) ?([%‰$€£¥₹]|(?<= )[^\d\s]{{1,6}}|°\w?)?"
)


def is_gap(cell: str) -> bool:
    return cell in NUMBER_GAPS


def is_number(cell: str) -> bool:
    return any(grammar.fullmatch(cell) for grammar in _GRAMMAR.values())


def is_code(cell: str) -> bool:
    """Whether these digits would lose something as a float, as 007 and a 19-digit identifier would."""
    if not (cell.isascii() and cell.isdigit()):
        return False
    return f"{float(cell):.0f}" != cell


def misfits(cells: Iterable[str], mark: str) -> list[str]:
    """The cells that are not numbers when `mark` is the decimal mark."""
    fits = _GRAMMAR[mark].fullmatch
    return [cell for cell in cells if not fits(cell)]


def possible_marks(cells: Iterable[str]) -> list[str]:
    """The decimal marks under which every cell is a number. `cells` is gone through twice."""
    return [mark for mark in MARKS if all(map(_GRAMMAR[mark].fullmatch, cells))]


def parse(cell: str, mark: str) -> float:
    return float(cell.translate(_TO_PYTHON[mark]))


def narrowed(cell: str) -> str:
    """A numeral typed at full width, as East Asian keyboards do, in ordinary digits. Other text is left alone."""
    return cell if cell.isascii() or not is_number(narrow := cell.translate(_FULL_WIDTH)) else narrow


def accountants_negative(cell: str) -> str | None:
    """The digits of (0.25) or 0.25-."""
    match = _NEGATIVE.fullmatch(cell)
    return digits if match and is_number(digits := match[1] or match[2]) else None


def plainly(cell: str, mark: str) -> str:
    """A numeral as it is spelt, with a plain minus, and a point for its decimal mark."""
    return cell.translate(str.maketrans(_MINUS + mark + ".", "--." + mark))


def unit_of(cell: str) -> str | None:
    """The sign or the word beside a number, as in 12%, $5 and 3 kg."""
    match = _WITH_UNIT.fullmatch(cell)
    return match[1] or match[3] if match and is_number(match[2]) else None
