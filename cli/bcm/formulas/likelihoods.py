"""The line of each outcome, and those of its family's parameters."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bcm.errors import did_you_mean
from bcm.formulas.defaults import OutcomeScale
from bcm.formulas.draft import Draft, Line, Part, added, listed
from bcm.formulas.families import AUXILIARIES, LINKS, Family
from bcm.formulas.groups import Groups
from bcm.formulas.notation import code, joined, plain, stan_name
from bcm.formulas.parsing import matched, needed, switch
from bcm.formulas.predictors import Predictor
from bcm.formulas.priors import Prior, Slot, stacked
from bcm.formulas.request import Outcome
from bcm.formulas.responses import added_column, first_category, modifiers, read_response
from bcm.formulas.series import with_memory
from bcm.formulas.unknowns import Unknowns
from bcm.language.source import SpecError
from bcm.language.syntax import Expression, names_in

_HAVE_RESIDUALS = ("gaussian", "student")
_ADDITIONS_FOR = {"se": (*_HAVE_RESIDUALS, "skew_normal"), "rate": ("poisson", "negbinomial")}


def write_model(draft: Draft) -> None:
    groups, unknowns, outcomes = Groups(draft), Unknowns(draft), draft.request.outcomes
    writers = [_OutcomeWriter(outcome, draft, groups, unknowns) for outcome in outcomes]
    if _has_residual_correlation(draft):
        _write_jointly(writers, draft)
    else:
        draft.likelihoods += [line for writer in writers for line in writer.lines()]
    for writer in writers:
        writer.require_formulas_used()
    groups.write()
    unknowns.write()
    draft.priors.require_used()


def _has_residual_correlation(draft: Draft) -> bool:
    """As in brms, outcomes that can have it do unless they are told not to."""
    outcomes, asked = draft.request.outcomes, draft.request.has_residual_correlation
    families = {tuple(family.name for family in outcome.mixture.components) for outcome in outcomes if outcome.mixture}
    additions = {name for outcome in outcomes for name in outcome.additions}
    is_allowed = families in ({("gaussian",)}, {("student",)})
    if len(outcomes) < 2 or not (is_allowed and additions <= {"se", "weights"} if asked is None else asked):
        return False
    if not is_allowed or additions - {"mi"} or any({"sigma", "nu"} & x.formulas.keys() for x in outcomes):
        message = (
            "residual correlation is supported only for gaussian or student outcomes with a formula for the mean alone"
        )
        raise SpecError(message, outcomes[-1].response.span, "add + set_rescor(FALSE).")
    return True


def _write_jointly(writers: list["_OutcomeWriter"], draft: Draft) -> None:
    (family,), span = writers[0].families, writers[0].span
    scale, nu = writers[0].scale(family), ""
    if family.name == "student":  # one for all the outcomes
        nu = draft.parameter("nu", draft.priors.choose(Slot("nu"), scale.constant("nu", ""), lower=1), span, "nu")
    for writer in writers:
        writer.names["nu"] = nu
    arguments = [writer.arguments(writer.families[0]) for writer in writers]
    means, sds = (listed(each[name] for each in arguments) for name in ("mu", "sigma"))
    prior = draft.priors.choose(Slot("rescor"), scale.of_location().correlation)
    rho = draft.correlations("Rescor", prior, span, "rescor", [writer.outcome.name for writer in writers])
    density = (
        f"multi_student_t({nu}, {means}, quad_form_diag({rho}, {sds}))"
        if nu
        else f"multi_normal({means}, {rho}, {sds})"
    )
    draft.likelihoods.append(Line(f"{listed(writer.response.name for writer in writers)} ~ {density}", span))


class _OutcomeWriter:
    def __init__(self, outcome: Outcome, draft: Draft, groups: Groups, unknowns: Unknowns) -> None:
        assert outcome.mixture
        self.outcome, self.draft, self.span = outcome, draft, outcome.response.span
        self.families, self.is_ordered = outcome.mixture
        self.resp = outcome.name if len(draft.request.outcomes) > 1 else ""
        self.response = read_response(outcome, self.families[0], draft)
        defaults = self.scale(self.families[0]).of_location()
        self.plain_predictor = Predictor(draft, groups, unknowns, Part(resp=self.resp), defaults, self.span)
        self.names: dict[str, str] = {}
        """What the spec calls each parameter that has been written."""
        self.open: list[str] = []
        """The parameters that could have a formula."""

    def scale(self, family: Family) -> OutcomeScale:
        return OutcomeScale(family, self.response.values, self.draft.request.has_brms_priors, len(self.families) > 1)

    def lines(self) -> Iterator[Line]:
        y, after = self.response.name, modifiers(self.outcome, self.families[0], self.draft)
        if len(self.families) == 1:
            yield Line(f"{y} ~ {self._density(self.families[0])}{after}", self.span)
            return
        for name in set(self.outcome.additions) - {"trials", "weights", "cens", "trunc"}:
            raise SpecError(f"{name}() is not supported in a mixture", self.outcome.additions[name].span)
        hidden, ordered = self.draft.name(joined("component", self.resp)), list[Prior]()
        vector = joined("ordered_Intercept", self.resp)

        def in_order(prior: Prior) -> str:
            ordered.append(prior)
            return f"{vector}[{len(ordered)}]"

        for k, family in enumerate(self.families, start=1):
            density = self._density(family, str(k), in_order if self.is_ordered else None)
            yield Line(f"{y} | {hidden} == {k} ~ {density}{after}", self.span)
        yield Line(f"{hidden}[i] ~ dcategorical({self._shares()})", self.span, "which component each row is from")
        if ordered:
            self.draft.parameter(vector, stacked(ordered, self.span), self.span, None, f"ordered[{len(ordered)}]:")

    def require_formulas_used(self) -> None:
        for name, (written, _) in self.outcome.formulas.items():
            if name not in self.names:
                hint = did_you_mean(name, self.open, "parameters that can have a formula")
                hint += " For parameters of your own, add nl = TRUE." * (not self.outcome.nonlinear)
                raise SpecError(f"this model has no parameter '{name}'", written.span, hint)

    def _density(self, family: Family, suffix: str = "", in_order: Callable[[Prior], str] | None = None) -> str:
        if family.is_ordinal:
            return self._ordinal(family)
        if family.name == "categorical":
            first = first_category(family, self.response)
            scores = (
                "0" if x == first else self._location(family, f"mu{stan_name(x)}") for x in self.response.categories
            )
            return f"dcategorical(softmax({', '.join(scores)}))"
        return family.kind.density.format(**self.arguments(family, suffix, in_order))

    def arguments(
        self, family: Family, suffix: str = "", in_order: Callable[[Prior], str] | None = None
    ) -> dict[str, str]:
        outcome, draft, additions = self.outcome, self.draft, self.outcome.additions
        has_trials = "{trials}" in family.kind.density
        for name, call in additions.items():
            if family.name not in _ADDITIONS_FOR.get(name, [family.name]) or (name == "trials" and not has_trials):
                raise SpecError(f"{name}() does not go with the family '{family.name}'", call.span)
        if has_trials and "trials" not in additions:
            hint = f"write {self.span.text} | trials(n), or for an outcome of 0 and 1 the family bernoulli."
            raise SpecError(f"the family '{family.name}' needs the number of trials", self.span, hint)
        found = {"trials": added_column(outcome, "trials", draft)} if has_trials else {}
        found["mu"] = self._location(family, "mu" + suffix, in_order=in_order, exposure=self._exposure())
        known = matched(additions["se"], ["x", "sigma"]) if "se" in additions else {}
        has_sigma = switch(known.get("sigma"), "se" not in additions)
        for name in family.kind.auxiliaries:
            found[name] = self._auxiliary(family, name, suffix) if has_sigma or name != "sigma" else ""
        if "se" in additions:
            se = draft.operand(needed(known, "x", additions["se"]), "a standard error")
            found["sigma"] = f"sqrt({found['sigma']}^2 + {se}^2)" if has_sigma else se
        if outcome.precision:
            if (is_void := draft.frame.numbers(outcome.precision, "a weight") <= 0).any():
                message = f"this weight is not above 0{draft.frame.places(is_void)}"
                hint = f"R leaves out rows of weight 0: add filter({draft.written(outcome.precision)} > 0) above."
                raise SpecError(message, outcome.precision.span, hint)
            found["sigma"] += f" / sqrt({draft.operand(outcome.precision, 'a weight')})"
        for name in {"mu", "shape"} & found.keys() if "rate" in additions else ():
            found[name] += f" * {added_column(outcome, 'rate', draft)}"
        return found

    def _exposure(self) -> float:
        """brms's own prior takes no account of it."""
        if (rate := self.outcome.additions.get("rate")) is None or self.draft.request.has_brms_priors:
            return 0
        values = self.draft.frame.numbers(needed(matched(rate, ["x"]), "x", rate), "an exposure")
        return float(np.log(values[values > 0]).mean()) if (values > 0).any() else 0

    def _ordinal(self, family: Family) -> str:
        for name in set(self.outcome.additions) - {"weights"}:
            raise SpecError(f"{name}() does not go with an ordinal outcome", self.outcome.additions[name].span)
        if "mu" in self.outcome.nonlinear:
            raise SpecError("nl = TRUE is not supported with an ordinal outcome", self.outcome.right.span)
        count, is_ordered = len(self.response.categories) - 1, family.name == "cumulative"
        predictor = self._predictor("mu", threshold_count=count, has_ordered_thresholds=is_ordered)
        mu = self._linear("mu", self.outcome.right, "identity", predictor)
        mu = added([mu, predictor.shift], "-") if predictor.shift else mu
        self.open.append("disc")
        if "disc" not in self.outcome.formulas:
            return f"{family.ordinal_density}({mu}, {predictor.thresholds})"
        disc = self._auxiliary(family, "disc")
        is_by_row = "disc" not in self.outcome.fixed and " " not in predictor.thresholds
        scaled = f"outer({disc}, {predictor.thresholds})" if is_by_row else f"{disc} * ({predictor.thresholds})"
        return f"{family.ordinal_density}({disc} * ({mu}), {scaled})"

    def _predictor(self, dpar: str, **changes: object) -> Predictor:
        part = Part("" if dpar == "mu" else dpar, self.resp)
        is_centred = self.outcome.is_centred or not dpar.startswith("mu")
        return replace(self.plain_predictor, **{"part": part, "is_centred": is_centred, **changes})  # type: ignore[arg-type]

    def _location(self, family: Family, dpar: str, **changes: object) -> str:
        self.open += [dpar] * (dpar != "mu")
        right = self.outcome.formulas[dpar][1] if dpar in self.outcome.formulas and dpar != "mu" else self.outcome.right
        link = "identity" if family.name == "categorical" else family.links["mu"]
        return self._linear(
            dpar, right, link, self._predictor(dpar, defaults=self.scale(family).of_location(), **changes)
        )

    def _auxiliary(self, family: Family, name: str, suffix: str = "") -> str:
        dpar, scale, y = name + suffix, self.scale(family), self.response.name
        self.open.append(dpar)
        if dpar in self.names:
            return self.names[dpar]
        if dpar in self.outcome.formulas:
            predictor = self._predictor(dpar, defaults=scale.of_auxiliary(name, y))
            return self._linear(dpar, self.outcome.formulas[dpar][1], family.links[name], predictor)
        record, slot = AUXILIARIES[name], Slot(dpar, resp=self.resp)
        prior = self.draft.priors.choose(slot, scale.constant(name, y), record.lower, record.upper)
        self.names[dpar] = self.draft.parameter(joined(dpar, self.resp), prior, self.span, dpar)
        return self.names[dpar]

    def _linear(self, dpar: str, right: Expression, link: str, predictor: Predictor) -> str:
        draft, outcome = self.draft, self.outcome
        name = self.names[dpar] = draft.name(joined(dpar, self.resp))
        if dpar in outcome.fixed:
            draft.data.append(Line(f"{name} <- {code(right)}", right.span))
            return name
        place, predictor.span = len(draft.models), right.span
        if dpar in outcome.nonlinear or (right is outcome.right and "mu" in outcome.nonlinear):
            total = self._nonlinear(right)
        else:
            total = predictor.sum_of(outcome.terms(right, draft.frame.table))
        if series := predictor.series:
            is_plain = len(self.families) == 1 and self.families[0].name in _HAVE_RESIDUALS and link == "identity"
            if dpar != "mu" or not is_plain or {"se", "cens", "mi"} & outcome.additions.keys():
                message = f"{series.function.name}() is supported only in the mean of a gaussian or student outcome"
                raise SpecError(f"{message}, with the identity link and without se(), cens() or mi()", series.span)
            trend = draft.name(joined("trend", self.resp))
            draft.models.insert(place, Line(f"{trend} <- {total}", right.span))
            total = with_memory(series, trend, self.response.name, draft, predictor.part, predictor.defaults)
        draft.models.insert(place, Line(LINKS[link].format(name=name, sum=total), right.span))
        return name

    def _nonlinear(self, right: Expression) -> str:
        formulas, draft = self.outcome.formulas, self.draft
        defaults = self.scale(self.families[0]).of_nonlinear()
        for name in dict.fromkeys(each.name for each in names_in(right) if each.name in formulas):
            if name in self.families[0].links and name not in self.names:
                raise SpecError(f"'{name}' is a parameter of the family", formulas[name][0].span, "rename it.")
            if name not in self.names:
                predictor = self._predictor(name, part=Part("", self.resp, name), defaults=defaults, is_centred=False)
                self._linear(name, formulas[name][1], "identity", predictor)
        data = [each for each in names_in(right) if each.name not in formulas]
        draft.frame.require_names(data)
        draft.places |= {code(each): each.span for each in data}
        return code(plain(right), names={name: self.names[name] for name in formulas if name in self.names})

    def _shares(self) -> str:
        """Of a mixture's components."""
        draft, outcome = self.draft, self.outcome
        self.open += (dpars := [f"theta{k}" for k in range(1, len(self.families) + 1)])
        if not (given := [dpar for dpar in dpars if dpar in outcome.formulas]):
            prior = draft.priors.choose(Slot("theta", resp=self.resp), "ddirichlet(1)")
            theta = draft.parameter(joined("theta", self.resp), prior, self.span, None, f"simplex[{len(dpars)}]:")
            for k, dpar in enumerate(dpars, start=1):
                draft.show(joined(dpar, self.resp), f"{theta}[{k}]", dpar)
            return theta
        are_fixed = outcome.fixed.issuperset(dpars)
        if not are_fixed and (len(given) != len(dpars) - 1 or outcome.fixed & set(given)):
            hint = "give a number to each, or a formula to all but one."
            raise SpecError("these shares of a mixture are not supported", outcome.formulas[given[0]][0].span, hint)
        defaults = self.scale(self.families[0]).of_auxiliary("theta", self.response.name)
        scores = [
            self._linear(x, outcome.formulas[x][1], "identity", self._predictor(x, defaults=defaults))
            if x in given
            else "0"
            for x in dpars
        ]
        return f"{listed(scores)} / sum({', '.join(scores)})" if are_fixed else f"softmax({', '.join(scores)})"
