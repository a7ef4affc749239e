"""The figures are from R 4.5's splines::bs and mgcv 1.9-4."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bcm
from bcm.errors import InputError
from bcm.model.binding.new_rows import NewRows
from bcm.model.functions import bases
from support import fit, problem

X = np.arange(1, 31) ** 1.5
Y = np.sin(X / 20) + np.cos(np.arange(1, 31) * 7) / 5


def spec(call):
    return f"B <- {call}\ny ~ dnorm(B %*% w, 1)\nw ~ dnorm(0, 1)\n"


def basis(call, at=None, x=X):
    bound = problem(spec(call), {"x": x, "y": np.zeros(len(x))}).bound
    rows = bound if at is None else NewRows(bound, {"x": np.array(at, float)}, len(at))
    return rows.value(bound.model.ref("B"))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (
            "bspline(x, knots = 5)",
            [
                [1, 0, 0, 0, 0, 0, 0],
                [0.350571051, 0.564093692, 0.083285038, 0.002050219, 0, 0, 0],
                [0, 0.010017707, 0.440342093, 0.508861521, 0.040778679, 0, 0],
                [0, 0, 0, 0.107446394, 0.498132249, 0.385721474, 0.008699883],
                [0, 0, 0, 0, 0, 0, 1],
            ],
        ),
        (
            'bspline(x, knots = 4, degree = 2, spacing = "even")',
            [
                [1, 0, 0, 0, 0],
                [0.768999723, 0.223426708, 0.007573569, 0, 0],
                [0.00998175, 0.584936083, 0.405082167, 0, 0],
                [0, 0, 0.331350103, 0.634077703, 0.034572194],
                [0, 0, 0, 0, 1],
            ],
        ),
        (
            "bspline(x, 2, 1)",
            [[1, 0], [0.958975431, 0.041024569], [0.699969569, 0.300030431], [0.271354669, 0.728645331], [0, 1]],
        ),
    ],
)
def test_bspline_is_rs(call, expected):
    assert_allclose(basis(call, [1, 7.7, 50, 120, X.max()]), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("smooth_basis(x, k = 8)", [0.1054978, 0.3386864, 0.4787538, 0.4065125, -0.2673293, 1.1031351, 2.0195331]),
        (
            'smooth_basis(x, 9, "bspline")',
            [-0.2029419, 0.0842433, 0.3186598, 0.5191699, -0.3141748, 0.7867968, 0.2790722],
        ),
    ],
)
def test_ridge_regression_on_a_smooth_basis_is_mgcvs_curve(call, expected):
    """gam(y ~ s(x), sp = 0.05): so the span, the penalty and its scale all agree.

    mgcv's B-spline goes straight only 0.1% beyond the range, so its outer figures are from its tangents at the ends.
    """
    at = np.array([-10, 1, 7.7, 50, 120, X.max(), 200])
    fitted, new = (np.column_stack([x**0, x, basis(call, x)]) for x in (X, at))
    penalty = np.diag([0, 0] + [0.05] * (fitted.shape[1] - 2))
    curve = new @ np.linalg.solve(fitted.T @ fitted + penalty, fitted.T @ Y)
    assert_allclose(curve, expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["thin_plate", "bspline"])
def test_smooth_basis_is_orthogonal_and_has_no_units(kind):
    call = f'smooth_basis(x, kind = "{kind}")'
    columns = np.column_stack([X**0, X - X.mean(), basis(call)])
    columns /= np.linalg.norm(columns, axis=0)
    assert_allclose(columns.T @ columns, np.eye(10), atol=1e-9)
    assert_allclose(basis(call, x=1e12 + 1e6 * X), basis(call), atol=1e-6)


def test_thin_plate_on_more_sites_than_it_keeps_is_nearly_the_same(monkeypatch):
    x = np.random.default_rng(1).uniform(size=600)
    whole = basis("smooth_basis(x)", x=x)
    monkeypatch.setattr(bases, "MAX_THIN_PLATE_KNOTS", 200)
    thinned = basis("smooth_basis(x)", x=x)
    assert 0 < np.linalg.norm(thinned - whole) < 0.02 * np.linalg.norm(whole)


@pytest.mark.parametrize(
    "call", ["bspline(x, 6)", "bspline(x, 6, 1)", "smooth_basis(x)", 'smooth_basis(x, 7, "bspline")']
)
@pytest.mark.parametrize(("end", "outwards"), [(X.min(), -1), (X.max(), 1)])
def test_a_basis_goes_on_along_its_tangent(call, end, outwards):
    inside, edge, near, far = basis(call, end + outwards * np.array([-1e-5, 0, 10, 1000]))
    assert_allclose((near - edge) / 10, (edge - inside) / 1e-5, atol=1e-6)
    assert_allclose(far - edge, 100 * (near - edge), atol=1e-9)


def test_tensor_is_the_kronecker_product_of_each_row():
    first, second = basis("bspline(x, 3)"), basis("bspline(log(x), 2, 2)")
    expected = [np.kron(left, right) for left, right in zip(first, second, strict=True)]
    assert_allclose(basis("tensor(bspline(x, 3), bspline(log(x), 2, 2))"), expected)


@pytest.mark.parametrize("call", ["bspline(x, 5)", "smooth_basis(x, 6)", "tensor(bspline(x, 3), cbind(1, x))"])
def test_a_saved_fit_replays_its_basis_and_marks_rows_beyond_it(call, tmp_path):
    fitted = fit(
        spec(call).replace("dnorm(B %*% w, 1)", "dnorm(mu, 1)\nmu <- B %*% w"), {"x": X, "y": Y}, method="laplace"
    )
    fitted.save(tmp_path / "fit")
    found = bcm.load(tmp_path / "fit").link(at={"x": [0.5, X[0], X[9], X[-1], 170]})
    assert_allclose(found["mean"][1:4], fitted.link()["mean"][[0, 9, 29]])
    assert found["extrapolated"].tolist() == [True, False, False, False, True]


@pytest.mark.parametrize(
    ("call", "x", "message"),
    [
        ("bspline(x, 31)", X, "knots = 31 is too many for a column with 30 distinct"),
        ("smooth_basis(x)", X % 4 // 1, "k = 10 is too many for a column with 4 distinct"),
        ("bspline(x, 6)", np.maximum(X, 60), "so many values are 60 that knots coincide"),
        ("bspline(x, 3)", X * 0, "needs a column that varies"),
        ("bspline(2, 3)", X, "needs a column that varies"),
        ("bspline(x, 3)", np.where(X == 8, np.nan, X), "'x' is missing in row 4"),
        ("tensor(smooth_basis(x), cbind(y))", np.where(X == 8, np.nan, X), "'x' is missing in row 4"),
        ("bspline(log(x - 1), 3)", X, "not a finite number in row 1"),
        ("bspline(x, 2.5)", X, "'knots' must be a whole number from 2 to 1,000"),
        ("bspline(x, 5, degree = 0)", X, "'degree' must be a whole number from 1"),
        ('bspline(x, 5, spacing = "evenly")', X, "did you mean 'even'"),
        ('smooth_basis(x, kind = "cr")', X, "thin_plate and bspline"),
        ("smooth_basis(x)", np.r_[X, 1e12], "too bunched"),
        ("bspline(x, 1000)", np.arange(100_000.0), "100,000,000 cells is the most"),
        ("tensor(bspline(x, 500), bspline(x, 500))", np.arange(1000.0), "100,000,000 cells is the most"),
        ("tensor(bspline(x, 3), x)", X, "a matrix is needed"),
    ],
)
def test_refusals(call, x, message):
    with pytest.raises(InputError, match=message):
        basis(call, x=x)
