"""Setting two hypotheses against each other."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bcm.analysis.bayes_factor.equalities import impose, solve
from bcm.analysis.bayes_factor.regions import restricted_evidence, sides_of
from bcm.analysis.bayes_factor.requirements import require_defined_throughout, require_proper_priors, require_same_data
from bcm.analysis.bayes_factor.statements import read_statement
from bcm.analysis.bayes_factor.surgery import Surgery
from bcm.errors import InputError
from bcm.inference.evidence import EXACT, Integrator, Refit
from bcm.inference.evidence.integrand import Evidence
from bcm.inference.posterior import Fit

LARGEST_ERROR = 0.02
"""Chosen: 2% of the Bayes factor."""


class Hypothesis(NamedTuple):
    words: str
    evidence: Evidence


class BayesFactor(NamedTuple):
    one: Hypothesis
    zero: Hypothesis

    @property
    def log(self) -> float:
        return self.one.evidence.log - self.zero.evidence.log

    @property
    def error(self) -> float:
        return math.hypot(self.one.evidence.error, self.zero.evidence.error)

    @property
    def method(self) -> str:
        methods = dict.fromkeys(part for each in self[:2] for part in each.evidence.method.split(" and "))
        return " and ".join(method for method in methods if method != EXACT) or EXACT

    @property
    def doubts(self) -> tuple[str, ...]:
        named = (("H1", self.one), ("H0", self.zero))
        found = [f"{name}: {doubt}" for name, each in named for doubt in dict.fromkeys(each.evidence.doubts)]
        if not self.error <= LARGEST_ERROR:
            found.append(f"the Monte Carlo error of log_bf10 is {self.error:.2g}, which is above {LARGEST_ERROR}")
        return tuple(found)


def require_a_question(models: int, null: Sequence[str], restrict: Sequence[str]) -> None:
    hint = "write bcm bf MODEL --null 'delta=0', or --restrict 'delta<0', or name two models."
    if models not in (1, 2):
        raise InputError(f"a Bayes factor takes one model or two, not {models}", hint)
    if models == 1 and not (null or restrict):
        raise InputError("there is nothing to set this model against", hint)
    if models == 2 and (null or restrict):
        raise InputError("--null and --restrict go with one model", "with two, the first is H1 and the second H0.")


def weigh(fits: list[tuple[str, Fit]], null: Sequence[str], restrict: Sequence[str], refit: Refit) -> BayesFactor:
    """Of two models, the first against the second. Of one, `restrict` against `null`, either of which may be empty."""
    require_a_question(len(fits), null, restrict)
    for _, fit in fits:
        require_proper_priors(fit)
        require_defined_throughout(fit)
    if fits[1:]:
        require_same_data(fits)
    one, zero = (Integrator(fit, refit) for _, fit in (fits[0], fits[-1]))
    if null or restrict:
        # These come first, since they may be refused.
        stated = {"0": null and _stated(zero, null, "--null"), "1": restrict and _stated(one, restrict, "--restrict")}
        h1, h0 = (stated[key] or Hypothesis("the model as written", _whole_evidence(one, key)) for key in "10")
    else:
        h1, h0 = Hypothesis(fits[0][0], _whole_evidence(one, "1")), Hypothesis(fits[1][0], _whole_evidence(zero, "0"))
    return BayesFactor(h1, h0)


def _whole_evidence(integrator: Integrator, purpose: str) -> Evidence:
    return integrator.evidence(Surgery(integrator.fit.bound).finish(), purpose, is_fitted=True)


def _stated(integrator: Integrator, texts: Sequence[str], option: str) -> Hypothesis:
    bound, text, equalities, pieces = read_statement(integrator.fit.problem, texts, option)
    remarks: list[str] = []
    if equalities:
        bound, remarks, *_ = impose(bound, solve(bound, equalities), sides_of(pieces))
    text = text.replace(" == ", " = ")
    if any(pieces):
        evidence = restricted_evidence(integrator, bound, pieces, text, option)
    else:
        evidence = integrator.evidence(bound, option)
    return Hypothesis(", ".join([text, *remarks]), evidence)
