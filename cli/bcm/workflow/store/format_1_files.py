"""The files of version 0.1.0, which listed names without digests, and only in a fit's own folder."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from bcm.errors import BcmError
from bcm.output.plots import KINDS
from bcm.workflow.store.fit_files import FIT_FILE, MARK
from bcm.workflow.store.ledger import Ledger, Record, digest_of
from bcm.workflow.store.packing import DAMAGE
from bcm.workflow.store.saved_fit import format_of
from bcm.workflow.store.staging import Content, staged_in

_TABLES_OF_SEVERAL = ("compare", "compare-pointwise", "bf", "bf-vary", "link", "sim", "link-draws", "sim-draws")
_SWEEP = ("sweep.csv", "sweep.md")


def adopt_listed(ledger: Ledger, remade: Callable[[], Mapping[str, Content]]) -> None:
    """Only the files that can be made again from the fit are known to be unchanged."""
    mark = ledger.folder / MARK
    if not (mark.is_file() and (listed := set(_text(mark).splitlines()))):
        return
    digests = {}
    with suppress(BcmError), staged_in(ledger.folder, remade()) as staged:
        digests = {name: digest_of(scratch) for name, scratch in staged.items()}
    listed -= {FIT_FILE, *(record.name for record in ledger.records)}
    for path in ledger.folder.glob("[!.]*"):
        if path.name in listed:
            digest = digests.get(path.name)
            ledger.records.append(Record(path.name, digest if digest and digest == digest_of(path) else None))
    ledger.store()
    mark.write_text("")


def unrecorded_coverage(root: Path, folder: Path) -> list[str]:
    """The files beside the fits that name this one, and the sweep and pictures, which do not say what they are of."""
    names, mention = [], re.compile(rf"(?<![\w-]){re.escape(folder.name)}(?![\w-])")
    with suppress(*DAMAGE):
        if format_of(folder / FIT_FILE) != 1:
            return []
        names += [path.name for kind in KINDS for path in root.glob(f"plot-{kind}.png")]
        if all((root / name).is_file() for name in _SWEEP):
            names += _SWEEP
        for stem in _TABLES_OF_SEVERAL:
            page = root / f"{stem}.md"
            if page.is_file() and (root / f"{stem}.csv").is_file() and mention.search(_text(page).replace("\\", "")):
                names += [f"{stem}.csv", page.name]
        report = _text(root / "report.md").replace("\\", "")
        if "bcm report " in report and mention.search(report.partition("\n")[0]):
            names += ["report.md", "report.html", *re.findall(r"\]\((report-[\w-]+\.png)\)", report)]
    return names


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
