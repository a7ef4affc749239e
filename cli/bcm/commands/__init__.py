"""The command line. Its modules import Click alone, and each command imports what it needs when it runs."""

import gc
import importlib
import os
import signal
import sys
from typing import Any

import click

from bcm.errors import FAILURES, as_failure
from bcm.version import __version__

_MODULES = """fitting summarising predicting effects evidence refitting describing drawing
    diagrams designing watching specs machine"""


class _Group(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Declaring every command's options would add some 3% to a small fit, so it stops at the one wanted."""
        for module in _MODULES.split():
            if cmd_name not in self.commands:
                members = vars(importlib.import_module(f"bcm.commands.{module}")).values()
                self.commands.update({str(each.name): each for each in members if isinstance(each, click.Command)})
        return self.commands.get(cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self.get_command(ctx, "")  # which none has, so that all are declared
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Whoever was reading has seen enough. The files are already written.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except FAILURES as error:
            failure = as_failure(error)
        except KeyboardInterrupt:
            click.echo("\ninterrupted", err=True)
            ctx.exit(128 + signal.SIGINT)
        click.echo(f"error: {failure}", err=True)
        ctx.exit(failure.exit_status)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="bcm")
def cli() -> None:
    """Fit Bayesian models that are written as in Statistical Rethinking.

    MODEL is a spec file, a saved fit, or a name from 'bcm list'. Fits and tables go to results/.

    \b
    Examples:
      bcm fit ttest-two-sample
      bcm new height --data people.csv
      bcm link height.bcm --at weight=30:70:9

    \b
    Exit status:
      0 done   1 the fit or the machine failed   2 bad input   3 written, but not to be trusted
    """


def _terminate(*_: object) -> None:
    """As Ctrl-C, though a shell has its background jobs ignore that."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        raise KeyboardInterrupt
    signal.raise_signal(signal.SIGINT)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Importing makes many objects and no garbage, and collecting them takes a tenth of a small fit's time.
    gc.set_threshold(100_000)
    os.environ["PYTHONSAFEPATH"] = "1"  # so that the workers' helpers import nothing from the user's folder
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `one_blas_thread` does for a fit from Python
    signal.signal(signal.SIGTERM, _terminate)
    try:
        cli(prog_name="bcm")
    finally:
        gc.freeze()
