"""What the mode search tells the sampler: where chains should start, and whether they covered the modes."""

import math
from collections.abc import Collection
from contextlib import ExitStack

import numpy as np

from bcm.inference.cost import CostedDensity
from bcm.inference.modes.concavity import Role, parameter_roles
from bcm.inference.modes.newton import Mode
from bcm.inference.modes.search import coordinate_roles, survey
from bcm.inference.modes.spikes import spiking_scales
from bcm.inference.posterior import generator
from bcm.inference.settings import Settings
from bcm.inference.standardising import carried, with_standardised
from bcm.inference.starts import prior_points, usable
from bcm.inference.target import TargetDensity, open_quickest
from bcm.model.binding.bound import Bound
from bcm.model.binding.draft import Draft
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.evaluation.evaluate import Draws
from bcm.model.graph.expressions import Computed
from bcm.model.queries.dependence import Lineage
from bcm.model.queries.hierarchy import pooled_priors
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import square_root_of
from bcm.numerics.student_mixture import StudentMixture
from bcm.rewrites import Rewritten, rewrite

MOST_DENSE_COORDINATES = 1000  # a chosen budget for Hessians
_MOST_CROSSED_LEVELS = 100
"""Integrating out makes a dense matrix of all effects but the largest."""
_MOST_POOLED_WORK = {Role.LINEAR: 0, Role.SCALE: 1e6, Role.TAILED: 2e7}
"""Of one Hessian, in cells, where a linear multilevel model is searched."""
_MOST_BENT_COORDINATES = 200  # a chosen budget
_OVERDISPERSION = 2.0  # in sds: chosen, since R-hat needs starts that are wider than the posterior
_ENOUGH_VISITS = 50  # chosen: a mode's share is then known to about 15%
_LISTED_SHARE = 0.95  # chosen: what is left out is less than a tail of the 89% interval


class Terrain:
    def __init__(self, target: TargetDensity, settings: Settings, is_exact: bool = True) -> None:
        """`target` is the form of the model that is searched. Unless `is_exact`, it holds some parameters fixed."""
        self.target, self.settings, self.is_exact = target, settings, is_exact
        self.roles = coordinate_roles(target)
        self.survey = survey(target, settings, is_rough=not is_exact)

    @property
    def modes(self) -> list[Mode]:
        return self.survey.masses.modes

    @property
    def is_noncentred(self) -> bool:
        """The modes of that form have scales far above the posterior's, so only the effects there mean much."""
        return self.target.rewritten.did("non-centring")

    @property
    def places_chains(self) -> bool:
        """Whether chains that start anywhere else could be caught far from the mass."""
        return self.survey.is_rugged or (Role.BENT in self.roles and not self.settings.init)

    @property
    def allows_jumps(self) -> bool:
        """Slight modes that the search left out are reached by the widest proposals, but great ones might not be."""
        survey = self.survey
        return self.is_exact and survey.is_rugged and survey.masses.shares[: survey.listable].sum() > _LISTED_SHARE

    def starts(self, run: TargetDensity, count: int, rng: np.random.Generator) -> Array:
        """Usable points of `run`, near each mode in turn."""
        points = np.array([self._near(self.modes[chain % len(self.modes)], rng) for chain in range(count)])
        if run is self.target:
            return points
        draws = self.draws(points.T, rng)
        if self.is_exact:
            draws = with_standardised(run.written, run.coordinates.bound.model, draws)
        return usable(run, carried(draws, run.coordinates, rng).T)

    def draws(self, points: Array, rng: np.random.Generator) -> Draws:
        return self.target.rewritten.recover(self.target.coordinates.constrain(points)[0], rng)

    def points(self, draws: Draws) -> Array:
        coordinates = self.target.coordinates
        known = with_standardised(self.target.written, coordinates.bound.model, draws)
        return carried(known, coordinates, generator(self.settings.seed, "carry"))

    def learns_from(self, draws: Draws) -> bool:
        """Searches again, from where the chains ended too, and says whether that found more that matters."""
        ends = self.points(draws).reshape(self.target.coordinates.size, self.settings.chain_count, -1)[..., -1].T
        old, self.survey = self.survey, survey(self.target, self.settings, ends, not self.is_exact)
        if self.survey.is_rugged and not old.is_rugged:
            return True
        known = old.masses.modes
        return any(all(k.curvature.distance(mode.point - k.point) > 1 for k in known) for mode in self.modes)

    def is_crossed_by(self, draws: Draws) -> bool:
        """Only chains that enter and leave each mode many times can have spent the right time in it."""
        shares = self.survey.masses.shares
        if len(shares) == 1:
            return True
        at = self._nearest(draws) if self.is_noncentred else self._claimant(draws)
        at = at.reshape(self.settings.chain_count, -1)
        visits = np.bincount(at[:, 1:][at[:, 1:] != at[:, :-1]], minlength=len(shares))[: len(shares)]
        return bool((visits >= np.minimum(_ENOUGH_VISITS, shares * at.size / 8)).all())  # chosen: fewer if slight

    def _claimant(self, draws: Draws) -> Array:
        """The mode under which each draw is most probable."""
        mixture, telling = self.survey.masses.mixture, self.roles != Role.LINEAR
        roots = square_root_of(mixture.roots[:, telling])
        marginal = StudentMixture(mixture.centres[:, telling], roots, mixture.shares)
        return np.asarray(marginal.log_claims(self.points(draws)[telling]).argmax(axis=0))

    def _nearest(self, draws: Draws) -> Array:
        """The mode to which each draw is nearest, in those of the user's parameters that tell the modes apart most."""
        written, rng = Coordinates(self.target.written), generator(self.settings.seed, "carry")
        centres = carried(self.draws(np.column_stack([mode.point for mode in self.modes]), rng), written, rng)
        points = carried(draws, written, rng)
        with np.errstate(all="ignore"):
            sds = points.reshape(len(points), self.settings.chain_count, -1).std(axis=-1).mean(axis=-1, keepdims=True)
            gaps = np.nan_to_num(np.abs(centres[:, :, None] - centres[:, None]) / sds[..., None])
            telling = np.unique(gaps.argmax(axis=0)[np.triu_indices(len(self.modes), 1)])
            offsets = (points[telling, None] - centres[telling, :, None]) / sds[telling, None]
            return np.asarray((offsets**2).sum(axis=0).argmin(axis=0))

    def _near(self, mode: Mode, rng: np.random.Generator) -> Array:
        """An overdispersed draw around the mode, pulled in until its density is finite and it is on that hill."""
        normals = _OVERDISPERSION * rng.standard_normal(len(mode.point))
        trials = mode.point + np.array([[1], [0.3], [0.1], [0.01], [0]]) * (mode.curvature.root @ normals)  # chosen
        falls = mode.log_density - self.target.session.gradients(trials)[0]
        return np.asarray(trials[np.argmax(falls < (1 + len(normals) if self.places_chains else np.inf))])


def terrain_of(run: TargetDensity, settings: Settings, is_pooled: bool, stack: ExitStack) -> Terrain | None:
    """None where dispersed chains are the better search: on a linear model with too many effects for a Hessian."""
    bound = run.written
    worst = max(parameter_roles(bound).values())
    if settings.literal and worst == Role.LINEAR:
        return None
    has_funnel = is_pooled or (worst == Role.BENT and spiking_scales(bound))
    if not has_funnel and run.coordinates.size <= MOST_DENSE_COORDINATES:
        return Terrain(run, settings)
    is_exact, form = True, _with_a_mode(bound)
    if worst == Role.BENT:
        if held := _in_the_way(form.bound, bound):
            is_exact, form = False, _with_a_mode(_holding(bound, held, generator(settings.seed, "held")))
            if not _is_bent_by_data(form.bound, bound):
                return None
    elif pooled_priors(form.bound.model) or _hessian_work(form.bound) > _MOST_POOLED_WORK[worst]:
        return None
    return Terrain(stack.enter_context(open_quickest(form, settings.engine, bound)), settings, is_exact)


def _with_a_mode(bound: Bound) -> Rewritten:
    """Pooled effects have no joint mode with their scale, unless they are integrated out or non-centred."""
    sizes = sorted(math.prod(bound.shape(prior.value.dims)) for prior in pooled_priors(bound.model))
    if sum(sizes[:-1]) <= _MOST_CROSSED_LEVELS:
        integrated = rewrite(bound, "laplace")
        if not pooled_priors(integrated.bound.model):
            return integrated
    return rewrite(bound, "sample")


def _is_bent_by_data(searched: Bound, written: Bound) -> bool:
    """With a walk held, its coefficients have only their priors, whose modes are bad places to start."""
    roles, model = parameter_roles(written), searched.model
    read = model.parameters_of(*(expr for line in model.likelihoods for expr in line.expressions))
    read = read | Lineage(model, model.priors.values()).ancestors(read)
    return any(roles.get(name, Role.BENT) == Role.BENT for name in read)


def _hessian_work(bound: Bound) -> float:
    density = CostedDensity(Coordinates(bound))
    return density.cost * density.size


def _in_the_way(searched: Bound, written: Bound) -> set[str]:
    """The scales that still make a funnel or a spike, and vectors that are too long to search beside."""
    model, roles = searched.model, parameter_roles(written)
    scales = model.parameters_of(*(expr for prior in pooled_priors(model) for expr in prior.arguments))
    held = {name for name in scales | spiking_scales(searched) if roles.get(name) == Role.SCALE}
    if Coordinates(searched).size > _MOST_BENT_COORDINATES:
        sizes = {p.name: math.prod(written.shape(p.dims)) for p in written.model.parameters}
        most = {Role.BENT: MOST_DENSE_COORDINATES / 2}  # chosen shares of the two budgets
        held |= {name for name, size in sizes.items() if size > most.get(roles[name], _MOST_BENT_COORDINATES / 4)}
    return held if len(held) < len(roles) else set()


def _holding(bound: Bound, names: Collection[str], rng: np.random.Generator) -> Bound:
    """The model with these parameters fixed at the middle of their priors."""
    draft, coordinates = Draft(bound), Coordinates(bound)
    middle = coordinates.constrain(np.median(prior_points(coordinates, rng, 301), axis=0)[:, None])[0]  # a chosen count
    for node in (bound.model.nodes[name] for name in names):
        draft.define(node.name, Computed(node.span, node.dims, f"{node.shown}_held", middle[node.name][..., 0]))
    return draft.rebound()
