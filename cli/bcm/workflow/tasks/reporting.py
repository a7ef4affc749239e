"""`report`, and where each fit came from, in words that say nothing of this machine's folders."""

import platform
import shlex
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

import numpy as np

from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.result import Result
from bcm.analysis.summaries.intervals import Interval
from bcm.errors import InputError
from bcm.model.directives import read_directives
from bcm.output.plots.job import Aids
from bcm.output.report import sections
from bcm.output.report.document import Report
from bcm.output.report.sections import Reported
from bcm.tables.registry import datasets
from bcm.workflow.labels import label_columns
from bcm.workflow.opening import Models, Rows, posteriors, scenario_for
from bcm.workflow.project import Project
from bcm.workflow.provenance import Made, Place
from bcm.workflow.store.guarding import Guard
from bcm.workflow.store.kept_scores import keeping_scorer
from bcm.workflow.store.outputs import write_chosen
from bcm.workflow.store.workspace import option_words

_SUFFIXES = (".md", ".html")


def report(
    models: Models, output: Path | None, rows: Rows, interval: Interval, label: str | None
) -> tuple[list[Path], Result]:
    """The files that were written, and a table without rows that holds what must be said of them."""
    paths = _chosen_paths(output) if output else []
    scenario, fits = scenario_for(rows), posteriors(models)
    names, scorer, subjects = [_portable(each.name) for each in fits], keeping_scorer(fits), {}
    for at, (name, (_, fit, origin, _)) in enumerate(zip(names, fits, strict=True), start=1):
        assert origin
        aids = Aids(label_columns(fit, origin, [label])[label] if label else None, scorer)
        subjects[f"{name} {at}" if names.count(name) > 1 else name] = _subject(Made(fit, origin), aids, scenario)
    made = sections.report(subjects, interval, scenario)
    if isinstance(models, Project) and not paths:
        files = made.files(own := [Path("report.md"), Path("report.html")])
        places = models.write({path.name: content for path, content in files.items()}, models.home)
        return [places[path.name] for path in own], made.verdict
    _write(made, paths, models.guard)
    return paths, made.verdict


def _chosen_paths(chosen: Path) -> list[Path]:
    """A name with a report's suffix is that one file. Any other is the stem of both."""
    if chosen.is_dir() or chosen.suffix.lower() in (".pdf", ".docx", ".tex", ".png", ".htm"):
        raise InputError(f"cannot write a report to {chosen}", "name a .md or .html file, or the stem of both.")
    return [chosen] if chosen.suffix.lower() in _SUFFIXES else [chosen.with_name(chosen.name + s) for s in _SUFFIXES]


def _write(made: Report, paths: Sequence[Path], guard: Guard) -> None:
    """To the files that the user chose. Of the pictures beside them, only those of the page before are replaced."""
    files = made.files(paths)
    before = b"".join(path.read_bytes() for path in paths if path.is_file())
    write_chosen(
        files, guard, [path for path in files if path not in paths and quote(path.name).encode() not in before]
    )


def _subject(made: Made, aids: Aids, scenario: Scenario) -> Reported:
    fit, origin = made
    words, given = option_words(made) + ["--marginal"] * scenario.marginal, origin.options.data
    if given:
        words[words.index("--data") + 1] = "data.csv" if given.kind == "memory" else _portable(given.name)
    spec = "model.bcm" if origin.spec.kind == "memory" else _portable(origin.spec.name)
    spec = origin.spec.name if origin.spec.kind == "formula" else spec
    sources = [_source(place, digest) for place, digest in zip(origin.data, origin.digests, strict=False)]
    versions = [
        f"bcm {origin.versions['bcm']}",
        fit.engine,
        f"NumPy {np.__version__}",
        f"Python {platform.python_version()}",
    ]
    return Reported(fit, _spec_text(made), sources, shlex.join(["bcm", "report", spec, *words]), versions, aids)


def _source(place: Place, digest: str | None) -> str:
    if place.kind == "registry" and (dataset := datasets().get(place.name)):
        return f"The example data set {place.name}: {dataset.description.rstrip('.')}. {dataset.credit.rstrip('.')}."
    what = "A table that was not read from a file" if place.kind == "memory" else f"The file {_portable(place.name)}"
    return what + (f", with SHA-256 {digest}." if digest else ".")


def _spec_text(made: Made) -> str:
    spec = made.fit.problem.spec
    directives, text = read_directives(spec), spec.source.text
    for named in filter(None, [directives.data, *directives.matrices.values()]):
        if (name := _portable(named.name)) != named.name and Path(named.name).parts[:1] != ("..",):
            text = text.replace(named.span.text, f'"{name}"')
    return text


def _portable(path: str) -> str:
    """A path that leaves the current folder is cut to its last part."""
    parts = PureWindowsPath(path)  # which reads either kind of slash
    return parts.name if parts.anchor or ".." in parts.parts else path
