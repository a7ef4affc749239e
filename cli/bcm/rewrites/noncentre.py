"""Non-centring: `a ~ dnorm(m, s)` becomes `a <- m + s * z` with `z ~ dnorm(0, 1)`.

The posterior is the same, but has no funnel where the data say little about `a`.
"""

from collections.abc import Collection

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied, Draft, Skipped
from bcm.model.evaluation.evaluate import Draws, Evaluator
from bcm.model.graph.restating import standardise
from bcm.model.queries.hierarchy import can_be_noncentred
from bcm.rewrites.guidance import Guidance


def noncentre(bound: Bound, centred: Collection[str], guidance: Guidance | None = None) -> Applied | Skipped:
    """`centred` names the parameters to leave as they are."""
    model = bound.model
    possible = can_be_noncentred(model)
    chosen = [name for name in possible if name not in centred]
    if not chosen:
        kept = f"{listing([model.shown(name) for name in possible])} must stay as written"
        return Skipped(kept if possible else "no untruncated location-scale prior has an estimated scale")
    draft = Draft(bound)
    for name in chosen:
        if not (guidance and name in guidance.guides):
            standardise(draft, model.priors[name], f"{model.shown(name)}_z")
    if guidance:
        from bcm.rewrites.population import apply_guidance

        apply_guidance(draft, guidance)
    rewritten = draft.rebound()

    def recover(draws: Draws, _: object) -> Draws:
        evaluate = Evaluator(rewritten, draws)
        return {parameter.name: evaluate(rewritten.model.ref(parameter.name)) for parameter in model.parameters}

    return Applied(rewritten, f"for {listing([model.shown(name) for name in chosen])}", recover)
