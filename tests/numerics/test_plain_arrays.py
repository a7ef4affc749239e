"""Differences, linear algebra and weights, against closed forms and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bcm.numerics.differences import slope_and_bend
from bcm.numerics.linear_algebra import cholesky, solve_lower, solve_transposed, square_root_of
from bcm.numerics.student_mixture import StudentMixture
from bcm.numerics.weights import effective_size, log_mean, resampled


@pytest.mark.parametrize("is_central", [False, True])
def test_differences_give_each_quadratic_its_own_terms(is_central):
    rng = np.random.default_rng(0)
    slopes, halves = rng.normal(size=(5, 3)), rng.normal(size=(5, 3, 3))
    bends = halves + halves.mT
    found = slope_and_bend(lambda x: slopes @ x - bends @ x @ x / 2, 3, is_central)
    assert_allclose(found[0], slopes)
    assert_allclose(found[1], bends)


def test_central_cross_terms_are_blind_to_a_cubic():
    assert slope_and_bend(lambda x: x[0] ** 2 * x[1] - x[0] * x[1], 2, is_central=True)[1][0, 1] == 1


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize(("matrices", "right"), [(1, (4,)), (4, (4,)), (4, (1,)), (4, (2, 1)), (1, (2, 4))])
def test_triangular_systems_are_solved_for_each_draw(size, matrices, right):
    rng = np.random.default_rng(1)
    lower = np.moveaxis(np.tril(rng.normal(size=(matrices, size, size))) + 9 * np.eye(size), 0, -1)
    given = rng.normal(size=(size, *right))
    for solve, product in ((solve_lower, "ij...,j...->i..."), (solve_transposed, "ji...,j...->i...")):
        assert_allclose(np.einsum(product, lower, solve(lower, given)) - given, 0, atol=1e-12)


def test_a_square_root_is_triangular_and_gives_the_product_back():
    columns = np.random.default_rng(2).normal(size=(2, 3, 7))
    root = square_root_of(columns)
    assert_allclose(root @ root.mT, columns @ columns.mT)
    assert not np.triu(root, 1).any()


def test_the_effective_size_ignores_a_constant_and_is_zero_without_weights():
    logs = np.array([[0, 0, 0], np.log([1, 1, 2]) - 5000, [0, -np.inf, -np.inf], [-np.inf] * 3, [0, 0, np.nan]])
    assert_allclose(effective_size(logs), [3, 16 / 6, 1, 0, 0])


def test_systematic_resampling_repeats_each_draw_as_its_weight_demands():
    assert_array_equal(resampled(np.array([2.0, 0, 6]), 4, 0.5), [0, 2, 2, 2])


def test_a_mixture_has_students_density_and_its_weights_find_a_normals_constant():
    centre, root = np.array([1.0, -2]), np.array([[2.0, 0], [1, 0.5]])
    mixture = StudentMixture.around(centre[None], root[None], np.ones(1))
    normal = stats.multivariate_normal(centre, root @ root.T)
    points, log_weights = mixture.weighed(lambda x: normal.logpdf(x.T) + 7, 20_000, np.random.default_rng(3))
    parts = [stats.multivariate_t(centre, root @ root.T, df).pdf(points.T) for df in (3, 15, 500)]
    assert_allclose(np.exp(mixture.log_density(points)), np.mean(parts, axis=0))
    assert log_mean(log_weights)[0] == pytest.approx(7, abs=0.005)


@pytest.mark.parametrize("size", [1, 3, 12])
def test_only_the_matrices_without_a_cholesky_factor_are_nan(size):
    columns = np.random.default_rng(size).normal(size=(5, size, 2 * size))
    matrices = columns @ columns.mT
    matrices[1, -1, -1], matrices[3] = -1, 0
    roots = np.moveaxis(cholesky(np.moveaxis(matrices, 0, -1)), -1, 0)
    assert np.isnan(roots[[1, 3]]).all()
    np.testing.assert_allclose(roots[::2], np.linalg.cholesky(matrices[::2]), atol=1e-12)


def test_a_triangular_system_of_tiny_scales_is_solved():
    lower = np.array([[1e-200, 0], [1, 1e-200]])
    solved = solve_lower(np.stack([lower, lower], axis=-1), np.array([[0.0, 0], [1, 2]]))
    np.testing.assert_allclose(solved, [[0, 0], [1e200, 2e200]])
