"""A first spec to edit, which fits as it is."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bcm.errors import BcmError, InputError, Say, did_you_mean
from bcm.files import relative_path
from bcm.formulas.notation import quoted
from bcm.formulas.recognising import is_formula, may_hold_call
from bcm.inference.settings import Settings
from bcm.model.graph.notation import as_written
from bcm.resources import template
from bcm.tables.table import Table
from bcm.workflow.catalogue import catalogue
from bcm.workflow.fitting import problem_for
from bcm.workflow.inputs import Inputs, data_place, load_table, read_spec, spec_place
from bcm.workflow.provenance import Options, Place


def new(name: str, example: str | None, formula: str | None, outcome: str | None, options: Options, say: Say) -> Path:
    path = Path(name if name.endswith(".bcm") else f"{name}.bcm")
    if sum(each is not None for each in (example, formula, outcome)) > 1:
        raise InputError("--from, --formula and --outcome each choose the model", "give one of them.")
    if options.formula and formula is None:
        raise InputError(f"--{next(iter(options.formula))} goes with --formula")
    if formula is not None:
        if not (is_formula(formula) or may_hold_call(formula)):
            raise InputError("--formula takes one such as 'y ~ x + (1 | g)'")
        text = _spec_of_call(Place("formula", formula), path, options, say)
    elif example is None:
        text = _regression(path, options.data or "penguins", outcome, options.reading)
    elif not (place := spec_place(example)):
        raise InputError(f"the catalogue has no '{example}'", did_you_mean(example, catalogue(), "models"))
    elif place.kind != "catalogue":
        text = _spec_of_call(place, path, options, say)
    elif options.data or options.reading:
        raise InputError("--from copies a spec as it is, so it goes with neither --data nor --outcome")
    else:
        text = catalogue()[example].read_text(encoding="utf-8")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} already exists", "choose another name.") from None
    except OSError as error:
        raise BcmError(f"cannot write {path}: {error.strerror}") from None
    return path


def _spec_of_call(place: Place, path: Path, options: Options, say: Say) -> str:
    """With one `data` line, whose files are found from the new spec's folder."""
    inputs = Inputs(place, read_spec(place), options)
    if not inputs.formula:
        raise InputError(f"{place.name} holds no call of brm, lm, glm or lmer", "it is a spec already: copy the file.")
    spec = problem_for(inputs, say).spec
    if settings := inputs.formula.request.settings:
        say(f"a spec holds no settings: fit it with {' '.join(Settings(**settings).as_options()[2:]) or 'none'}")
    main, *matrices = inputs.places
    named = [f"{as_written(key)} = {_named(x, path)}" for key, x in zip(inputs.matrices, matrices, strict=True)]
    line = f"data({', '.join([_data_arguments(main, path, {**inputs.directives.reading, **options.reading}), *named])})"
    text, spans = spec.source.text, [call.span for call in spec.directives if call.function.name == "data"]
    for span in spans[::-1]:
        text = text[: span.start] + line * (span is spans[0]) + text[span.end :]
    return text if spans else text.replace("\n", f"\n{line}\n", 1)


def _named(place: Place, path: Path) -> str:
    if place.kind == "memory":
        raise InputError("a spec names a file of data, and standard input is none", "save the table first.")
    file = Path(place.name)  # which keeps its own name if it is a link
    relative = Path(relative_path(file.parent, path.parent), file.name).as_posix()
    return place.name if place.kind == "registry" else quoted(relative)


def _data_arguments(place: Place, path: Path, reading: Mapping[str, Any]) -> str:
    values = {key: quoted(x) if isinstance(x, str) else f"c({', '.join(map(quoted, x))})" for key, x in reading.items()}
    return ", ".join([_named(place, path), *(f"{key} = {value}" for key, value in values.items())])


def _regression(path: Path, data: str, outcome: str | None, reading: Mapping[str, Any]) -> str:
    place, table = data_place(data), load_table(data, reading)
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
    return template("specs/regression.bcm.jinja").render(
        data=_data_arguments(place, path, reading),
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
