"""Promising starts for the optimiser, picked from thousands of points by the NumPy density.

Points are rows here. Only the coordinates that could make another mode are varied, and a few linear ones are
fitted to each point, since a peak in the right place looks poor until its height is right too.
The shares and ranges in the code are chosen. They decide only where to look.
"""

from itertools import combinations

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.modes.concavity import Role
from bcm.inference.starts import prior_points
from bcm.model.binding.bound import Bound
from bcm.model.evaluation.coordinates import Coordinates, from_interval, to_interval
from bcm.model.evaluation.density import log_density, log_terms
from bcm.model.evaluation.evaluate import Evaluator
from bcm.model.graph.expressions import ROWS, Expr, is_call
from bcm.numerics.arrays import Array
from bcm.numerics.differences import slope_and_bend

_MOST_ROWS = 2000  # a chosen budget, as are the other limits here
_MOST_PROFILED = 4
"""A Newton step in k coordinates takes k (k + 3) / 2 more evaluations."""
_MOST_PRIOR_CELLS = 200_000
_MOST_SWAPPED = 8
_MOST_MISFITS = 5
_SHRINKAGE = 7.0
"""A chosen step on the unconstrained scale, which leaves a thousandth of the way to a bound."""
_IDLE_GAIN = 10.0  # of log likelihood: chosen to be above what a curve gains by fitting noise


class ThinnedDensity(CostedDensity):
    """Of many rows, those that `base` fits worst stand for themselves, and a random few for the rest.

    That is enough to rank starts.
    """

    def __init__(self, coordinates: Coordinates, base: Array, rng: np.random.Generator) -> None:
        super().__init__(coordinates)
        bound = coordinates.bound
        self.thinned = [f for f in bound.model.likelihoods if f.dims == (ROWS,) and bound.size(ROWS) > _MOST_ROWS]
        if self.thinned:
            worst, rest = np.split(_rows_by_fit(coordinates, base), [_MOST_ROWS // 20])
            drawn = rng.choice(rest, _MOST_ROWS - len(worst), replace=False)
            self.rows = np.union1d(worst, drawn)
            self.stands_for = np.where(np.isin(self.rows, worst), 1, len(rest) / len(drawn))
            self.cost = self.cost * _MOST_ROWS / bound.size(ROWS) + 10 * self.size

    def _of_chunk(self, points: Array) -> Array:
        if not self.thinned:
            return super()._of_chunk(points)
        bound, (draws, total) = self.coordinates.bound, self.coordinates.constrain(points)
        some = Evaluator(bound, draws).at(self.rows)
        total = total + log_density(bound, draws, [f for f in bound.model.factors if f not in self.thinned])
        total = total + sum(self.stands_for @ log_terms(factor, some) for factor in self.thinned)
        return np.where(np.isfinite(total), total, -np.inf)


class Screen:
    def __init__(
        self, coordinates: Coordinates, base: Array, roles: Array, draws: int, rng: np.random.Generator
    ) -> None:
        """`base` is the best point so far, `roles` has one for each coordinate, and `draws` come from the prior."""
        self.coordinates, self.roles, self.rng = coordinates, roles, rng
        self.density = ThinnedDensity(coordinates, base, rng)
        self.prior = prior_points(coordinates, rng, int(np.clip(_MOST_PRIOR_CELLS / coordinates.size, 31, draws)))
        self.spreads = np.subtract(*np.quantile(self.prior, [0.8, 0.2], axis=0))
        places = sorted(coordinates.slices.values(), key=lambda place: place.stop - place.start)
        by_size = np.concatenate([np.arange(place.start, place.stop) for place in places])
        self.varied = np.concatenate([by_size[roles[by_size] == role] for role in (Role.BENT, Role.TAILED)])
        """The most suspect first."""
        fitted = by_size[roles[by_size] != Role.BENT] if Role.BENT in roles else by_size[:0]
        in_products = self._multipliers()
        fitted = fitted[(roles[fitted] != Role.SCALE) | in_products[fitted]]
        self.profiled = fitted[np.argsort(~in_products[fitted], kind="stable")][:_MOST_PROFILED]
        self.amplitudes = [place for place in places if (in_products & (roles != Role.BENT))[place].any()]
        """The parameters that set the size of a curve."""
        self.evaluations = 3 + len(self.profiled) * (len(self.profiled) + 3) // 2 if len(self.profiled) else 1
        """For each point."""
        self.columns = _columns(coordinates, rng)

    def along(self, base: Array, sds: Array, ways: list[tuple[int, Array]], count: int) -> list[tuple[Array, Array]]:
        """For each line through `base`, its other peaks and their heights. Ways are coordinates and moves."""
        if not ways:
            return []
        offsets = {}
        for at in dict(ways):
            values = np.append(self._values(at, base[at], sds[at], count), self._among_misfits(at, base))
            offsets[at] = np.unique(np.append(values - base[at], 0))
        points, heights = self._profiled(np.vstack([base + offsets[at][:, None] * move for at, move in ways]), sds)
        ends, found = np.cumsum([len(offsets[at]) for at, _ in ways])[:-1], []
        for (at, _), line, along in zip(ways, np.split(points, ends), np.split(heights, ends), strict=True):
            padded = np.concatenate([[-np.inf], along, [-np.inf]])
            # On a plateau the sd is the prior's, and the true peak may lie well within it.
            is_other = (np.abs(offsets[at]) > sds[at] / 2) | (along > along[offsets[at] == 0])
            is_peak = (along > padded[:-2] + 1e-9) & (along >= padded[2:]) & is_other
            found.append((line[is_peak], along[is_peak]))
        return found

    def cloud(self, base: Array, sds: Array, varied: Array, count: int) -> tuple[Array, Array]:
        """Points in which several coordinates differ from `base` at once, and their heights."""
        points = np.tile(base, (count, 1))
        for at in varied:
            values = self.rng.permutation(np.resize(self._values(at, base[at], sds[at], count), count))
            is_moved = self.rng.random(count) < np.linspace(min(1, 2 / len(varied)), 1.5, count)
            points[is_moved, at] = values[is_moved]
        return self._profiled(points, sds)

    def refined(self, points: Array, heights: Array, sds: Array, varied: Array, tries: int) -> tuple[Array, Array]:
        """Each point, or the best of some others that differ from it in one coordinate."""
        trials, moved = np.repeat(points, tries, axis=0), self.rng.choice(varied, len(points) * tries)
        for at in varied:
            rows = np.flatnonzero(moved == at)
            reach = self.spreads[at] * 10 ** self.rng.uniform(-3, 0, len(rows))
            nearby = trials[rows, at] + reach * self.rng.normal(size=len(rows))
            is_nearby = self.rng.random(len(rows)) < 0.5
            trials[rows, at] = np.where(is_nearby, nearby, self.rng.choice(self.prior[:, at], len(rows)))
        trials, reached = self._profiled(trials, sds)
        best = reached.reshape(-1, tries).argmax(axis=1) + tries * np.arange(len(points))
        return np.where((reached[best] > heights)[:, None], trials[best], points), np.maximum(reached[best], heights)

    def mirrored(self, base: Array, sds: Array) -> tuple[Array, Array]:
        """`base` with signs flipped or coordinates exchanged, as symmetries would have it, and their heights."""
        places = [np.arange(place.start, place.stop) for place in self.coordinates.slices.values()]
        few = self.varied[:_MOST_SWAPPED]
        groups = [*places[: 2 * _MOST_SWAPPED], *(np.array([at]) for at in few)]
        images = []
        for flipped in (*groups, *map(np.concatenate, combinations(groups, 2)), self.varied):
            images.append(base.copy())
            images[-1][flipped] = -base[flipped]
        for pair in map(list, combinations(few, 2)):
            images.append(base.copy())
            images[-1][pair] = base[pair[::-1]]
        images.append(np.concatenate([base[place[::-1]] for place in places]))
        return self._profiled(np.unique(images, axis=0), sds)

    def damped(self, base: Array) -> list[Array]:
        """`base` with the curves that add nothing to the fit at a thousandth of their size, if it has any.

        A peak that lies outside the data has its prior's height. That may be far too great for any place inside.
        """
        coordinates, limits = self.coordinates, self._limits(np.arange(len(base)))
        shrunk = from_interval(to_interval(base, *limits)[0] / np.exp(_SHRINKAGE), *limits)
        shrunk = np.where(np.isfinite(shrunk) & (self.roles != Role.SCALE), shrunk, base - _SHRINKAGE)
        trials = np.tile(base, (1 + len(self.amplitudes), 1))
        for trial, place in zip(trials[1:], self.amplitudes, strict=True):
            trial[place] = shrunk[place]
        fits = log_density(coordinates.bound, coordinates.constrain(trials.T)[0], coordinates.bound.model.likelihoods)
        is_idle = (trials != base)[fits > fits[0] - _IDLE_GAIN].any(axis=0)
        return [np.where(is_idle, shrunk, base)] if is_idle.any() else []

    def _limits(self, places: Array) -> tuple[Array, Array]:
        """Infinite if any depends on a parameter."""
        if not self.coordinates.has_fixed_limits:
            return np.full(len(places), -np.inf), np.full(len(places), np.inf)
        lower, upper = self.coordinates.fixed_limits
        return lower[places, 0], upper[places, 0]

    def _values(self, at: int, own: float, sd: float, count: int) -> Array:
        """About `count` values of a coordinate: from its prior and beyond, near its own, and as the data suggest."""
        rng, prior = self.rng, self.prior[:, at]

        def spaced(share: float) -> Array:
            number = max(2, int(share * count))
            return (np.arange(number) + rng.random(number)) / number

        def either_side(sizes: Array) -> Array:
            return np.concatenate([sizes, -sizes])

        ordered, middle = np.sort(prior), np.median(prior)
        knots = ordered[np.linspace(0, len(prior) - 1, 31).astype(int)]
        typical, wide = (np.interp(30 * spaced(share), np.arange(31), knots) for share in (0.45, 0.1))
        reach = max(30, 3 * np.ptp(knots[1:-1]) / sd, 3 * abs(middle - own) / sd)
        found = [typical, middle + 4 * (wide - middle), own + either_side(sd * reach ** spaced(0.06)), [middle]]
        if self.coordinates.has_fixed_limits:
            limits = [limit[at] for limit in self.coordinates.fixed_limits]
            # A location lies among the data. A rate or a period may be of any size, whatever a vague prior says.
            suggested = [either_side(10 ** (9 * spaced(0.04) - 4))]
            for column in self.columns:
                shares = spaced(0.15 / len(self.columns))
                suggested.append(np.interp(shares * (len(column) - 1), np.arange(len(column)), column))
            # The modes of a period lie evenly in its reciprocal.
            if (ends := to_interval(knots[[0, -1]], *limits)[0]).min() > 0:
                suggested.append(1 / np.interp(spaced(0.15), [0, 1], 1 / ends))
            found.append(from_interval(np.concatenate(suggested), *limits))
        values = np.concatenate(found)
        return values[np.isfinite(values)]

    def _among_misfits(self, at: int, base: Array) -> Array:
        """The data of the rows that `base` fits worst. A narrow peak in a long series slips between other values."""
        if self.roles[at] != Role.BENT:
            return np.empty(0)
        bound, rows = self.coordinates.bound, _rows_by_fit(self.coordinates, base)[:_MOST_MISFITS]
        cells = np.ravel([bound.value(expr)[rows] for expr in _variables(bound) if expr.dims == (ROWS,)])
        values = from_interval(cells, *self._limits(np.array([at])))
        return values[np.isfinite(values)]

    def _profiled(self, points: Array, sds: Array) -> tuple[Array, Array]:
        """The points after a Newton step in the profiled coordinates, where that helps, and their heights.

        The step is on the parameters' own scale. There the misfit is quadratic in a peak's height, so one step is
        enough, however far off a vague prior has left it.
        """
        profiled, heights = self.profiled, self.density.log_density(points.T)
        if not len(profiled):
            return points, heights
        lower, upper = self._limits(profiled)
        values, log_slopes = to_interval(points[:, profiled], lower, upper)
        longest = np.where(np.isinf(lower) & np.isinf(upper), np.inf, 0.5)  # at most half way to a bound
        units = np.exp(log_slopes) * np.minimum(sds[profiled], longest)

        def moved(steps: Array) -> tuple[Array, Array]:
            trials, free = points.copy(), from_interval(values + steps * units, lower, upper)
            short = np.where(np.isfinite(lower), np.sign(steps), -1) * _SHRINKAGE
            trials[:, profiled] = np.where(np.isfinite(free), free, points[:, profiled] + short)
            return trials, self.density.log_density(trials.T)

        def gain(steps: Array) -> Array:
            return np.nan_to_num(moved(steps)[1] - heights, posinf=0, neginf=0).clip(-1e100, 1e100)

        slope, bend = slope_and_bend(gain, len(profiled))
        bends, vectors = np.linalg.eigh(bend)
        along = np.einsum("pik,pi->pk", vectors, slope) / np.maximum(np.abs(bends), 1e-9)
        step = np.einsum("pik,pk->pi", vectors, along)
        trials, reached = map(np.array, zip((points, heights), moved(step), moved(step / 4), strict=True))
        return trials[reached.argmax(axis=0), np.arange(len(points))], reached.max(axis=0)

    def _multipliers(self) -> Array:
        """The coordinates that multiply a function of other parameters."""
        model = self.coordinates.bound.model
        products = (e for e in model.reach(model.inputs, lambda e: e.is_data) if is_call(e, "*"))
        names = model.parameters_of(*(e for e in products if not any(each.is_data for each in e.operands)))
        return self.coordinates.mask(names)


def _rows_by_fit(coordinates: Coordinates, point: Array) -> Array:
    """The worst first. Empty if no likelihood has a term for each row."""
    evaluate = Evaluator(coordinates.bound, coordinates.constrain(point[:, None])[0])
    terms = [log_terms(f, evaluate)[:, 0] for f in coordinates.bound.model.likelihoods if f.dims == (ROWS,)]
    return np.argsort(np.sum(terms, axis=0)) if terms else np.empty(0, dtype=int)


def _variables(bound: Bound) -> list[Expr]:
    """The first few that the likelihood uses."""
    used = bound.model.reach((e for f in bound.model.likelihoods for e in f.expressions), lambda e: e.is_data)
    return [e for e in used if e.is_data and len(e.dims) == 1 and e.kind == "number"][:4]


def _columns(coordinates: Coordinates, rng: np.random.Generator) -> list[Array]:
    """The sorted values of each of the variables."""
    columns = [coordinates.bound.value(expr) for expr in _variables(coordinates.bound)]
    columns = [column if len(column) <= _MOST_ROWS else rng.choice(column, _MOST_ROWS) for column in columns]
    return [distinct for column in columns if len(distinct := np.unique(column[np.isfinite(column)]))]
