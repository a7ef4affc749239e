"""A first spec to edit, which fits as it is."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from bcm.errors import BcmError, InputError, did_you_mean
from bcm.files import relative_path
from bcm.model.graph.notation import as_written
from bcm.resources import template
from bcm.tables.table import Table
from bcm.workflow.catalogue import catalogue
from bcm.workflow.inputs import data_place, load_table


def new(name: str, example: str | None, data: str | None, outcome: str | None) -> Path:
    path = Path(name if name.endswith(".bcm") else f"{name}.bcm")
    if example and (data or outcome):
        raise InputError("--from copies a spec as it is, so it goes with neither --data nor --outcome")
    if example and example not in catalogue():
        raise InputError(f"the catalogue has no '{example}'", did_you_mean(example, catalogue(), "models"))
    text = (
        catalogue()[example].read_text(encoding="utf-8") if example else _regression(path, data or "penguins", outcome)
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} already exists", "choose another name.") from None
    except OSError as error:
        raise BcmError(f"cannot write {path}: {error.strerror}") from None
    return path


def _regression(path: Path, data: str, outcome: str | None) -> str:
    place, table = data_place(data), load_table(data, {})
    varying = _varying_numbers(table)
    if not varying:
        raise InputError(f"{table.source} has no column of numbers that vary")
    if outcome not in (None, *varying):
        raise InputError(
            f"'{outcome}' is not a column of numbers that vary",
            did_you_mean(str(outcome), varying, "choices"),
        )
    outcome = outcome or varying[0]
    predictor = next((name for name in varying if name != outcome), None)
    values = table[outcome][np.isfinite(table[outcome])]
    taken = {name: name + "_" * (name in table.names) for name in ("mu", "a", "b", "sigma", "p")}
    file = Path(place.name)  # which keeps its own name if it is a link
    relative = (
        Path(relative_path(file.parent, path.parent), file.name).as_posix().replace("\\", "\\\\").replace('"', '\\"')
    )
    return template("specs/regression.bcm.jinja").render(
        data=place.name if place.kind == "registry" else f'"{relative}"',
        outcome=as_written(outcome),
        predictor=predictor and as_written(predictor),
        gappy=[as_written(name) for name in (outcome, predictor) if name and np.isnan(table[name]).any()],
        is_binary=set(values.tolist()) == {0, 1},
        centre=f"{round(values.mean(), 1 - int(np.floor(np.log10(values.std())))):.12g}",
        spread=f"{float(f'{values.std():.1g}'):g}",
        **taken,
    )


def _varying_numbers(table: Table) -> list[str]:
    """Row numbers and such identifiers come last."""
    found = {}
    for name in table.names:
        with suppress(InputError):
            values = table[name]
            if values.dtype.kind == "f" and values.ndim == 1 and len(np.unique(values[np.isfinite(values)])) > 1:
                found[name] = bool((np.diff(values) == 1).all())
    return sorted((name for name in found if name.isprintable() and "`" not in name), key=found.__getitem__)
