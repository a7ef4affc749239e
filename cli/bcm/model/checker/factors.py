"""The right of a `~`: a distribution, its arguments, and its truncation or censoring."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bcm.errors import closest
from bcm.language import syntax
from bcm.language.source import SpecError
from bcm.model.arguments import CATEGORY, CORE_RANKS, PROPORTION, Argument, Structure, match_arguments, usage
from bcm.model.checker.declarations import Declared
from bcm.model.checker.hidden_indexes import is_hidden
from bcm.model.checker.hidden_lines import categories_named, chain_prior
from bcm.model.checker.levels import DATA_ONLY
from bcm.model.checker.names import Scope
from bcm.model.checker.observing import censored, weighted
from bcm.model.checker.roles import target_of
from bcm.model.checker.shifts import JACOBIAN_HINT, SHIFT
from bcm.model.distributions import DISTRIBUTIONS, form_of
from bcm.model.distributions.continuous import CUSTOM, FLAT, UNIFORM
from bcm.model.distributions.markov import MARKOV
from bcm.model.distributions.record import Distribution
from bcm.model.distributions.shifting import shifted
from bcm.model.functions import FUNCTIONS
from bcm.model.graph.expressions import Broadcast, Expr, Gather, Literal, Ref, is_call, is_summary
from bcm.model.graph.model import Extent, reach
from bcm.model.graph.nodes import Factor
from bcm.tables.saved import is_format_1

_HIGHEST_CODE = "ifelse(min(y) < 1, pmax(max(y), 2), max(y))"
"""Codes that start below 1 are counted again once the rows are known, by model/binding/outcome_codes.py."""


def distribution_of(statement: syntax.Sampling) -> tuple[Distribution, syntax.Call]:
    call = statement.distribution
    if isinstance(call, syntax.Name) and call.name in DISTRIBUTIONS:
        call = syntax.Call(call, (), call.span)
    if not isinstance(call, syntax.Call) or call.function.name in FUNCTIONS:
        hint = "write y ~ dnorm(mu, sigma), and define the mean on a line of its own: mu <- a + b * x"
        raise SpecError("a distribution must follow '~'", call.span, hint)
    name = call.function.name
    if name not in DISTRIBUTIONS:
        likely = f"d{name}" if f"d{name}" in DISTRIBUTIONS else closest(name, DISTRIBUTIONS)
        hint = f"did you mean '{likely}'?" if likely else "docs/distributions.md lists them."
        if name == "dicar":
            raise SpecError("dicar is a prior for the effects of areas", call.span, "write u[area] ~ dicar(W, tau).")
        if "mix" in name:
            hint = "write a mixture with a hidden category: y ~ dnorm(mu[z], sigma) and z[i] ~ dcategorical(p)."
        raise SpecError(f"there is no distribution '{name}'", call.function.span, hint)
    return form_of(call), call


class FactorChecker(Scope):
    def likelihood(self, name: str, value: Expr, statement: syntax.Sampling) -> Factor:
        distribution, _ = distribution_of(statement)
        if distribution is MARKOV:
            hint = f"for one that is observed, write {name} ~ dcategorical(Gamma[lag({name})])."
            raise SpecError(f"'{name}' is data, and dmarkov is for a chain that is hidden", value.span, hint)
        declared = self.declared_levels(value)
        if distribution.variate.domain == CATEGORY:
            value = self._categories(value, distribution)
        with self.naming({"!Y": self.require_number(value)}):
            factor = self._unshaped(name, value, statement, observed=True)
        if statement.condition:
            where = self.check(statement.condition)
            where = where if is_hidden(self, where) else self.condition(statement.condition, "a condition")
            factor = factor._replace(where=where)
        factor = self._conformed(factor)
        if distribution.outcomes:
            span = statement.distribution.span
            _require_own_length(factor)
            categories = self.expand("length(y)" if declared else _HIGHEST_CODE, {"y": declared or value}, span)
            count = self.expand(distribution.outcomes, {"categories": categories}, span)
            self.shapes.measure(factor.arguments[-1].dims[-1], Extent("least", count))
        return factor

    def prior(self, value: Ref, statement: syntax.Sampling, index: Expr | None, shape: Declared) -> Factor:
        """The parameter's dimensions are those of `value` if it is declared; else the distribution adds to them."""
        distribution, call = distribution_of(statement)
        if distribution is MARKOV:
            return chain_prior(self, value, statement, call)
        with self.naming({"!Y": value, value.name: value} if distribution is CUSTOM else {}):
            factor = self._unshaped(value.name, value, statement, observed=False)
        if index:
            factor = factor.mapped(lambda expr: expr if expr is value else self.per_level(expr, index))
        if shape.structure and len(value.dims) > CORE_RANKS[shape.structure]:
            # A list, as in `ordered[3]:cut[g] ~ dnorm(c(-1, 0, 1), 1)`, runs along the core, whatever the batch's size.
            for expr in factor.inputs:
                if len(expr.dims) == 1 and expr.dims[0].kind == "loose" and expr.dims[0] not in value.dims:
                    self.shapes.require_same(expr.dims[0], value.dims[-1], expr, value)
        is_by_category = any(categories_named(self, each) for each in target_of(statement.target).indices if each)
        if not (shape.dims or distribution is CUSTOM) and (index or is_by_category or not value.dims):
            arguments = _padded(factor.distribution.arguments, len(factor.inputs))
            _, batch, letters = self.shapes.conform(arguments, factor.inputs, call.span)
            event = tuple(letters.get(letter) or self.shapes.loose(call.span) for letter in distribution.variate.core)
            if index and distribution.over_levels and not batch:
                event = ()  # `k[site] ~ multi_normal(0, K)` is one draw over the sites, not one for each
            factor = factor._replace(value=replace(value, dims=(value.dims or batch) + event))
        return self._conformed(factor)

    def condition(self, node: syntax.Expression, owner: str) -> Expr:
        condition = self.require_number(self.check(node))
        if not condition.is_data:
            raise SpecError(f"{owner} works on data, and this depends on a parameter", condition.span, DATA_ONLY)
        if len(condition.dims) > 1:
            raise SpecError(f"{owner} needs one answer for each row, and this is a matrix", condition.span)
        return condition

    def _categories(self, value: Expr, distribution: Distribution) -> Expr:
        if distribution.ordered:
            self.require_order(value)
        return self.codes_of(value, value.span) if value.kind == "text" or self.declared_levels(value) else value

    def _unshaped(self, name: str, value: Expr, statement: syntax.Sampling, observed: bool) -> Factor:
        distribution, call = distribution_of(statement)
        passed = list(map(self._argument, distribution.arguments, match_arguments(call, distribution.arguments)))
        arguments, _ = self.check_kinds(distribution.arguments, passed, call.function.name)
        for argument, expr in zip(distribution.arguments, arguments, strict=True):
            if argument.domain.integer and not (expr.is_data or is_hidden(self, expr)):
                raise SpecError(f"'{argument.name}' is a count, so it must be data", expr.span, DATA_ONLY)
            if argument.domain.structure and not is_format_1(self.table):  # which left such rows free
                self._note_rows(expr, argument.domain.structure)
        if distribution.ordered:
            self._note_moved_cutpoints(arguments[-1], distribution)
        if distribution.is_joint_normal:
            _require_shared_covariance(distribution, arguments)
        if call.function.name == "beta_binomial" and not any(keyword for keyword, _ in call.arguments):
            self._require_shape(arguments[1])
        factor = Factor(name, value, distribution, tuple(arguments), statement.span, observed)
        shifts = [each for each in statement.modifiers if isinstance(each, syntax.Call) and each.function.name == SHIFT]
        for modifier in statement.modifiers:
            factor = factor if modifier in shifts else self._modified(factor, modifier)
        if distribution is FLAT and factor.lower and factor.upper:
            factor = Factor(name, value, UNIFORM, (factor.lower, factor.upper), statement.span, observed)
        if distribution.truncated_at_zero:
            zero = Literal(call.span, (), 0.0)
            lower = self.apply(FUNCTIONS["pmax"], [factor.lower, zero], call.span) if factor.lower else zero
            factor = factor._replace(lower=lower)
        return self._shifted(factor, shifts[0]) if shifts else factor

    def _note_rows(self, expr: Expr, structure: Structure) -> None:
        source = self.definition(expr)
        if isinstance(source, Gather) and source.axes == (0,):
            source = self.definition(source.operands[0])
        if isinstance(source, Ref) and len(source.dims) > CORE_RANKS[structure]:
            self.shapes.note_structure(source.name, structure)

    def _note_moved_cutpoints(self, expr: Expr, distribution: Distribution) -> None:
        """In `cut - outer(x, b)`, `cut` is what it would be on its own."""
        source = self.definition(expr)
        while is_call(source, "+", "-") and is_call(self.definition(source.operands[1]), "outer"):
            first = source.operands[0]
            source = self.definition(first.operands[0] if isinstance(first, Broadcast) else first)
            if isinstance(source, Ref):
                self.shapes.demand(source, expr.dims[-1:])
                if distribution.has_cutpoints:
                    self.shapes.note_structure(source.name, "ordered")

    def _argument(self, argument: Argument, node: syntax.Expression) -> Expr:
        match node:
            case syntax.Call(syntax.Name("rep_vector"), ((_, value), (_, syntax.Name(length)))):
                if argument.scalar_fills and not self.knows(length):  # as in a declaration, the use decides it
                    return self.check(value)
        return self.check(node)

    def _shifted(self, factor: Factor, modifier: syntax.Call) -> Factor:
        distribution, span = factor.distribution, modifier.span
        shift = self.require_number(self.check(modifier.arguments[0].value))
        if distribution.discrete or distribution.zeros or distribution.unshifted or not distribution.tail:
            hint = f"give the difference a name, if it is data: z <- {span.text}. Else move the shift to the right."
            raise SpecError(f"the left of {distribution.name} cannot be shifted", span, hint)

        def sources(expr: Expr) -> set[str]:
            reached = reach(self.nodes, [expr], is_summary)
            return {part.name for part in reached if isinstance(part, Ref) and part.dims == factor.value.dims}

        if factor.observed and factor.name in sources(shift):
            raise SpecError(f"what is subtracted depends on '{factor.name}' itself", span, JACOBIAN_HINT)

        def moved(limit: Expr | None) -> Expr | None:
            return limit and self.apply(FUNCTIONS["+"], [limit, shift], limit.span)

        return factor._replace(
            distribution=shifted(distribution),
            arguments=(*factor.arguments, shift),
            lower=moved(factor.lower),
            upper=moved(factor.upper),
        )

    def _require_shape(self, second: Expr) -> None:
        """ulam gives Stan's name `beta_binomial` the arguments of `dbetabinom`."""
        source = self.definition(second)
        source = source.operands[0] if isinstance(source, Gather) else source
        lines = self.roles.sampled.get(source.name, []) if isinstance(source, Ref) else []
        is_linked = is_call(source, "inv_logit", "Phi", "inv_cloglog")
        if is_linked or any(distribution_of(line.statement)[0].variate.domain == PROPORTION for line in lines):
            hint = "write dbetabinom(size, prob, theta). If it is meant as a shape, name it: alpha = ..."
            raise SpecError("this is a probability, and beta_binomial takes Stan's two shapes", second.span, hint)

    def _modified(self, factor: Factor, modifier: syntax.Expression) -> Factor:
        distribution = factor.distribution
        if isinstance(modifier, syntax.Call) and modifier.function.name == "weights":
            return weighted(factor, modifier, self.condition)
        if distribution.tail is None and distribution is not FLAT:
            hint = "docs/distributions.md marks those that can."
            raise SpecError(f"{distribution.name} can be neither truncated nor censored", modifier.span, hint)
        match modifier:
            case syntax.Index(syntax.Name("T"), (lower, upper)) if not (factor.lower or factor.upper):
                return factor._replace(
                    lower=self._bound(lower, -math.inf, distribution),
                    upper=self._bound(upper, math.inf, distribution),
                )
            case syntax.Call(syntax.Name("censored")) if factor.observed and distribution.tail:
                return censored(self, factor, modifier, self.condition)
        hint = "write & T[0, ] or & T[, 1] for a bound, or on an outcome & censored(right = ...) or & weights(w)."
        raise SpecError("this is neither a truncation nor a censoring", modifier.span, hint)

    def _bound(self, node: syntax.Expression | None, none: float, distribution: Distribution) -> Expr | None:
        if node is None:
            return None
        bound = self.require_number(self.check(node))
        if distribution.discrete and not bound.is_data:
            raise SpecError("the bound of a count must be data", bound.span, DATA_ONLY)
        return None if bound.span.text.replace(" ", "") == ("Inf" if none > 0 else "-Inf") else bound

    def _conformed(self, factor: Factor) -> Factor:
        distribution, exprs = factor.distribution, factor.expressions
        arguments = _padded((distribution.variate, *distribution.arguments), len(exprs))
        conformed, batch, _ = self.shapes.conform(arguments, exprs, factor.span)
        if conformed[0] is not factor.value or batch != factor.dims:
            wide = max(exprs[1:], key=lambda expr: len(expr.dims))
            has = f"has one value per {factor.dims[0]}" if factor.dims else "is a single value"
            message = f"'{wide.span.text}' has one value per {batch[-1]}, but '{factor.shown}' {has}"
            raise SpecError(message, wide.span, "is an index missing, or %*% for a matrix times a vector?")
        return factor.with_expressions(conformed)


def _require_own_length(factor: Factor) -> None:
    """The cutpoints, or the values of the categories, cannot run along the outcome's cells."""
    if (last := factor.arguments[-1]).dims[-1] in factor.dims:
        unit = "cutpoint" if factor.distribution.has_cutpoints else "category"
        declared = "ordered[3]:cut[g]" if factor.distribution.has_cutpoints else "vector[3]:v[g]"
        hint = f"give it a name that nothing else in the line uses. For a set in each group, declare {declared} ~ ..."
        raise SpecError(f"'{last.span.text}' has one value per {last.dims[-1]}, not one per {unit}", last.span, hint)


def _require_shared_covariance(distribution: Distribution, arguments: Sequence[Expr]) -> None:
    for argument, expr in zip(distribution.arguments, arguments, strict=True):
        if len(expr.dims) > len(argument.core) and not argument.scalar_fills:
            is_square = expr.dims[0] == expr.dims[1]
            hint = usage(distribution.name, distribution.arguments) if is_square else "only the mean may differ by row."
            raise SpecError(f"'{argument.name}' of {distribution.name} is one vector, not a matrix", expr.span, hint)


def _padded(arguments: tuple[Argument, ...], count: int) -> tuple[Argument, ...]:
    """Bounds and conditions line up as further arguments, of one number for each cell."""
    return arguments + (Argument("bound"),) * (count - len(arguments))
