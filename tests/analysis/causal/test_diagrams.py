import json
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import bcm
from bcm.analysis.causal import identification
from bcm.analysis.causal.diagram import checked
from bcm.analysis.causal.identification import Estimand, obstacles
from bcm.language.diagrams import parse_diagram
from bcm.language.source import Source

DAGITTY = json.loads(Path(__file__).with_name("dagitty_answers.json").read_text())
FORK = "X -> Y; Z -> X; Z -> Y"


def diagram(text):
    return checked(parse_diagram(Source("diagram", text)))


def adjusting(text, **options):
    return bcm.dag(text, **{"exposure": "X", "outcome": "Y", **options})["adjust_for"].tolist()


def assert_same_sets(case):
    for kind in ("total", "direct"):
        found = adjusting(case["dag"], exposure=case["exposure"], outcome=case["outcome"], direct=kind == "direct")
        assert sorted(found) == sorted(" ".join(sorted(names)) or "(nothing)" for names in case[kind]), case["dag"]


def independencies(text):
    return sorted(x + y + given.replace(" ", "") for x, y, given in bcm.dag(text, independencies=True).to_numpy())


def test_sets_and_independencies_are_dagittys():
    for case in DAGITTY["diagrams"]:
        assert_same_sets(case)
        assert independencies(case["dag"]) == sorted(case["independencies"]), case["dag"]


def test_the_reference_diagrams(references):
    for case in json.loads((references / "diagrams.json").read_text()):
        assert_same_sets(case)
        expected = ("".join(each["pair"] + sorted(each["given"])) for each in case["independencies"])
        assert independencies(case["dag"]) == sorted(expected)


def test_a_set_has_obstacles_just_where_dagitty_rejects_it():
    for case in DAGITTY["diagrams"]:
        found = obstacles(diagram(case["dag"]), Estimand(case["exposure"], case["outcome"]), case["tried"])
        assert (not found) == case["suffices"], case


def test_instruments_are_those_that_a_search_of_all_sets_finds():
    """Of sets among the ancestors of the instrument and the outcome, which is what can be listed quickly."""
    for case in DAGITTY["diagrams"]:
        drawn, x, y = diagram(case["dag"]), case["exposure"], case["outcome"]
        cut = nx.restricted_view(drawn.graph, [], [(x, m) for m in {y, *nx.ancestors(drawn.graph, y)}])
        before = set(drawn.observed) - {x, y} - nx.descendants(drawn.graph, x) - nx.descendants(drawn.graph, y)
        expected = set()
        for z in before:
            pool = before & (nx.ancestors(cut, z) | nx.ancestors(cut, y)) - {z}
            sets = (set(each) for size in range(len(pool) + 1) for each in combinations(pool, size))
            if any(nx.is_d_separator(cut, z, y, w) and not nx.is_d_separator(cut, z, x, w) for w in sets):
                expected.add(z)
        assert set(identification.instruments(drawn, Estimand(x, y))) == expected, case


def test_an_instrument_comes_with_what_it_needs():
    found = bcm.dag("Z -> X -> Y; X <-> Y; W -> Z; W -> Y", exposure="X", outcome="Y", instruments=True)
    assert found.to_numpy().tolist() == [["Z", "W"]]


@pytest.mark.parametrize(
    ("text", "adjusted", "is_direct", "words"),
    [
        (FORK, [], False, "the back-door path X <- Z -> Y is open"),
        ("X -> Y; X <-> Y", [], False, "the back-door path X <-> Y is open"),
        ("X -> M -> Y", ["M"], False, "M is conditioned on, and is a mediator on X -> M -> Y"),
        ("X -> M -> Y; M -> D", ["D"], False, "a consequence of the mediator M: M -> D"),
        ("X -> Y -> C; X -> C", ["C"], False, "C is conditioned on, and is a collider"),
        ("X -> Y; X <- A -> C <- B -> Y", ["C"], False, "on the collider C opens X <- A -> C <- B -> Y"),
        ("X -> Y; X <- A -> C <- B -> Y; C -> D", ["D"], False, "through D, on the collider C"),
        ("X -> Y; X -> M -> Y; M <- U -> Y", ["M"], True, "on the collider M opens X -> M <- U -> Y"),
        ("X -> Y; X -> M -> Y", [], True, "the indirect path X -> M -> Y is open"),
        ("X -> Y; X -> S <- U -> Y; S [selected]", [], False, "on the collider S opens"),
    ],
)
def test_an_obstacle_is_named(text, adjusted, is_direct, words):
    [reason] = obstacles(diagram(text), Estimand("X", "Y", is_direct), adjusted)
    assert words in reason


@pytest.mark.parametrize(
    "text",
    [
        "X <- Z -> Y <- X",
        "dag{Z->{X Y} X->Y}",
        "dag { Z -> { X -> Y } }",
        'g <- dagitty(\'dag {\nbb="0,0,1,1"\nX [pos="-1,0.5"]\n"Z" -> X [pos="1,2"]\nZ -> Y\nX -> Y\n}\')',
        "dagify(Y ~ X + Z, X ~ Z, coords = list(x = c(X = 1))) |> ggdag()",
        "# dag { A -> B }\ndag(X -> Y, Z -> c(X, Y))\nY ~ dnorm(b * X, 1)",
        "dag(X -> Y)\ndag(U -> Z -> X,\n U -> Y, unobserved = U)",
        "X → Y, Z → X, Z → Y",
    ],
)
def test_each_notation_gives_the_same_fork(text):
    assert adjusting(text) == ["Z"]


def test_marks_and_odd_names():
    text = 'dag { 1a [exposure] "the end" [outcome]; "=a b" -> {1a "the end"} }'
    assert bcm.dag(text)["adjust_for"].tolist() == ["`=a b`"]


def test_selection_is_conditioned_on():
    assert adjusting("X -> Y; X -> S <- U -> Y; S [selected]") == ["U"]
    assert adjusting("X -> Y -> S; S [selected]") == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("X -> Y -> W -> X", "cycle: X -> Y -> W -> X"),
        ("X -> X -> Y", "cycle: X -> X"),
        ("X -- Y; X -> W", "not an arrow"),
        ("pdag { X -- Y }", "leaves directions open"),
        ("dag { X -> Y", "never closed"),
        ("dag(X -> Y, unobserved = UU, U -> Y)", "did you mean 'U'"),
        ("X -> Y [latent]", "mark the variable by itself"),
        ("X -> Y; U [latnet]", "did you mean 'latent'"),
        ("x -> Y", "did you mean 'x'"),
        ("X -> Y ->", "expected a variable's name"),
        ("Y ~ dnorm(X, 1)", "states no diagram"),
        ("dag {}", "is empty"),
        (" -> ".join(f"v{k}" for k in range(300)), "at most 200"),
        ("missing.txt", "neither a file nor a diagram"),
    ],
)
def test_a_mistake_is_named(text, words):
    with pytest.raises(bcm.InputError, match=words):
        adjusting(text)


def test_too_many_sets_are_refused(monkeypatch):
    ladder = "; ".join(f"X <- A{k} <- B{k} -> Y" for k in range(5))
    assert len(adjusting(ladder)) == 2**5
    monkeypatch.setattr(identification, "MOST_SETS", 31)
    with pytest.raises(bcm.InputError, match="over 31 minimal sets"):
        adjusting(ladder)


def test_partial_correlations_are_dagittys():
    found = bcm.dag("A -> B -> C -> D", DAGITTY["table"], independencies=True)
    found.index = found.x + " _||_ " + found.y + " | " + found.given
    expected = pd.DataFrame(DAGITTY["tests"]).set_index("_row").loc[found.index]
    np.testing.assert_allclose(found.correlation, expected.estimate)
    half_width = 1.598193 / np.sqrt(40 - 1 - 3)  # Fisher's. dagitty's own interval is not quite symmetric in z
    np.testing.assert_allclose(
        np.arctanh([found.lower, found.upper]).T,
        np.arctanh(expected[["estimate"]].to_numpy()) + np.array([-half_width, half_width]),
        atol=1e-6,
    )
    np.testing.assert_allclose(found.p_value, expected["p.value"], rtol=0.03)  # by t here, and by Fisher's z there
    assert found.p_adjusted.min() == pytest.approx(4 * found.p_value.min())


def test_categories_are_tested_as_by_rs_manova():
    found = bcm.dag("G <- A -> H", DAGITTY["table"], independencies=True)
    assert found.p_value.tolist() == pytest.approx([DAGITTY["pillai"]])


def test_a_spec_is_tested_on_its_own_rows_and_columns(run):
    rng = np.random.default_rng(0)
    x, keep = rng.normal(size=400), rng.random(400) < 0.5
    m = x + rng.normal(size=400)
    pd.DataFrame({"x": x, "m": np.exp(m), "y": m + 3 * x * ~keep + rng.normal(size=400), "keep": keep}).to_csv("d.csv")
    spec = 'data("d.csv")\ndag(x -> M -> y)\nM <- log(m)\ny ~ dnorm(b * M, 1)\nb ~ dnorm(0, 1)\n'
    Path("all.bcm").write_text(spec)
    Path("kept.bcm").write_text(spec + "filter(keep)")
    assert "contradict" in run("dag all.bcm --independencies --test").stderr
    assert "contradict" not in run("dag kept.bcm --independencies --data d.csv").stderr
    assert pd.read_csv("results/dag-independencies.csv")["rows"].tolist() == [keep.sum()]
    run("fit kept.bcm")


def test_no_set_is_no_row_and_the_empty_set_is_one(run):
    assert run("dag ch08-rugged-dag --format csv").stdout == "adjust_for\n"
    assert run("dag ch08-tulips-dag --format csv").stdout == "adjust_for\n(nothing)\n"
    assert "No set" in run("dag ch08-rugged-history-dag").stdout
    assert run("list --diagrams --format csv").stdout.count("ch08") == 3


@pytest.mark.parametrize("place", ["", 'X [pos="0,0"]; Y [pos="1,0"]; Z [pos="0.5,1"]'])
def test_the_picture_names_each_variable_and_draws_each_arrow(place):
    figure = bcm.plot_dag(f"{FORK}; {place}", exposure="X", outcome="Y")
    figure.canvas.draw()
    [axes] = figure.axes
    assert sorted(text.get_text() for text in axes.texts) == ["X", "Y", "Z"]
    assert len(axes.patches) == 3
    boxes = [text.get_bbox_patch().get_window_extent() for text in axes.texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
