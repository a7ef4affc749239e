"""Reading back what a figure holds."""

import itertools
from dataclasses import fields

import numpy as np
from matplotlib.text import Text

from bcm.analysis.prediction.scenario import Scenario
from bcm.workflow.in_memory import AtHand
from bcm.workflow.provenance import NamedFit
from bcm.workflow.tasks.drawing import plot


def picture(fitted, kind=None, at=None, **options):
    """`fitted` is one fit, or a dictionary of them."""
    fits = fitted if isinstance(fitted, dict) else {"model": fitted}
    models = AtHand([NamedFit(name, each.fit, each.origin) for name, each in fits.items()], print)
    rows = {each.name: options.pop(each.name) for each in fields(Scenario) if each.name in options}
    return plot(models, {"at": at or {}, **rows}, kind=kind, **options)


def marks(axes, gid):
    return [artist for artist in axes.get_children() if artist.get_gid() == gid]


def points(axes, gid):
    """The x and y of each line or scatter with that role."""
    return [np.asarray(a.get_xydata() if hasattr(a, "get_xydata") else a.get_offsets()).T for a in marks(axes, gid)]


def ribbon_at(axes, gid, x):
    corners = marks(axes, gid)[0].get_paths()[0].vertices
    heights = corners[np.isclose(corners[:, 0], x), 1]
    return heights.min(), heights.max()


def texts(figure):
    return [text.get_text() for text in _visible_texts(figure)]


def assert_tidy(figure):
    """No text leaves the figure, and none that is level touches another."""
    boxes = [(text, text.get_window_extent()) for text in _visible_texts(figure)]
    for text, box in boxes:
        assert figure.bbox.count_contains(box.corners()) == 4, text
    level = [(text, box.padded(-1)) for text, box in boxes if text.get_rotation() % 90 == 0]
    for (first, a), (second, b) in itertools.combinations(level, 2):
        assert not a.overlaps(b), (first, second)


def _visible_texts(figure):
    """Those that are drawn: an axis keeps others for ticks beyond its range."""
    drawn, original = [], Text.draw
    Text.draw = lambda text, renderer: (drawn.append(text), original(text, renderer))
    try:
        figure.canvas.draw()
    finally:
        Text.draw = original
    return [text for text in dict.fromkeys(drawn) if text.get_visible() and text.get_text()]
