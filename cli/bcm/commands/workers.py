"""The options of the commands that make many fits."""

from typing import TYPE_CHECKING

import click

from bcm.commands.options import bundled

if TYPE_CHECKING:
    from bcm.workflow.parallel.executor import Executor


def _executor(workers: int | None, scheduler: str | None) -> "Executor":
    from bcm.commands.session import say
    from bcm.workflow.parallel.executor import Executor
    from bcm.workflow.store.guarding import PIECES_FOLDER

    return Executor(workers, scheduler, click.get_current_context().params["out"] / PIECES_FOLDER, say)


executor_options = bundled(
    "executor",
    "Many fits",
    _executor,
    ("--workers", {"type": int, "metavar": "N", "help": "Processes, of one core each. Default: one for each core."}),
    ("--scheduler", {"metavar": "ADDRESS", "help": "Run on the Dask cluster at this address."}),
)
