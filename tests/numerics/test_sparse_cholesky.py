import numpy as np
import pytest

from bcm.numerics.sparse_cholesky import Cholesky, Elimination
from bcm.numerics.sparse_pattern import Block, Pattern

ROWS = 120


def random_blocks(rng):
    """Crossed, nested, repeated and single-level ones, and last a dense one that may be empty."""
    indexes = [rng.integers(0, 40, ROWS)]
    for _ in range(rng.integers(0, 4)):
        coarser = indexes[rng.integers(len(indexes))] // rng.integers(1, 5)
        indexes.append(coarser if rng.random() < 0.6 else rng.integers(0, rng.integers(1, 30), ROWS))
    codes = [np.unique(each, return_inverse=True)[1] for each in rng.permutation(indexes)]
    blocks = [Block(each, each.max() + 1, rng.normal(size=(ROWS, rng.integers(1, 4)))) for each in codes]
    return [*blocks, Block(np.zeros(ROWS, int), 1, rng.normal(size=(ROWS, rng.integers(0, 4))))]


def factorised(pattern, weights, is_dense=True):
    matrix, plan = pattern.crossed(weights), Elimination(pattern)
    for s, block in enumerate(pattern.blocks):
        matrix[s, s] += np.eye(block.width)[..., None]
    plan.is_dense = is_dense
    return Cholesky(plan, matrix)


@pytest.mark.parametrize("is_dense", [True, False])
@pytest.mark.parametrize("seed", range(25))
def test_it_agrees_with_dense_algebra(seed, is_dense):
    rng = np.random.default_rng(seed)
    pattern, weights = Pattern(random_blocks(rng)), rng.uniform(0, 2, (2, ROWS))
    is_dense |= pattern.core.start == pattern.size
    factor, design = factorised(pattern, weights, is_dense), pattern.design.toarray()
    whole = design.T @ (weights[..., None] * design) + np.eye(pattern.size)
    inverse, identity = np.linalg.inv(whole), np.tile(np.eye(pattern.size), (2, 1, 1))
    root = factor.backward(identity)
    np.testing.assert_allclose(factor.log_root, np.linalg.slogdet(whole)[1] / 2)
    np.testing.assert_allclose(factor.solve(identity), inverse, atol=1e-10)
    np.testing.assert_allclose(root @ root.mT, inverse, atol=1e-10)
    np.testing.assert_allclose(pattern.by_row(factor.covariances), np.sum(design @ inverse * design, axis=-1))
    np.testing.assert_allclose(factor.last_variances(), np.einsum("dkk->dk", inverse)[:, pattern.slices[-1]])


def test_nested_blocks_leave_only_the_crossed_ones_dense():
    rows = np.arange(1200)
    indexes = [rows // 100, rows % 7, rows // 2, rows // 20, rows * 0]
    pattern = Pattern([Block(codes, codes.max() + 1, np.ones((len(rows), 1))) for codes in indexes])
    assert Elimination(pattern).core_size == 7 + 1


def test_an_indefinite_matrix_spoils_only_its_own_draw():
    pattern = Pattern(random_blocks(np.random.default_rng(0)))
    factor = factorised(pattern, np.outer([1, -9], np.ones(ROWS)))
    assert np.isnan(factor.log_root).tolist() == [False, True]
