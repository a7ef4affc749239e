"""A user's program on an engine: what it is safe to run there, where to start, and its modes."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from bcm.engines import open_session
from bcm.engines.embedded import EmbeddedSession
from bcm.engines.interface import EngineRefusal, EngineSession, Program
from bcm.engines.probes import Transforms
from bcm.errors import BcmError, InputError, did_you_mean, listing
from bcm.inference.modes.newton import Mode, Objective, climb
from bcm.inference.programs.fitted import UserProgram
from bcm.language.stan_outline import Outline, without_prints
from bcm.model.evaluation.elements import named_elements
from bcm.numerics.arrays import Array

_STARTS = 8  # a chosen budget: twice the chains that would otherwise be the only search
_RADII = (2, 2, 2, 0.1, 0.1, 5, 10)  # Stan's own, and then chosen ones
_RIVAL_DEPTH = 10  # of log density: chosen, since a mode so much lower holds no mass unless it is far wider
_BLOCKS = ("parameters", "transformed parameters", "generated quantities")


class ProgramObjective(Objective):
    """With or without the Jacobian."""

    def __init__(self, session: EngineSession, transforms: Transforms, jacobian: bool = True) -> None:
        self.session, self.transforms, self.jacobian = session, transforms, jacobian
        self.is_bounded = transforms.session.gradients(np.full((1, transforms.size), 0.37))[1][0] != 0  # at any point

    def _dropped(self, points: Array) -> tuple[Array, Array]:
        if self.jacobian:
            return np.zeros(len(points)), np.zeros(points.shape)
        return self.transforms.session.gradients(points)


class ProgramTarget:
    def __init__(self, user: UserProgram, program: Program, session: EngineSession, transforms: Transforms | None):
        """Without `transforms`, CmdStan can still sample, from starts of its own."""
        self.outline, self.program, self.session = Outline(user.source.text), program, session
        self.transforms = transforms
        self.size = transforms.size if transforms else 0

    @cached_property
    def searcher(self) -> EngineSession:
        """CmdStan starts a process for each step of a search, so the embedded engine stands in where it can."""
        with suppress(EngineRefusal):
            return self.session if isinstance(self.session, EmbeddedSession) else EmbeddedSession(self.program)
        return self.session

    def starts(self, count: int, init: Mapping[str, float], rng: np.random.Generator) -> Array:
        if not self.size:
            if init:
                raise InputError("--init cannot be used with this program")
            return np.empty((count, 0))
        found = np.empty((0, self.size))
        for radius in _RADII * 3:
            points = self._with_init(rng.uniform(-radius, radius, (count, self.size)), init)
            found = np.concatenate([found, points[np.isfinite(self.session.gradients(points)[1]).all(axis=1)]])
            if len(found) >= count:
                break
        if not len(found):
            hint = "does a scale lack <lower=0>, or the data lie outside a distribution? If not, use --init."
            if gappy := [name for name, values in self.program.data.items() if np.isnan(values).any()]:
                hint = f"there are missing values in {listing(gappy)}, which Stan's densities do not take."
            raise BcmError("the program rejects every start that was tried", hint)
        return np.resize(found, (count, self.size))

    def modes(self, init: Mapping[str, float], rng: np.random.Generator, if_sound: bool = False) -> list[Mode]:
        """The highest, and its rivals. `if_sound` gives up, with none, where the highest is no proper mode."""
        assert self.transforms
        objective = ProgramObjective(self.searcher, self.transforms)
        stops = np.array([self.searcher.optimize(start) for start in self.starts(_STARTS, init, rng)])
        heights, modes = self.searcher.gradients(stops)[0], list[Mode]()
        for at in np.argsort(-heights):
            if modes and (heights[at] < modes[0].log_density - _RIVAL_DEPTH or _is_among(stops[at], modes)):
                continue
            mode = climb(objective, stops[at])
            if not modes and if_sound and not mode.is_sound:
                return []
            if not modes or (mode.is_sound and not _is_among(mode.point, modes)):
                modes = sorted([*modes, mode], key=lambda each: -each.log_density)
        return modes

    def named(self, point: Array, direction: Array) -> str:
        """The parameters that move the most along a direction, given in sds."""
        assert self.transforms
        leading = np.abs(direction) > np.abs(direction).max() / 3  # chosen
        here, there = (self.transforms.constrain(each) for each in (point, point + 0.1 * leading))
        return listing([name for name in here if not np.allclose(here[name], there[name], rtol=1e-9, atol=0)])

    def require_all(self, values: Mapping[str, Array]) -> None:
        """The embedded engine leaves out what it cannot compute, and blanks a draw at which that fails."""
        if not isinstance(self.session, EmbeddedSession):
            return
        computed = self.outline.declared(*_BLOCKS[1:])
        if computed and computed.keys().isdisjoint(values):
            raise EngineRefusal(f"the embedded engine cannot compute {listing(list(computed))}")
        if any(np.isnan(values[name]).any() for name in self.program.shapes):
            raise EngineRefusal("generated quantities fail at some draws, which the embedded engine then loses")

    def _with_init(self, points: Array, init: Mapping[str, float]) -> Array:
        if not init:
            return points
        assert self.transforms
        places: dict[str, tuple[str, tuple[int, ...]]] = {}
        for name, shape in self.transforms.shapes.items():
            labels = named_elements(name, [[str(at + 1) for at in range(size)] for size in shape])
            places |= {name: (name, ())} | {k: (name, cell) for k, cell in zip(labels, np.ndindex(shape), strict=True)}
        if unknown := sorted(init.keys() - places.keys()):
            hint = did_you_mean(unknown[0], places, "parameters")
            raise InputError(f"--init names '{unknown[0]}', which is no parameter", hint)
        moved = []
        for point in points:
            values = {name: np.array(value) for name, value in self.transforms.constrain(point).items()}
            for label in filter(init.__contains__, places):
                values[places[label][0]][places[label][1]] = init[label]
            moved.append(self.transforms.unconstrain(values))
        if not (is_inside := np.isfinite(moved).all(axis=1)).any():
            raise InputError(f"--init puts {listing(list(init))} on or outside a bound")
        return np.array(moved)[is_inside]


def _is_among(point: Array, modes: list[Mode]) -> bool:
    return any(mode.curvature.distance(point - mode.point) < 1 for mode in modes)  # in sds: no valley is so near


@contextmanager
def open_program(user: UserProgram, engine: str) -> Iterator[ProgramTarget]:
    outline, transforms = Outline(user.source.text), None
    if engine == "embedded" and (left := next(outline.truncated_vectors(), None)):
        raise EngineRefusal(f"the embedded engine may drop the truncation of the vector {left}, unless it is in a loop")
    code = without_prints(user.source.text)
    program = Program(code, user.data, {}, lambda _: {}, lambda _: np.empty(0), gives_all=True)
    try:
        transforms = Transforms(outline, user.data)
        program = replace(
            program, shapes=transforms.shapes, constrain=transforms.constrain, unconstrain=transforms.unconstrain
        )
    except EngineRefusal:
        if engine == "embedded":
            raise
    with closing(open_session(engine, program)) as session:
        yield ProgramTarget(user, program, session, transforms)
