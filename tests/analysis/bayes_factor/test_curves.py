"""The numbers behind `plot --kind bf`."""

import math

import numpy as np
import pytest
from scipy import stats

from bcm.analysis.bayes_factor.curves import density_curves, region_curves
from bcm.errors import InputError
from support import fit

MEAN = "y ~ dnorm(m, 1)\nm ~ dnorm(0, 2)"
Y = np.array([0.9, -0.3, 1.4, 0.2])


def test_point_on_a_bound():
    curves = density_curves(fit("ttest-order-restricted").fit, "delta=0")
    assert (curves.name, curves.x[-1], curves.label[:9]) == ("delta", 0, "BF01 = 13")
    assert curves.prior_at_null == pytest.approx(2 / math.pi) == curves.prior[-1]
    assert curves.posterior_at_null == pytest.approx(13.7873 * 2 / math.pi, rel=0.02)
    assert curves.posterior[-1] == pytest.approx(curves.posterior_at_null, rel=0.06)


@pytest.mark.parametrize("shift", [0, 6])
def test_point_in_the_tail_from_a_fit_without_draws(shift):
    curves = density_curves(fit(MEAN, {"y": Y + shift}, method="optimize").fit, "2 * m = 1")
    posterior = stats.norm((Y + shift).sum() / 4.25, 4.25**-0.5)
    assert (curves.null, curves.note) == (0.5, "")
    assert math.log(curves.posterior_at_null) == pytest.approx(posterior.logpdf(0.5), abs=0.02)
    assert curves.posterior == pytest.approx(posterior.pdf(curves.x), abs=0.02)
    assert curves.prior == pytest.approx(stats.norm.pdf(curves.x, 0, 2))


def test_difference_of_two_elements():
    spec = "y ~ dnorm(a[g], 1)\na[g] ~ dnorm(0, 2)"
    curves = density_curves(fit(spec, {"y": Y, "g": list("uvuv")}).fit, "a[u]=a[v]")
    prior, posterior = stats.norm(0, math.sqrt(8)), stats.norm(2.4 / 2.25, math.sqrt(2 / 2.25))
    assert curves.name == "a[u] - a[v]"
    assert (curves.prior_at_null, curves.posterior_at_null) == pytest.approx((prior.pdf(0), posterior.pdf(0)), rel=0.02)
    assert curves.prior == pytest.approx(prior.pdf(curves.x), abs=0.005)
    assert "not the Bayes factor" in curves.note


def test_correlation():
    spec = "c(x, y) ~ multi_normal(c(0, 0), Rho, c(1, 1))\nRho ~ lkj_corr(2)"
    curves = density_curves(fit(spec, {"x": Y, "y": Y[::-1]}).fit, "Rho[1,2]=0")
    assert curves.prior_at_null == pytest.approx(0.75)
    assert -1 <= curves.x[0] < curves.x[-1] <= 1


@pytest.mark.parametrize(
    ("text", "region"), [("m<0", (-math.inf, 0)), ("abs(m-1)<0.5", (0.5, 1.5)), ("-m<-1", (1, math.inf))]
)
def test_region(text, region):
    assert region_curves(fit(MEAN, {"y": Y}, method="optimize").fit, text).region == region


def test_what_is_not_one_number_is_refused():
    fitted = fit("ttest-one-sample", method="optimize").fit
    for draw, text in [
        (density_curves, "delta=0, sigma=1"),
        (region_curves, "delta<0<sigma"),
        (region_curves, "abs(delta)>1"),
    ]:
        with pytest.raises(InputError, match="this plot shows one"):
            draw(fitted, text)
