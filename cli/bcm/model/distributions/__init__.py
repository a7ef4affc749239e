"""Every distribution of the language, by each of its names."""

from bcm.language.syntax import Call
from bcm.model.distributions.categorical import CATEGORICAL
from bcm.model.distributions.continuous import CUSTOM, FLAT, ON_THE_LINE
from bcm.model.distributions.counts import COUNTS
from bcm.model.distributions.markov import MARKOV
from bcm.model.distributions.multivariate import MULTIVARIATE
from bcm.model.distributions.ordinal import ORDINAL
from bcm.model.distributions.positive import ABOVE_ZERO
from bcm.model.distributions.record import Distribution
from bcm.model.distributions.skewed import SKEWED
from bcm.model.distributions.zeros import ZERO_HEAVY

ALL_DISTRIBUTIONS = (
    *ON_THE_LINE,
    *ABOVE_ZERO,
    *SKEWED,
    *COUNTS,
    *ZERO_HEAVY,
    *CATEGORICAL,
    *ORDINAL,
    *MULTIVARIATE,
    MARKOV,
    FLAT,
    CUSTOM,
)
DISTRIBUTIONS = {name: distribution for distribution in reversed(ALL_DISTRIBUTIONS) for name in distribution.names}
"""Where forms share a name, the first whose own name it is."""
DISTRIBUTIONS |= {distribution.name: distribution for distribution in reversed(ALL_DISTRIBUTIONS)}


def form_of(call: Call) -> Distribution:
    """Forms with one name differ in the number of their arguments, or in the names of those."""
    name, keywords = call.function.name, {keyword.name for keyword, _ in call.arguments if keyword}
    for form in ALL_DISTRIBUTIONS:
        if name in form.names and len(form.arguments) == len(call.arguments) and keywords <= form.keywords:
            return form
    return DISTRIBUTIONS[name]
