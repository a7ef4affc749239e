"""Fitting several models at once. Each worker saves its own fit, so only messages come back."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bcm.errors import BcmError
from bcm.workflow.inputs import Options, Place
from bcm.workflow.parallel.executor import Executor
from bcm.workflow.store.folders import open_folder
from bcm.workflow.store.layout import stamp
from bcm.workflow.store.workspace import Saved, Workspace


def fit_each(
    workspace: Workspace, models: Sequence[str], options: Options, name: str | None
) -> Iterator[Saved | BcmError]:
    """In order, with the error in the place of each that failed."""
    workspace.expect(models, options)
    if len(models) == 1 or options.data == "-":
        for model in models:
            try:
                yield workspace.fit(model, options, name)
            except BcmError as error:
                yield error
        return
    shared = {"root": str(workspace.root), "options": asdict(options), "read": workspace.read}
    for outcome in Executor().run(fit_piece, shared, models, "Fitting", chains=4):
        if isinstance(outcome, BcmError):
            yield outcome
            continue
        for message in outcome["said"]:
            workspace.say(*message)
        folder = Path(outcome["folder"])
        seen = stamp(folder)
        yield Saved(folder.name, folder, *open_folder(folder), seen)


def fit_piece(shared: dict[str, Any], model: str) -> dict[str, Any]:
    said: list[Any] = []
    workspace = Workspace(
        Path(shared["root"]), lambda *message: said.append(message), [Place(*each) for each in shared["read"]]
    )
    saved = workspace.fit(model, Options(**shared["options"]))
    return {"said": said, "folder": str(saved.folder)}
