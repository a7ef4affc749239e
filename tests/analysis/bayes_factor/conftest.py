import pytest

from bcm.analysis.bayes_factor.hypotheses import weigh
from bcm.inference.methods import run_method
from bcm.inference.posterior import Fit
from bcm.inference.settings import Settings
from support import problem


@pytest.fixture
def weighed():
    """The Bayes factor of one spec, or of a pair, without first fitting them."""

    def factor(specs, data, null=None, restrict=None, **settings):
        specs = [specs] if isinstance(specs, str) else specs
        fits = [(f"m{at}", Fit(problem(spec, data), Settings(**settings), {})) for at, spec in enumerate(specs, 1)]
        return weigh(fits, [null] if null else [], [restrict] if restrict else [], run_method)

    return factor


@pytest.fixture
def is_right():
    """Within 2% of the truth, within four stated errors of it, and trusted."""

    def check(factor, log_truth):
        assert not factor.doubts
        assert abs(factor.log - log_truth) < min(0.0198, 4 * factor.error + 1e-4), (factor.log, log_truth, factor.error)

    return check
