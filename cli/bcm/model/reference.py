"""docs/distributions.md, made from the records: `python -m bcm.model.reference > docs/distributions.md`."""

from collections.abc import Sequence

from bcm.language.expressions import PRECEDENCE
from bcm.model.arguments import REAL, Argument
from bcm.model.binding.levels import number_text
from bcm.model.checker.expressions import SPECIAL_FORMS
from bcm.model.distributions import ALL_DISTRIBUTIONS
from bcm.model.distributions.record import Distribution
from bcm.model.functions import SECTIONS
from bcm.model.functions.densities import DENSITIES
from bcm.model.functions.elementwise import INVERSE_LINKS
from bcm.model.functions.record import Function
from bcm.resources import template

TableLine = tuple[str, ...]


def reference_page() -> str:
    return template("reports/distributions.md.jinja").render(
        distributions=[_distribution_row(each) for each in ALL_DISTRIBUTIONS],
        sections={title: [_function_row(each) for each in functions] for title, functions in SECTIONS.items()},
        special=[(f"`{name}({form.arguments})`", form.meaning) for name, form in SPECIAL_FORMS.items() if form.meaning],
        densities=list(dict.fromkeys(function.name.rpartition("_")[0] for function in DENSITIES)),
        links=[(f"`{link}(p) <- x`", f"`p <- {inverse}(x)`") for link, inverse in INVERSE_LINKS.items()],
    )


def _distribution_row(distribution: Distribution) -> TableLine:
    return (
        distribution.title,
        _call(distribution.name, distribution.arguments),
        _code(distribution.names[1:]),
        _support(distribution),
        "yes" if distribution.tail else "",
        distribution.note,
    )


def _support(distribution: Distribution) -> str:
    lower, upper = (
        None if position is None else f"`{distribution.arguments[position].name}`"
        for position in (distribution.lower, distribution.upper)
    )
    domain = distribution.variate.domain
    if lower or upper:
        return f"{lower or 0} to {upper}" if upper else f"{lower} or more"
    if domain.integer and domain.upper > 1:
        return f"{domain.lower}, {domain.lower + 1}, ..."
    if domain == REAL:
        return "a vector" if distribution.variate.core else "0 or more" if distribution.truncated_at_zero else "any"
    return domain.words


def _function_row(function: Function) -> TableLine:
    symbol = "-" if function.name == "negate" else function.name
    *left, right = [argument.name for argument in function.arguments]
    call = f"`{' '.join([*left, symbol, right]) if left else symbol + right}`"
    takes_parameters = function.stan is not None or function.expansion
    return (
        call if function.name in PRECEDENCE else _call(function.name, function.arguments),
        _code(function.aliases),
        function.meaning,
        "yes" if takes_parameters else "",
    )


def _call(name: str, arguments: Sequence[Argument]) -> str:
    def shown(argument: Argument) -> str:
        if argument.default is None:
            return argument.name
        default = argument.default
        return f"{argument.name} = " + (f'"{default}"' if isinstance(default, str) else number_text(default))

    return f"`{name}({', '.join(map(shown, arguments))})`"


def _code(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    print(reference_page(), end="")
