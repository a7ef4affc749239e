"""A rewritten model running on an engine, and the check that the engine runs it rightly."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import numpy as np

from bcm.codegen.program import stan_program
from bcm.engines import open_session
from bcm.engines.interface import Chains, EngineRefusal, EngineSession, Program
from bcm.errors import InputError
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.elements import element_names
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.systems import solutions_in
from bcm.numerics.arrays import Array
from bcm.rewrites import Rewritten

CHECKED_POINTS = 5  # a chosen budget: a wrong term shows in the difference of any two
_SLACK = 1e-4  # of log density: chosen
SOLVER_SLACK = 0.02
"""An error of 2% in a draw's weight, which no table shows. Solvers' tolerances are chosen for a tenth of it."""
_DEEPEST_CHECKED = 50  # of log density below the best point: chosen to take in any draw


class Disagreement(EngineRefusal):
    """The engine's density is not bcm's."""


class TargetDensity(NamedTuple):
    rewritten: Rewritten
    coordinates: Coordinates
    session: EngineSession
    code: str
    stan_names: Mapping[str, str]
    engine: str
    written: Bound
    """The model before the rewrites, which hide some of its structure."""

    def coordinate_names(self) -> list[str]:
        """The element that each coordinate stands for, or the whole structure that it is a part of."""
        coordinates, names = self.coordinates, []
        for parameter in coordinates.parameters:
            where = coordinates.slices[parameter.name]
            if parameter.structure:
                names += [parameter.shown] * (where.stop - where.start)
            else:
                labels = np.array(element_names(coordinates.bound, parameter.name))
                names += labels.reshape(coordinates.bound.shape(parameter.dims)).T.ravel().tolist()
        return names

    def draws_of(self, chains: Chains) -> Draws:
        """Of the rewritten model's parameters, chain after chain."""
        values = {name: chains.values[stan] for name, stan in self.stan_names.items()}
        return {name: np.reshape(each, (*each.shape[:-2], -1)) for name, each in values.items()}

    def disagreement(self, points: Array) -> float:
        """Stan drops constants, so its density and bcm's should differ by the same amount at every point."""
        points = points[:, np.isfinite(points).all(axis=0)][:, :CHECKED_POINTS]
        stans, own = self.session.gradients(points.T)[0], self.coordinates.log_density(points)
        valid = np.isfinite(own)
        if solutions_in(self.written.model):  # a solver's error counts for more, the worse the fit is
            valid &= own >= own.max(initial=-np.inf) - _DEEPEST_CHECKED - 2 * len(points)
        gaps = stans[valid] - own[valid]
        if not (valid.any() and np.isfinite(gaps).all()):
            return np.inf
        return float(np.ptp(gaps) - 1e-9 * np.abs(own[valid]).max())  # chosen: above the rounding of a long sum

    def check_density(self, points: Array) -> None:
        if self.disagreement(points) > (SOLVER_SLACK if solutions_in(self.written.model) else _SLACK):
            raise Disagreement(
                f"the density computed by {self.session.version} disagrees with bcm's own, so the fit was discarded",
                "this is a fault in bcm or in the engine. Please report it, with the spec.",
            )


@contextmanager
def open_target(rewritten: Rewritten, engine: str, written: Bound | None = None) -> Iterator[TargetDensity]:
    bound = rewritten.bound
    if not bound.model.parameters:
        message = "there is nothing to estimate here but missing cells that Stan does not sample"
        raise InputError(message, "give the model a parameter.")
    code, data, names = stan_program(bound)
    coordinates = Coordinates(bound)

    def constrain(point: Array) -> dict[str, Array]:
        return {names[name]: value[..., 0] for name, value in coordinates.constrain(point[:, None])[0].items()}

    def unconstrain(values: Mapping[str, Array]) -> Array:
        draws = {name: np.asarray(values[stan])[..., None] for name, stan in names.items()}
        return coordinates.unconstrain(draws)[:, 0]

    shapes = {names[parameter.name]: bound.shape(parameter.dims) for parameter in coordinates.parameters}
    with closing(open_session(engine, Program(code, data, shapes, constrain, unconstrain))) as session:
        yield TargetDensity(rewritten, coordinates, session, code, names, engine, written or bound)


@contextmanager
def open_quickest(rewritten: Rewritten, engine: str, written: Bound | None = None) -> Iterator[TargetDensity]:
    """For work that only prepares a fit: on the embedded engine, which compiles nothing, or else on `engine`."""
    with ExitStack() as stack:
        try:
            target = stack.enter_context(open_target(rewritten, "embedded", written))
        except EngineRefusal:
            target = stack.enter_context(open_target(rewritten, engine, written))
        yield target
