"""The saved fit: one zip file of JSON and NumPy arrays, which holds all that is needed to open it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bcm.errors import InputError
from bcm.files import relative_path
from bcm.inference.posterior import Fit, Moments
from bcm.inference.programs.fitted import ProgramFit
from bcm.inference.settings import Settings
from bcm.language.parser import parse
from bcm.language.source import Source, SpecError
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.elements import element_names
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Parameter
from bcm.model.problem import prepare
from bcm.numerics.arrays import Array, unstacked
from bcm.workflow.provenance import Made, Options, Place, Provenance
from bcm.workflow.store.migration import in_format_2
from bcm.workflow.store.packing import DAMAGE, Rows, read_packed, write_packed
from bcm.workflow.store.saved_program import program_entries, restored_program
from bcm.workflow.store.saved_table import plain_table, restored_table

FORMAT = 2
_AS_THEY_ARE, _TEXTS = ("program", "engine", "log_proposal", "sampler"), ("history", "cautions", "doubts")
"""Fields of a Fit, saved under their own names."""
_REMAKE = "run 'bcm fit' on its spec to make it again."


class DamagedFit(InputError):
    """A saved fit that cannot be read."""


def read_fit(path: Path) -> Made:
    try:
        if (found := format_of(path)) > FORMAT:
            message = f"{path.parent} was saved by a newer bcm, in format {found}; this one reads up to {FORMAT}"
            raise InputError(message, "upgrade bcm to open it.")
        manifest = read_packed(path)
        return _made(in_format_2(manifest) if found == 1 else manifest, path.parent)
    except SpecError as error:  # else it would be blamed on the spec file, and bar a new fit
        message = f"the saved fit {path} does not agree with its own spec ({error.message})"
        raise DamagedFit(message, _REMAKE) from None
    except DAMAGE as error:
        message = f"the saved fit {path} is damaged ({type(error).__name__}: {error})"
        raise DamagedFit(message, _REMAKE) from None


def format_of(path: Path) -> int:
    return read_packed(path, arrays=False)["format"]


def write_fit(path: Path, made: Made) -> None:
    fit, origin = made
    source = fit.source

    def relative(place: Place) -> list[str]:
        """To the fit's folder, so that a project can be moved or copied whole."""
        if place.kind != "file":
            return list(place)
        return [place.kind, relative_path(place.name, path.parent)]

    options = origin.options
    manifest = {
        "format": FORMAT,
        "versions": origin.versions,
        "spec": {
            "name": Path(source.name).name,
            "text": source.text,
            "from": relative(origin.spec),
            "call": origin.call,
        },
        "options": {
            "data": options.data and relative(options.data),
            "constants": dict(options.constants),
            "reading": dict(options.reading),
            "settings": dict(options.settings),
            "formula": dict(options.formula),
        },
        "settings": asdict(fit.settings),
        "data": {"from": list(map(relative, origin.data)), "digests": origin.digests},
        **(program_entries(fit) if isinstance(fit, ProgramFit) else _spec_entries(fit)),
        **{name: getattr(fit, name) for name in (*_AS_THEY_ARE, *_TEXTS)},
        "moments": fit.moments and fit.moments._asdict(),
        "convergence": {
            "elements": np.array(list(fit.convergence), dtype=str),
            "values": np.array(list(fit.convergence.values())),
        },
    }
    write_packed(manifest, path)


def _spec_entries(fit: Fit) -> dict[str, Any]:
    bound = fit.bound
    saved = [parameter.name for parameter in _saved_parameters(bound.model)]
    names = [each for name in saved for each in element_names(bound, name)]
    draws = Rows([fit.draws[name].reshape(-1, fit.draw_count) for name in saved])
    learnt = {key: [np.asarray(part) for part in parts] for key, parts in bound.learnt.items()}
    return {"table": plain_table(bound), "learnt": learnt, "elements": np.array(names), "draws": draws}


def _restored_fit(manifest: dict[str, Any], common: dict[str, Any]) -> Fit:
    source, table = Source(manifest["spec"]["name"], manifest["spec"]["text"]), restored_table(manifest["table"])
    learnt = {key: tuple(parts) for key, parts in manifest["learnt"].items()}
    problem = prepare(parse(source), table, manifest["options"]["constants"], learnt)
    draws = _by_parameter(problem.bound, manifest["elements"].tolist(), manifest["draws"])
    return Fit(problem, draws=draws, **common).with_hidden_drawn()


def _made(manifest: dict[str, Any], folder: Path) -> Made:
    def place(entry: list[Any]) -> Place:
        kind, name = entry
        return Place(kind, relative_path(folder.resolve() / name) if kind == "file" else name)

    spec, data, given, measures = (manifest[key] for key in ("spec", "data", "options", "convergence"))
    common: dict[str, Any] = {
        **{name: manifest[name] for name in _AS_THEY_ARE},
        **{name: tuple(manifest[name]) for name in _TEXTS},
        "settings": Settings(**manifest["settings"]),
        "moments": manifest["moments"] and Moments(**manifest["moments"]),
        "convergence": dict(zip(measures["elements"].tolist(), map(tuple, measures["values"].tolist()), strict=True)),
    }
    chosen = (given["constants"], given["reading"], given["settings"], given.get("formula", {}))
    options = Options(given["data"] and place(given["data"]), *chosen)
    sources = list(map(place, data["from"]))
    return Made(
        restored_program(manifest, common) if "variables" in manifest else _restored_fit(manifest, common),
        Provenance(place(spec["from"]), options, sources, data["digests"], manifest["versions"], spec.get("call")),
    )


def _saved_parameters(model: Model) -> list[Parameter]:
    """Hidden categories are drawn again from the rest, when they are needed."""
    return [parameter for parameter in model.parameters if not parameter.hidden]


def _by_parameter(bound: Bound, saved_names: list[str], draws: Array) -> dict[str, Array]:
    """Matched by name, so that another version may order parameters and levels otherwise."""
    parameters = _saved_parameters(bound.model)
    names = [name for parameter in parameters for name in element_names(bound, parameter.name)]
    if names != saved_names:
        rows = {name: row for row, name in enumerate(saved_names)}
        draws = draws[[rows[name] for name in names]]
    return unstacked(draws, {parameter.name: bound.shape(parameter.dims) for parameter in parameters})
