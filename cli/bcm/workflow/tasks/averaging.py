"""`link` and `sim` over several models."""

from collections.abc import Callable, Collection

from bcm.analysis.prediction import predict
from bcm.analysis.prediction.mixture import Mixture, aligned
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.scoring.compare import Entry, require_same_observations
from bcm.errors import InputError, listing
from bcm.inference.posterior import Fit
from bcm.workflow.comparison import Comparison


def averaged(
    kind: str, entries: list[Entry], where: Scenario, only: Collection[str], compare: Callable[[], Comparison]
) -> Mixture:
    """`kind` is link or sim. The models are compared last, so that a mistake in the rows shows before any refit."""
    require_same_observations(entries)
    if kind == "link":
        _require_one_meaning(entries)
    outcomes = {id(each.fit): each.observed.outcome for each in entries}

    def prediction(fit: Fit, rows: Scenario) -> predict.Prediction:
        if kind == "link":
            return predict.link(fit, rows, only)
        if only:
            return predict.sim(fit, rows, only)
        # The weights are for the scored outcome, which has the same values in all, whatever each spec calls it.
        found = predict.sim(fit, rows, [outcomes[id(fit)]])
        found.quantities = [each._replace(name=entries[0].observed.outcome) for each in found.quantities]
        return found

    return Mixture(aligned({each.name: each.fit for each in entries}, prediction, where), compare().table())


def _require_one_meaning(entries: list[Entry]) -> None:
    """`mu` is the outcome's middle under a normal and a Student t, but that of its logarithm under a log-normal."""
    families = [each.observed.factors[0].distribution for each in entries]
    names = list(dict.fromkeys(family.name for family in families))
    if (
        names[1:]
        and not all(family.location_scale for family in families)
        and not all(family.discrete for family in families)
    ):
        raise InputError(
            f"a linear model need not mean the same under {listing(names)}", "use sim, which mixes the outcomes."
        )
