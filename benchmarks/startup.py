"""On a small model, start-up is everything."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BCM, Check, against_pandas, measure

_RUGGED = "ch08-rugged-slope ch08-rugged-index ch08-rugged-restricted"


def checks(folder: Path) -> Iterator[Check]:
    yield from against_pandas(
        {"--help": 0.5, "fit ch08-rugged-slope": 1.8, "fit ch08-rugged-slope --method sample": 2.5}, folder
    )
    measure(f"{BCM} fit {_RUGGED} --out saved", folder)
    yield from against_pandas({"compare --out saved": 5}, folder, before=_forget_scores)
    for check in against_pandas({"compare --out saved": 1.5}, folder):
        yield check._replace(what=check.what.replace(" /", ", repeated /"))


def _forget_scores(folder: Path) -> None:
    for path in folder.glob("saved/*/.scores-*"):
        path.unlink()
