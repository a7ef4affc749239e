"""PSIS of a poor quadratic approximation is the posterior's, or else no fit of its group is corrected."""

import pytest

import bcm
from bcm.analysis.scoring import compare
from bcm.analysis.scoring.scores import score
from bcm.inference import correction
from support import fit

TULIPS = ("ch08-tulips-interaction", "ch08-tulips-bed")


@pytest.fixture(scope="module")
def sampled(example_data):
    example_data("tulips")
    return {name: compare.compare([[compare.entry(name, fit(name, method="sample").fit)]]).columns for name in TULIPS}


@pytest.mark.filterwarnings("ignore::bcm.BcmWarning")
@pytest.mark.parametrize(("seed", "rounds"), [(1, 4), (2, 4), (3, 4), (1, 0)])
def test_the_score_is_that_of_sampling(sampled, monkeypatch, seed, rounds):
    monkeypatch.setattr(correction, "_ROUNDS", rounds)
    table = bcm.compare({name: fit(name, seed=seed) for name in TULIPS}).set_index("model")
    for name in TULIPS:
        assert table["score"][name] == pytest.approx(sampled[name]["score"][0], abs=1)
        assert table["n_bad_k"][name] <= 1


def test_one_that_cannot_be_corrected_leaves_the_others_uncorrected(sampled, monkeypatch):
    first, second = entries = [compare.entry(name, fit(name).fit) for name in TULIPS]
    corrected = score(first.fit, first.observed, "psis")
    monkeypatch.setattr(correction, "_ROUNDS", 0)
    monkeypatch.setattr(correction, "_MOST_SAMPLED_CELLS", 0)
    scores = {id(first.fit): corrected, id(second.fit): score(second.fit, second.observed, "psis")}
    cautions = compare.compare([entries], "psis", lambda fit, *_: scores[id(fit)]).cautions
    assert sum("uncorrected" in caution for caution in cautions) == 2
