"""brms's families and links, in the spec's distributions."""

import math
from typing import NamedTuple

from bcm.errors import did_you_mean
from bcm.formulas.parsing import is_call, matched, needed, switch, unnamed_and_named, whole_number, word
from bcm.language.source import Span, SpecError
from bcm.language.syntax import Call, Expression, Name, Text

LINKS = {
    "identity": "{name} <- {sum}",
    **{link: link + "({name}) <- {sum}" for link in ("log", "logit", "probit", "cloglog")},
    "inverse": "{name} <- 1 / ({sum})",
    "sqrt": "{name} <- ({sum})^2",
    "1/mu^2": "{name} <- 1 / sqrt({sum})",
    "softplus": "{name} <- log1p_exp({sum})",
    "cauchit": "{name} <- 0.5 + atan({sum}) / pi",
    "tan_half": "{name} <- 2 * atan({sum})",
    "logm1": "{name} <- 1 + exp({sum})",
}


class Auxiliary(NamedTuple):
    """A parameter of a family other than its location, with brms's default priors."""

    link: str
    prior: str
    intercept_prior: str
    """On the link's scale, where it has a formula."""
    lower: float = 0
    upper: float = math.inf


_SHARE = Auxiliary("logit", "dbeta(1, 1)", "dlogis(0, 1)", upper=1)
_PRECISION = Auxiliary("log", "dgamma(0.01, 0.01)", "dstudent(3, 0, 2.5)")
AUXILIARIES = {
    "sigma": Auxiliary("log", "", ""),  # these two follow the outcome's spread
    "nu": Auxiliary("logm1", "dgamma(2, 0.1)", "dnorm(2.7, 0.8)", lower=1),
    "shape": _PRECISION,
    "phi": _PRECISION,
    "kappa": Auxiliary("log", "dgamma(2, 0.01)", "dnorm(5, 0.8)"),
    "beta": Auxiliary("log", "dgamma(1, 0.1)", "dnorm(1.7, 1.3)"),
    "alpha": Auxiliary("identity", "dnorm(0, 4)", "dnorm(0, 4)", lower=-math.inf),
    "ndt": Auxiliary("log", "dunif(0, min({y}))", "dflat()"),
    "disc": Auxiliary("log", "", "dnorm(0, 1)"),  # 1, unless it has a formula
    **dict.fromkeys(["zi", "hu", "zoi", "coi", "quantile"], _SHARE),
}


class Kind(NamedTuple):
    density: str
    """Between braces stand its parameters, and `trials`."""
    link: str
    is_count: bool = False

    @property
    def auxiliaries(self) -> list[str]:
        return [name for name in AUXILIARIES if f"{{{name}}}" in self.density]


_ORDINAL_LINKS = {
    "cumulative": {link: f"dord{link}" for link in ("logit", "probit", "cloglog", "cauchit")},
    "sratio": {"logit": "dsratio", "probit": "dsratio_probit", "cloglog": "dsratio_cloglog"},
    "cratio": {"logit": "dcratio", "probit": "dcratio_probit", "cloglog": "dcratio_cloglog"},
    "acat": {"logit": "dacat"},
}
KINDS = {
    "gaussian": Kind("dnorm({mu}, {sigma})", "identity"),
    "student": Kind("dstudent({nu}, {mu}, {sigma})", "identity"),
    "skew_normal": Kind("dskewnorm({mu}, {sigma}, {alpha})", "identity"),
    "exgaussian": Kind("dexgauss({mu} - {beta}, {sigma}, 1 / {beta})", "identity"),
    "asym_laplace": Kind("dasymlaplace({mu}, {sigma}, {quantile})", "identity"),
    "von_mises": Kind("dvonmises({mu}, {kappa})", "tan_half"),
    "lognormal": Kind("dlnorm({mu}, {sigma})", "identity"),
    "shifted_lognormal": Kind("dshiftlnorm({mu}, {sigma}, {ndt})", "identity"),
    "hurdle_lognormal": Kind("dhurdlelnorm({hu}, {mu}, {sigma})", "identity"),
    "gamma": Kind("dgamma({shape}, {shape} / {mu})", "log"),
    "hurdle_gamma": Kind("dzagamma2({hu}, {mu}, {mu} / {shape})", "log"),
    "exponential": Kind("dexp(1 / {mu})", "log"),
    "weibull": Kind("dweibull({shape}, {mu} / exp(lgamma(1 + 1 / {shape})))", "log"),
    "frechet": Kind("dfrechet({nu}, {mu} / exp(lgamma(1 - 1 / {nu})))", "log"),
    "inverse.gaussian": Kind("dinvgauss({mu}, {shape})", "1/mu^2"),
    "beta": Kind("dbeta2({mu}, {phi})", "logit"),
    "zero_inflated_beta": Kind("dzibeta({zi}, {mu}, {phi})", "logit"),
    "zero_one_inflated_beta": Kind("dzoibeta({zoi}, {coi}, {mu}, {phi})", "logit"),
    "bernoulli": Kind("dbern({mu})", "logit", True),
    "binomial": Kind("dbinom({trials}, {mu})", "logit", True),
    "beta_binomial": Kind("dbetabinom({trials}, {mu}, {phi})", "logit", True),
    "zero_inflated_binomial": Kind("dzibinom({zi}, {trials}, {mu})", "logit", True),
    "zero_inflated_beta_binomial": Kind("dzibetabinom({zi}, {trials}, {mu}, {phi})", "logit", True),
    "poisson": Kind("dpois({mu})", "log", True),
    "negbinomial": Kind("dgampois({mu}, {shape})", "log", True),
    "geometric": Kind("dgampois({mu}, 1)", "log", True),
    "zero_inflated_poisson": Kind("dzipois({zi}, {mu})", "log", True),
    "zero_inflated_negbinomial": Kind("dzigampois({zi}, {mu}, {shape})", "log", True),
    "hurdle_poisson": Kind("dhurdlepois({hu}, {mu})", "log", True),
    "hurdle_negbinomial": Kind("dhurdlegampois({hu}, {mu}, {shape})", "log", True),
    "categorical": Kind("", "logit"),
    **dict.fromkeys(_ORDINAL_LINKS, Kind("{disc}", "logit")),
}
_SYNONYMS = {"normal": "gaussian", "nbinom2": "negbinomial", "beta_family": "beta", "betabinomial": "beta_binomial"}
_MOST_COMPONENTS = 9
"""So that a parameter's name ends in one digit."""


class Family(NamedTuple):
    name: str
    links: dict[str, str]
    """Of `mu`, and of each of its auxiliary parameters."""
    span: Span
    reference: Expression | None = None
    """The category whose score is 0, if not the first."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def is_ordinal(self) -> bool:
        return self.name in _ORDINAL_LINKS

    @property
    def ordinal_density(self) -> str:
        return _ORDINAL_LINKS[self.name][self.links["mu"]]

    @property
    def is_on_log_scale(self) -> bool:
        return self.name.endswith("lognormal")


class Mixture(NamedTuple):
    components: list[Family]
    is_ordered: bool
    """By the intercepts, which tells components of one family apart."""


def family_called(name: str, span: Span, link: str | None = None) -> Family:
    kind = KINDS[name]
    return Family(name, {"mu": link or kind.link, **{each: AUXILIARIES[each].link for each in kind.auxiliaries}}, span)


def read_families(node: Expression) -> Mixture:
    """Any other family is a mixture of one."""
    if not (isinstance(node, Call) and is_call(node, "mixture")):
        return Mixture([read_family(node)], False)
    families, given = unnamed_and_named(node, ["nmix", "order"])
    components = list(map(read_family, families))
    components *= min(whole_number(given.get("nmix"), 1, least=1), _MOST_COMPONENTS + 1)
    if not 2 <= len(components) <= _MOST_COMPONENTS:
        raise SpecError(f"a mixture has from 2 to {_MOST_COMPONENTS} components", node.span)
    for each in components:
        if each.is_ordinal or each.name == "categorical" or each.kind.is_count != components[0].kind.is_count:
            raise SpecError(f"'{each.name}' is not supported in this mixture", each.span)
    order, is_alike = given.get("order"), len({each.name for each in components}) == 1
    return Mixture(components, word(order) == "mu" if word(order) in ("mu", "none") else switch(order, is_alike))


def read_family(node: Expression) -> Family:
    written = node.function.name if isinstance(node, Call) else word(node)
    by_name = [*(f"link_{name}" for name in AUXILIARIES), "threshold", "refcat"]
    in_order = ["family", "link"] if written == "brmsfamily" else ["link"]
    given = matched(node, in_order, by_name) if isinstance(node, Call) else {}
    name = (word(needed(given, "family", node)) if written == "brmsfamily" else written).lower()
    if (name := _SYNONYMS.get(name, name)) not in KINDS:
        raise SpecError(f"the family '{written}' is not supported", node.span, did_you_mean(name, KINDS, "families"))
    is_r_gamma = written == "Gamma" and not isinstance(node, Text)  # R's function, whose default brms keeps
    family = family_called(name, node.span, "inverse" if is_r_gamma else None)
    for argument, value in given.items():
        if argument.startswith("link"):
            _set_link(family, argument.partition("_")[2] or "mu", value)
        elif argument == "threshold" and word(value) != "flexible":
            raise SpecError(f"{word(value)} thresholds are not supported", value.span, "leave them flexible.")
        elif argument == "refcat" and (name != "categorical" or isinstance(value, Name)):
            raise SpecError("refcat is a category of a categorical outcome, in quotes", value.span)
    return family._replace(reference=given.get("refcat"))


def _set_link(family: Family, parameter: str, link: Expression) -> None:
    if parameter not in family.links:
        raise SpecError(f"the family '{family.name}' has no parameter '{parameter}'", link.span)
    known = list(_ORDINAL_LINKS.get(family.name, LINKS) if parameter == "mu" else LINKS)
    known = ["logit"] if family.name == "categorical" else known
    if word(link) not in known:
        raise SpecError(f"the link '{word(link)}' is not supported here", link.span, f"use {', '.join(known)}.")
    family.links[parameter] = word(link)
