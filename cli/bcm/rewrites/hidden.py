"""Summing hidden categories out, which is not optional, since Stan has no discrete parameters."""

from bcm.errors import listing
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Applied
from bcm.model.hidden.recovery import with_categories
from bcm.model.hidden.summing import summed_out


def sum_over_hidden(bound: Bound) -> Applied:
    summed = summed_out(bound)
    names = listing([each.shown for each in bound.model.hidden])
    return Applied(summed.bound, names, lambda draws, rng: with_categories(bound, draws, rng, summed))
