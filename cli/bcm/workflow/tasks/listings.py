"""Tables of what there is: example models, data and diagrams, and saved fits."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bcm.analysis.result import Result
from bcm.errors import InputError, say_nothing
from bcm.tables.registry import datasets, is_at_hand
from bcm.workflow.catalogue import catalogue, example_diagrams
from bcm.workflow.inputs import Inputs, read_spec
from bcm.workflow.provenance import Options, Place
from bcm.workflow.store.folders import open_folder
from bcm.workflow.store.workspace import Workspace, option_words


def models() -> Result:
    rows = []
    for name in catalogue():
        place = Place("catalogue", name)
        inputs = Inputs(place, read_spec(place), Options())
        data, method = inputs.directives.data, inputs.directives.method
        rows.append((name, method or "sample", data.name if data else "", inputs.spec.title))
    caption = "'bcm fit MODEL' fits one, and 'bcm new NAME --from MODEL' copies it."
    return _table("Example models", ("model", "method", "data", "title"), rows, caption)


def data_sets() -> Result:
    rows = [
        (name, "yes" if is_at_hand(name) else "no", each.description, each.credit) for name, each in datasets().items()
    ]
    caption = "A spec names one as data(NAME). Those that are not here are downloaded when first used."
    return _table("Example data", ("data", "here", "description", "credit"), rows, caption)


def diagrams() -> Result:
    rows = [
        (name, read_spec(Place("file", str(path))).text.splitlines()[0][2:])
        for name, path in example_diagrams().items()
    ]
    return _table("Example diagrams", ("diagram", "title"), rows, "'bcm dag DIAGRAM' says what to adjust for.")


def saved_fits(root: Path) -> Result:
    rows = []
    for name in Workspace(root, say_nothing).saved_names():
        try:
            made = open_folder(root / name)
        except InputError as error:
            rows.append((name, "", "", error.message))
        else:
            rows.append((name, made.origin.spec.name, shlex.join(option_words(made)), "; ".join(made.fit.doubts)))
    return _table("Saved fits", ("fit", "spec", "options", "trouble"), rows, f"In {root}.")


def _table(title: str, header: tuple[str, ...], rows: Sequence[tuple[str, ...]], caption: str) -> Result:
    return Result(title, dict(zip(header, np.array(rows, dtype=str).reshape(-1, len(header)).T, strict=True)), caption)
