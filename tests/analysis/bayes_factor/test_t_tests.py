"""The three t-tests: on the shipped data against quadrature, and on files of a user's own."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bcm.analysis.bayes_factor.tabulating import bayes_factor
from support import estimates, fit, printed

LOG_BF10 = {
    "ttest-one-sample": -math.log(6.0806),
    "ttest-order-restricted": -math.log(13.7873),
    "ttest-two-sample": math.log(358.68),
}
LOG_EVIDENCE = {"ttest-one-sample": -62.2209, "ttest-order-restricted": -63.0396, "ttest-two-sample": -72.6702}
SCORES = pd.DataFrame(
    {
        "arm": ["drug"] * 5 + ["placebo"] * 9 + ["waiting"] * 3,
        "mood": [7.1, 5.9, 8.2, 6.6, 7.7, 5.0, 6.1, 4.2, 5.5, 6.8, 4.9, 5.2, 6.0, 3.9, 1.0, 2.0, 1.5],
    }
)


def by_quadrature(z, side=None, width=1.0):
    """log BF10 on a grid over delta, log sigma and, for two groups, mu."""
    delta, sigma = np.linspace(-7, 7, 281)[:, None, None], np.geomspace(0.1, 20, 121)[:, None]
    mu = np.zeros(1) if side is None else np.linspace(-8, 8, 161)
    means = [delta * sigma] * len(z) if side is None else [mu + each * delta * sigma / 2 for each in side]
    squares = sum((value - mean) ** 2 for value, mean in zip(z, means, strict=True))
    joint = np.exp(-squares / 2 / sigma**2) * sigma ** (1.0 - len(z)) / (1 + sigma**2) / (1 + mu**2)
    given = joint.sum(axis=(1, 2))
    return math.log(given @ stats.cauchy.pdf(delta.ravel(), 0, width) * 0.05 / given[140])


def two_groups(first, second):
    a, b = (SCORES.mood[SCORES.arm == arm].to_numpy() for arm in (first, second))
    return by_quadrature((np.r_[a, b] - a.mean()) / a.std(ddof=1), np.repeat([1, -1], [len(a), len(b)]))


def test_twenty_seeds_are_right_and_their_errors_honest():
    scores = []
    for name, truth in LOG_BF10.items():
        for seed in range(1, 21):
            table = bayes_factor([(name, fit(name, seed=seed).fit)], ["delta=0"])
            row = table.to_frame().iloc[0]
            assert not table.doubts
            assert row.bf10 == pytest.approx(math.exp(truth), rel=0.02)
            assert row.log_evidence1 == pytest.approx(LOG_EVIDENCE[name], abs=0.015)
            scores.append((row.log_bf10 - truth) / row.log_error)
    # For 60 standard normals, each of these ranges holds with probability over 0.997.
    assert 0.72 < np.sqrt(np.mean(np.square(scores))) < 1.3
    assert 30 <= np.sum(np.abs(scores) < 1) <= 51
    assert np.sum(np.abs(scores) < 2) >= 52


def test_restriction_is_the_same_as_a_truncated_prior(run):
    row = printed(run("bf ttest-one-sample --null delta=0 --restrict delta<0 --format csv")).iloc[0]
    assert row.bf01 == pytest.approx(13.7873, rel=0.02)
    assert (row.h1, row.h0) == ("delta < 0", "delta = 0")
    row = printed(run("bf ttest-one-sample --restrict delta<0 --format csv")).iloc[0]
    assert row.bf10 == pytest.approx(6.0806 / 13.7873, rel=0.02)
    row = printed(run("bf ttest-one-sample ttest-order-restricted --format csv")).iloc[0]
    assert row.bf10 == pytest.approx(13.7873 / 6.0806, rel=0.02)


@pytest.mark.parametrize("method", ["laplace", "optimize", "grid"])
def test_any_method_will_do(run, method):
    """Also where the fit itself is in doubt, since its mode is on the bound."""
    row = printed(run(f"bf ttest-order-restricted --method {method} --null delta=0 --format csv")).iloc[0]
    assert row.bf01 == pytest.approx(13.7873, rel=0.02)


def test_unequal_groups_need_no_labels(run):
    SCORES[:14][::-1].set_axis(["group", "score"], axis=1).to_csv("own.csv", index=False)
    row = printed(run("bf ttest-two-sample --data own.csv --null delta=0 --format csv")).iloc[0]
    assert row.log_bf10 == pytest.approx(two_groups("drug", "placebo"), abs=0.015)


def test_third_group_is_never_pooled(run):
    SCORES.to_csv("own.csv", index=False)
    line = "bf ttest-two-sample --data own.csv --null delta=0 --format csv"
    assert "--set by=COLUMN" in run(line, status=2).stderr
    line += " --set by=arm --set outcome=mood"
    assert "3 groups, drug, placebo and waiting" in run(line, status=2).stderr
    assert "3 groups" in run(f"{line} --set first=drug", status=2).stderr
    assert "did you mean 'drug'" in run(f"{line} --set first=Drug --set second=placebo", status=2).stderr
    done = run(f"{line} --set first=placebo --set second=drug")
    assert "14 rows of 17" in done.stderr
    assert printed(done).log_bf10[0] == pytest.approx(two_groups("placebo", "drug"), abs=0.015)
    assert "no group 'waiting'" in run("link ttest-two-sample --at arm=waiting", status=2).stderr


def test_groups_coded_as_numbers():
    data = {"group": np.repeat([10, 2], [5, 9]), "score": SCORES.mood[:14]}
    assert estimates(fit("ttest-two-sample", data))["mean"]["delta"] < -1
    assert estimates(fit("ttest-two-sample", data, set={"first": "10"}))["mean"]["delta"] > 1


def test_row_without_a_score_adds_no_evidence(run):
    table = SCORES[:14].set_axis(["group", "score"], axis=1)
    table.loc[14] = ["drug", np.nan]
    table.to_csv("own.csv", index=False)
    done = run("bf ttest-two-sample --data own.csv --null delta=0 --format csv")
    assert "1 missing cell" in done.stderr
    assert printed(done).log_bf10[0] == pytest.approx(two_groups("drug", "placebo"), abs=0.015)


def test_row_without_a_group_is_not_dropped(run):
    SCORES[:14].set_axis(["group", "score"], axis=1).assign(group=[*SCORES.arm[:13], ""]).to_csv("own.csv", index=False)
    assert "row 14" in run("bf ttest-two-sample --data own.csv --null delta=0", status=2).stderr


def test_one_column_against_a_number_over_a_range_of_widths(run, tmp_path):
    SCORES.to_csv("own.csv", index=False)
    line = "bf ttest-one-sample --data own.csv --set first=mood --set second=4.5 --null delta=0 --format csv"
    table = printed(run(f"{line} --vary width=0.5:2:4"))
    z = (SCORES.mood - 4.5) / SCORES.mood.std()
    assert table.width.tolist() == [0.5, 1, 1.5, 2]
    assert table.log_bf10.tolist() == pytest.approx([by_quadrature(z, width=w) for w in table.width], abs=0.015)
    assert [path.name for path in (tmp_path / "results").glob("[!.]*")] == ["ttest-one-sample"]
    assert "using the saved fit" in run(line).stderr
