"""What a picture has on its vertical axis: an outcome on its own scale, a linear model or a contrast."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bcm.analysis.checks.censoring import censoring_signs, is_censored
from bcm.analysis.panels.units import Units, source_units
from bcm.analysis.prediction import predict
from bcm.analysis.prediction.asked import CONTRAST, with_contrast
from bcm.analysis.prediction.expected import expected_value, joined_mean, mean_of
from bcm.analysis.prediction.prediction import Prediction
from bcm.analysis.prediction.quantities import Quantity, category_labels, linear_models, outcome_lines, outcomes
from bcm.analysis.prediction.scenario import Scenario
from bcm.analysis.prediction.variant import as_written
from bcm.analysis.scoring.correlated_rows import is_joint_over_rows
from bcm.analysis.scoring.measures import cell_settings
from bcm.inference.posterior import Fit
from bcm.model.arguments import BINARY
from bcm.model.binding.bound import Bound
from bcm.model.checker.formula import formula
from bcm.model.graph.expressions import ROWS, Expr, Literal, Ref, Stack, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Factor
from bcm.model.graph.notation import written
from bcm.model.queries.exposure import offset_of
from bcm.model.queries.gaussian_processes import processes
from bcm.numerics.arrays import Array

Predict = Callable[[Fit, Scenario], Prediction]
"""Of one quantity."""


class Response(NamedTuple):
    name: str
    units: list[Units]
    """One for each element within a row."""
    source: Fit
    """With the graph as written, to which `needs` belong."""
    needs: Sequence[Expr]
    mean: Predict | None
    simulated: Predict | None = None
    observed: Array | None = None
    """As (row, element), with NaN where there is none."""
    is_share: bool = False
    """All values are shares of the trials."""
    is_event: bool = False
    """Observed as 0 or 1, so that only shares of many rows say anything."""
    categories: tuple[str, ...] = ()
    is_ordered: bool = False
    weights: Array | None = None
    """How much each observed row counts, unless all count once."""
    censoring: Array | None = None
    """Like `observed`: 1 where the true value is that or more, and -1 where it is that or less."""
    exposure: Expr | None = None
    """All values are rates: counts divided by this."""


def thinned(fit: Fit, most: int) -> Fit:
    if fit.draw_count <= most:
        return fit
    chosen = evenly_spaced(fit.draw_count, most)
    return replace(fit, draws={name: values[..., chosen] for name, values in fit.draws.items()})


def evenly_spaced(count: int, most: int) -> slice | Array:
    """The draws that `thinned` keeps, from every chain. A stride that gives about that many saves copying them."""
    stride = -(-count // most)
    if stride == 1 or count / stride >= 0.9 * most:
        return slice(None, None, stride)
    return np.linspace(0, count - 1, most).astype(int)


def outcome_responses(fit: Fit, only: Collection[str] = (), model_units: bool = False) -> list[Response]:
    found = _responses(as_written(fit), only, model_units)
    return found if model_units else list(map(_as_rate, found))


def _responses(source: Fit, only: Collection[str], model_units: bool) -> list[Response]:
    return [_outcome(source, quantity, model_units) for quantity in outcomes(source.bound, 1, only)]


def link_responses(fit: Fit, only: Collection[str] = (), model_units: bool = False) -> list[Response]:
    """One that is an outcome's mean, or its mean for each trial, is drawn in that outcome's units and over its data."""
    source = as_written(fit)
    model, singles = source.bound.model, [e for e in _responses(source, (), model_units) if len(e.units) == 1]

    def is_mean(expr: Expr, outcome: Response) -> bool:
        lines = outcome_lines(model, outcome.name)
        trials, mean = _trials(lines[0]), joined_mean(lines)
        own = formula("size * prob", size=trials, prob=expr) if trials else expr
        return mean is not None and written(mean) == written(own)

    def response(quantity: Quantity) -> Response:
        plain = _plain(source, quantity, partial(predict.link, only=[quantity.name]))
        outcome = next((each for each in singles if is_mean(quantity.needs[0], each)), plain)
        return outcome._replace(needs=plain.needs, mean=plain.mean, simulated=None)

    densities = [expr for factor in model.likelihoods if not factor.distribution.proper for expr in factor.arguments]
    found = [each for each in linear_models(model, only) if only or each.needs[0] not in densities]
    return list(map(response, found or linear_models(model)))


def contrast_response(fit: Fit, expression: str) -> Response:
    source, quantity = with_contrast(fit, expression)
    source = as_written(source)
    quantity = quantity._replace(needs=(source.bound.model.ref(CONTRAST),))
    return _plain(source, quantity, lambda fit, scenario: predict.contrast(fit, expression, scenario))


def observed_values(bound: Bound, factors: Collection[Factor]) -> Array | None:
    """As (row, element); categories as their codes."""
    first, *_ = factors
    if not first.observed:
        return None
    values = bound.value(first.value).astype(float)
    values = values.reshape(len(values) if first.value.dims[:1] == (ROWS,) else 1, -1)
    if all(factor.where for factor in factors):
        counted = np.any([bound.value(factor.where) != 0 for factor in factors if factor.where], axis=0)
        values = np.where(counted.reshape(len(values), -1), values, np.nan)
    return values


def weights_by_row(bound: Bound, lines: list[Factor]) -> Array | None:
    if not any(line.weight for line in lines) or lines[0].dims[:1] != (ROWS,):
        return None
    return cell_settings(bound, lines)["weight"].reshape(bound.size(ROWS), -1)[:, 0]


def _plain(source: Fit, quantity: Quantity, mean: Predict) -> Response:
    units = list(map(Units, quantity.names(source.bound)))
    return Response(quantity.name, units, source, quantity.needs, mean)


def _outcome(source: Fit, quantity: Quantity, model_units: bool) -> Response:
    bound, name = source.bound, quantity.name
    first, *others = lines = outcome_lines(bound.model, name)
    distribution, observed = first.distribution, observed_values(bound, lines)
    mean = partial(predict.link, only=[name], expected=True) if expected_value(bound, name) else None
    found = Response(name, [], source, quantity.needs, mean, partial(predict.sim, only=[name]), observed)
    found = found._replace(weights=weights_by_row(bound, lines))
    if observed is not None and is_censored(lines):
        found = found._replace(censoring=censoring_signs(bound, lines).reshape(observed.shape))
    if distribution.outcomes:
        labels = tuple(category_labels(bound, first))
        if observed is not None:
            observed = np.where(np.isnan(observed), np.nan, observed == np.arange(1, len(labels) + 1))
        units = [Units(f"P({name} = {label})") for label in labels]
        found = found._replace(categories=labels, is_ordered=distribution.ordered)
        return found._replace(units=units, simulated=None, observed=observed, is_event=True)
    if is_joint_over_rows(first):
        # Without coordinates nothing says how a new row goes with the others, so only its mean is known.
        found = found._replace(mean=None) if _can_be_kriged(bound.model, first) else found._replace(simulated=None)
    trials = None if others else _trials(first)
    if mean and (distribution.variate.domain == BINARY or (trials and (bound.value(trials) == 1).all())):
        return found._replace(units=[Units(f"P({event_of(bound.model, first)})")], simulated=None, is_event=True)
    if trials:
        shares = None if observed is None else _share(observed, bound.value(trials).reshape(-1, 1))
        own_mean, simulated = (
            each and partial(_divided, each, lambda _, line: _trials(line)) for each in (found.mean, found.simulated)
        )
        units = [Units(f"{name}, as a share of {trials.shown if isinstance(trials, Ref) else 'the trials'}")]
        return found._replace(units=units, mean=own_mean, simulated=simulated, observed=shares, is_share=True)
    parts = first.value.operands if isinstance(first.value, Stack) else (first.value,)
    names = quantity.names(bound)
    if model_units or distribution.discrete or len(parts) != len(names):
        return found._replace(units=list(map(Units, names)))
    return found._replace(units=[source_units(bound, part) for part in parts])


def _as_rate(response: Response) -> Response:
    """Counts over unequal exposures cannot be set beside each other, or beside a prediction at one exposure."""
    bound = response.source.bound
    line, *others = outcome_lines(bound.model, response.name)
    is_count = line.distribution.discrete and not (others or response.is_share or response.is_event)
    if not is_count or response.observed is None or not (exposure := _exposure(bound.model, line)):
        return response
    if not ((amounts := bound.value(exposure)) > 0).all():
        return response
    units = [Units(f"{each.name} per unit of {_exposure_name(bound, exposure)}") for each in response.units]
    mean, simulated = (each and partial(_divided, each, _exposure) for each in (response.mean, response.simulated))
    observed = response.observed / amounts[:, None]
    return response._replace(units=units, mean=mean, simulated=simulated, observed=observed, exposure=exposure)


def _exposure(model: Model, line: Factor) -> Expr | None:
    if line.dims != (ROWS,) or not (mean := mean_of(line)) or not (found := offset_of(model, mean)):
        return None
    offset, is_logged = found
    return formula("exp(offset)", offset=offset) if is_logged else offset


def _exposure_name(bound: Bound, exposure: Expr) -> str:
    is_logged = is_call(exposure, "exp")
    units = source_units(bound, exposure.operands[0] if is_logged else exposure)
    is_column = units == Units(units.name, is_log=is_logged) and units.name in map(bound.model.shown, bound.model.nodes)
    return units.name if is_column else "exposure"


def _divided(
    counted: Predict, divisor: Callable[[Model, Factor], Expr | None], fit: Fit, scenario: Scenario
) -> Prediction:
    prediction = counted(fit, scenario)
    (counts,), model = prediction.quantities, prediction.fit.bound.model
    whole = divisor(model, outcome_lines(model, counts.name)[0])
    assert whole
    shares = counts._replace(values=lambda block, rng: _share(counts.values(block, rng), block(whole)))
    return replace(prediction, quantities=[shares])


def event_of(model: Model, line: Factor) -> str:
    """Of an outcome that marks one value of a column, that value."""
    source = model.definition(line.value)
    match source.operands if is_call(source, "==") else ():
        case Ref(shown=column), Literal(value=value) as literal:
            return f"{column} = {value if isinstance(value, str) else written(literal)}"
    return f"{line.shown} = 1"


def _can_be_kriged(model: Model, factor: Factor) -> bool:
    process = processes(model).get(factor.name)
    return bool(process and process.distances)


def _trials(factor: Factor) -> Expr | None:
    distribution = factor.distribution
    return factor.arguments[distribution.upper] if distribution.discrete and distribution.upper is not None else None


def _share(counts: Array, trials: Array) -> Array:
    return counts / np.where(trials > 0, trials, np.nan)
