"""Every distribution of the language, by each of its names."""

from bcm.model.distributions.categorical import CATEGORICAL
from bcm.model.distributions.continuous import CONTINUOUS, CUSTOM
from bcm.model.distributions.counts import COUNTS
from bcm.model.distributions.multivariate import MULTIVARIATE
from bcm.model.distributions.record import Distribution
from bcm.model.distributions.zeros import ZERO_HEAVY

ALL_DISTRIBUTIONS = (*CONTINUOUS, *COUNTS, *ZERO_HEAVY, *CATEGORICAL, *MULTIVARIATE, CUSTOM)
DISTRIBUTIONS = {name: distribution for distribution in ALL_DISTRIBUTIONS for name in distribution.names}


def variant_for(name: str, argument_count: int) -> Distribution:
    """ulam gives one name to forms that differ in their number of arguments."""
    forms = (each for each in ALL_DISTRIBUTIONS if name in each.names and len(each.arguments) == argument_count)
    return next(forms, DISTRIBUTIONS[name])
