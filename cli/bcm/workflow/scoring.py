"""How fits are to be scored and weighed."""

from dataclasses import dataclass

from bcm.analysis.scoring.compare import Entry, entry
from bcm.analysis.scoring.same_rows import aligned, later_half
from bcm.choices import CRITERIA, WEIGHTINGS
from bcm.errors import InputError, did_you_mean
from bcm.inference.programs.fitted import ProgramFit
from bcm.workflow.provenance import NamedFit


@dataclass(frozen=True)
class Scoring:
    criterion: str = "psis"
    folds: int | None = None
    fold_by: str | None = None
    """The column whose groups are held out whole."""
    refit: bool = False
    weights: str = "akaike"
    outcome: str | None = None
    conditional: bool = False

    def __post_init__(self) -> None:
        criteria = (*CRITERIA, "kfold", "future")
        if self.criterion not in criteria:
            raise InputError(
                f"there is no criterion '{self.criterion}'", did_you_mean(self.criterion, criteria, "criteria")
            )
        if self.weights not in WEIGHTINGS:
            raise InputError(f"--weights is akaike or stacking, not '{self.weights}'")
        if self.criterion != "kfold" and (self.folds is not None or self.fold_by is not None):
            raise InputError(f"{'--by or --fold-by' if self.folds is None else '--folds'} goes with --criterion kfold")
        if self.folds is not None and not (isinstance(self.folds, int) and self.folds >= 2):
            raise InputError(f"--folds must be a whole number of 2 or more, not {self.folds}")
        if self.refit and self.criterion != "psis":
            raise InputError("--refit replaces terms of PSIS, so it goes with --criterion psis")
        if self.conditional and (self.refit or self.criterion not in CRITERIA):
            raise InputError(
                "a refit does not see the row that it scores, so --conditional goes with neither kfold nor --refit"
            )

    def narrowed(self, entries: list[Entry]) -> list[Entry]:
        """To the rows that all are to be scored on."""
        return later_half(aligned(entries)) if self.criterion == "future" else aligned(entries)

    def entry(self, named: NamedFit) -> Entry:
        if isinstance(named.fit, ProgramFit) and (self.refit or self.criterion not in CRITERIA):
            raise InputError(f"{named.name} is a Stan program, whose rows bcm cannot hold out", "use psis or waic.")
        return entry(named.name, named.fit, self.outcome, self.conditional)
