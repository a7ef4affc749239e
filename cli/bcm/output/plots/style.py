"""How every picture looks, and how it is saved. Nothing here outlasts a call: there is no pyplot state."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from bcm.errors import InputError

INK, MUTED, FAINT, ALARM = "#1f2933", "#616e7c", "#e6e9ed", "#b3261e"
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288")
"""Okabe and Ito's, with Tol's indigo for their yellow, which is lost on white."""
BLUE, ORANGE = PALETTE[:2]
DPI = 150
_MARKERS = "os^Dv"
_DASHES = ("-", "--", ":", "-.")
_UNDATED: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Source Han Sans", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Hiragino Sans", "PingFang SC", "Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
    *("Noto Sans Devanagari", "Noto Sans Thai", "Nirmala UI"),
)
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a user's $ is a dollar
    "text.color": INK,
    "font.size": 9,
    "figure.dpi": DPI,
    "axes.edgecolor": "#9aa5b1",
    "axes.labelcolor": INK,
    "axes.labelsize": 9.5,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-5, 7),
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", "#9aa5b1"), ("labelcolor", MUTED))},
    "lines.linewidth": 1.8,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bcm",
    "pdf.fonttype": 42,
}


class Look(NamedTuple):
    color: str
    marker: str = "o"
    dashes: Any = "-"


def looks(count: int, ordered: bool = False) -> list[Look]:
    """One for each level. Where the colours run out, markers and dashes tell the levels apart."""
    if ordered and count > 2:
        shades = mpl.colormaps["viridis"](np.linspace(0.08, 0.76, count))
        return [Look(to_hex(shade), _MARKERS[at % len(_MARKERS)]) for at, shade in enumerate(shades)]
    rounds = (divmod(at, len(PALETTE)) for at in range(count))
    return [Look(PALETTE[at], _MARKERS[turn % len(_MARKERS)], _DASHES[turn % len(_DASHES)]) for turn, at in rounds]


_JOINTS = re.compile(r"(\s+)|(?<=[_:/,-])(?=[^\W\d_])|(?<=\.)(?=[^\W\d_]{2})|(?<=\w)(?=\[)|(?<=[a-z]{2})(?=[A-Z][a-z])")
"""Spaces, and where the words of a name meet: `body_mass`, `ph.karno`, `bodyMass`, `a[north]`."""


class _NameWrapper(textwrap.TextWrapper):
    wordsep_re = _JOINTS


def wrapped(text: str, width: int = 36, lines: int = 2) -> str:
    """A user's text as a label. One that is too long loses its middle, since names tend to differ at an end."""
    text = "".join(c if c.isprintable() else " " for c in text)
    if len(text) > (room := width * lines):
        text = f"{text[: room // 2]}…{text[1 - room // 2 :]}"
    # A word that is a little too long sticks out, which reads better than one that is cut.
    wrapper = _NameWrapper(width, break_long_words=max(len(x or "") for x in _JOINTS.split(text)) > 1.5 * width)
    return "\n".join(wrapper.wrap(text))


def shortened(texts: Sequence[str], width: int, lines: int = 1) -> list[str]:
    """As `wrapped`, but never so short that two of them read alike."""
    while len(set(labels := [wrapped(text, width, lines) for text in texts])) < len(set(texts)):
        if (width := 2 * width) > 2 * max(map(len, texts)):
            break
    return labels


@contextmanager
def styled() -> Iterator[None]:
    """Build figures inside this. It also works as a decorator: `@styled()`."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_SETTINGS | {"font.family": _fonts()})
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


class Picture(Figure):
    """Ticks are made as a figure is drawn, so it brings its style along to wherever that happens."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return rendered(self)


def image_format(path: Path) -> str:
    if (suffix := path.suffix.lower().removeprefix(".")) not in _UNDATED or path.is_dir():
        raise InputError(f"cannot write a picture to {path}", "name a file that ends in .png, .svg or .pdf.")
    return suffix


def rendered(figure: Figure, format: str = "png") -> bytes:
    """The same figure always gives the same bytes."""
    content = io.BytesIO()
    with styled():
        figure.savefig(content, format=format, dpi=figure.dpi, metadata=_UNDATED[format])
    return content.getvalue()


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed), "sans-serif"]
