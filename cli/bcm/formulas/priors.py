"""The priors that a user gives in brms's notation, and which parameters each is for."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from bcm.errors import did_you_mean
from bcm.formulas.notation import code, renamed
from bcm.formulas.parsing import is_call, joined_by, matched, needed, operands, unquoted, word
from bcm.language.source import Span, SpecError
from bcm.language.syntax import Call, Expression, Name, Number, Text, listed, names_in
from bcm.model.binding.levels import number_in, number_text
from bcm.model.distributions import DISTRIBUTIONS

PRIOR_CALLS = ("prior", "set_prior", "prior_string")
_STAN_NAMES = {"lkj": "dlkjcorr", "lkj_corr_cholesky": "dlkjcorr"}
_MOST_LISTED = 30


class Slot(NamedTuple):
    """What a prior is for, in the terms of brms's `prior`."""

    kind: str
    coef: str = ""
    group: str = ""
    resp: str = ""
    dpar: str = ""
    nlpar: str = ""

    def covers(self, other: "Slot") -> bool:
        return self == other._replace(coef=self.coef and other.coef, group=self.group and other.group)

    def __str__(self) -> str:
        named = zip(("class", *self._fields[1:]), self, strict=True)
        return ", ".join(f"{key} = {x}" if x.isidentifier() else f'{key} = "{x}"' for key, x in named if x)


class Prior(NamedTuple):
    family: str
    """A distribution of the spec language, or `constant`."""
    arguments: tuple[str, ...]
    lower: float = -math.inf
    upper: float = math.inf
    span: Span | None = None
    """Where it was given, unless it is a default."""

    @property
    def is_flat(self) -> bool:
        return self.family == "dflat"

    def __str__(self) -> str:
        """With those of its bounds that the distribution does not have anyway."""
        domain = DISTRIBUTIONS[self.family].variate.domain
        ends = [number_in(each) for each in self.arguments] if self.family == "dunif" else [domain.lower, domain.upper]
        lower = number_text(self.lower) if self.lower > (-math.inf if ends[0] is None else ends[0]) else ""
        upper = number_text(self.upper) if self.upper < (math.inf if ends[-1] is None else ends[-1]) else ""
        return f"{self.family}({', '.join(self.arguments)})" + f" & T[{lower}, {upper}]" * bool(lower or upper)


class _Given(NamedTuple):
    slot: Slot
    distribution: Prior | None
    """None where only bounds are given."""
    bounds: dict[str, float]
    span: Span
    reads: list[Name]


class Priors:
    def __init__(self, calls: Sequence[Expression], is_column: Callable[[Name], bool]) -> None:
        self.given = [each for call in calls for part in joined_by(call, "c", "+") for each in _read(part)]
        self.offered: list[Slot] = []
        for place, each in enumerate(self.given):
            for name in filter(is_column, each.reads):
                raise SpecError("a prior cannot depend on a column", name.span, "write a number.")
            if any(earlier.slot == each.slot for earlier in self.given[:place]):
                raise SpecError(f"there are two priors for {each.slot}", each.span, "remove one of them.")

    def is_proper(self, slot: Slot) -> bool:
        """Whether a prior was given that holds the parameter in, whatever the data says."""
        return not self.choose(slot, "dflat()").is_flat

    def choose(self, slot: Slot, default: str, lower: float = -math.inf, upper: float = math.inf) -> Prior:
        """A prior for one coefficient goes before one for its group, and that before one for its class."""
        self.offered.append(slot)
        family, _, arguments = default[:-1].partition("(")
        prior = Prior(family, tuple(arguments.split(", ")) if arguments else ())
        bounds = {"lower": lower, "upper": upper}
        for each in sorted(self._covering(slot), key=lambda each: (bool(each.slot.coef), bool(each.slot.group))):
            prior, bounds = each.distribution or prior, bounds | each.bounds
        if prior.span and _shape(prior.family) != _shape(family):
            raise SpecError(
                f"this is no prior for {slot}", prior.span, f"it takes one such as {default or 'dnorm(0, 1)'}."
            )
        return prior._replace(lower=max(bounds["lower"], lower), upper=min(bounds["upper"], upper))

    def require_used(self) -> None:
        for each in self.given:
            if not any(map(each.slot.covers, self.offered)):
                slots = list(dict.fromkeys(sorted(self.offered, key=lambda slot: slot.kind != each.slot.kind)))
                lines = [f"\n      {slot}" for slot in slots[:_MOST_LISTED]] + ["\n      ..."] * (
                    slots[_MOST_LISTED:] > []
                )
                hint = "these can have one, and coef and group may be left out:" + "".join(lines)
                raise SpecError(f"no parameter has {each.slot}", each.span, hint)

    def _covering(self, slot: Slot) -> Iterator[_Given]:
        return (each for each in self.given if each.slot.covers(slot))


def _shape(family: str) -> tuple[int, bool]:
    """The number of axes of what it is a prior for, and whether that is whole."""
    variate = DISTRIBUTIONS.get(family, DISTRIBUTIONS["dnorm"]).variate
    return len(variate.core), variate.domain.integer


def stacked(priors: Sequence[Prior], span: Span) -> Prior:
    """One for a vector, from those of its elements."""
    first = priors[0]
    if len({(each.family, each.lower, each.upper) for each in priors}) > 1:
        where = next((each.span for each in priors if each.span), span)
        hint = "they are the elements of one vector: give each the same distribution and bounds, with its own numbers."
        raise SpecError("priors of different kinds are not supported here", where, hint)
    by_argument = zip(*(each.arguments for each in priors), strict=True)
    return first._replace(arguments=tuple(x[0] if len(set(x)) == 1 else f"c({', '.join(x)})" for x in by_argument))


def _read(call: Expression) -> Iterator[_Given]:
    """Arguments that are lists, as in `nlpar = c("a", "b")`, give a prior for each place in them."""
    if not is_call(call, *PRIOR_CALLS):
        raise SpecError("this is not a prior", call.span, "write it as prior(normal(0, 1), class = b).")
    given = matched(call, ["prior", "class", "coef", "group", "resp", "dpar", "nlpar", "lb", "ub"])
    lists = {name: listed(value) for name, value in given.items()}
    count = max(map(len, lists.values()), default=1)
    if any(len(each) not in (1, count) for each in lists.values()):
        raise SpecError("these lists differ in length", call.span, "write a prior for each parameter.")
    return (_one({name: each[at % len(each)] for name, each in lists.items()}, call) for at in range(count))


def _one(given: dict[str, Expression], call: Expression) -> _Given:
    kind = word(given.get("class"), "b")
    coef, group, resp, dpar, nlpar = (word(given.get(name)) for name in Slot._fields[1:])
    kind = {"L": "cor", "Lrescor": "rescor", "Lme": "corme"}.get(kind, kind)
    slot = Slot(kind, renamed(coef), group.replace(" ", ""), resp, "" if dpar == "mu" else dpar, nlpar)
    bounds = {
        side: _bound(given[key])
        for key, side in (("lb", "lower"), ("ub", "upper"))
        if word(given.get(key), "NA") != "NA"
    }
    written = needed(given, "prior", call)
    is_blank = isinstance(written, Text) and not written.value.strip()
    flat = None if bounds or coef else Prior("dflat", (), span=call.span)
    if is_blank:
        return _Given(slot, flat, bounds, call.span, [])
    return _Given(slot, _distribution(node := unquoted(written)), bounds, call.span, list(names_in(node)))


def _bound(node: Expression) -> float:
    text = word(node).replace(" ", "")
    if (number := {"Inf": math.inf, "-Inf": -math.inf}.get(text, number_in(text))) is None:
        raise SpecError("a bound must be a number, written out", node.span)
    return number


def _distribution(node: Expression) -> Prior:
    if not isinstance(node, Call):
        raise SpecError("this is not a distribution", node.span, "write one such as normal(0, 1).")
    name, arguments = node.function.name, tuple(map(code, operands(node)))
    if name == "std_normal":
        return Prior("dnorm", ("0", "1"), span=node.span)
    if name == "constant" and len(arguments) == 1 and isinstance(operands(node)[0], Number | Call):
        return Prior(name, arguments, span=node.span)
    if (name := _STAN_NAMES.get(name, name)) not in DISTRIBUTIONS:
        hint = did_you_mean(name, [*DISTRIBUTIONS, "lkj"], "distributions")
        raise SpecError(f"the prior '{name}' is not supported", node.function.span, hint)
    record = DISTRIBUTIONS[name]
    if any(keyword for keyword, _ in node.arguments) or len(arguments) != len(record.arguments):
        names = ", ".join(argument.name for argument in record.arguments)
        raise SpecError(
            f"write this prior as {node.function.name}({names})", node.span, "its arguments go by position."
        )
    return Prior(record.names[0], arguments, span=node.span)
