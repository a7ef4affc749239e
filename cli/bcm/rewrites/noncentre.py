"""Non-centring: `a ~ dnorm(m, s)` becomes `a <- m + s * z` with `z ~ dnorm(0, 1)`.

The posterior is the same, but has no funnel where the data say little about `a`.
"""

from collections.abc import Collection, Mapping

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Draft, Skipped
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.restating import standardise
from bcm.model.queries.hierarchy import can_be_noncentred
from bcm.rewrites.guided import Guide, guide_by


def noncentre(bound: Bound, centred: Collection[str], guides: Mapping[str, Guide] | None = None) -> Applied | Skipped:
    """`centred` names the parameters to leave as they are."""
    model = bound.model
    possible = can_be_noncentred(model)
    chosen = [name for name in possible if name not in centred]
    if not chosen:
        pinned = f"the data pin {listing([model.shown(name) for name in possible])} down, which suits the centred form"
        return Skipped(pinned if possible else "no untruncated location-scale prior has an estimated scale")
    draft = Draft(bound)
    for name in chosen:
        prior, guide = model.priors[name], (guides or {}).get(name)
        standard = standardise(draft, prior, f"{prior.shown}_{'w' if guide else 'z'}")
        if guide:
            guide_by(draft, prior, standard, guide)
    rewritten = draft.rebound()

    def recover(draws: Draws, _: object) -> Draws:
        evaluate = Evaluator(rewritten, draws)
        return {parameter.name: evaluate(rewritten.model.ref(parameter.name)) for parameter in model.parameters}

    return Applied(rewritten, f"for {listing([model.shown(name) for name in chosen])}", recover)
