import numpy as np
import pytest

from bcm.language.source import SpecError
from bcm.model.graph.editor import Editor
from bcm.model.graph.expressions import Literal
from bcm.model.graph.nodes import Data
from support import problem

DATA = {"y": [0.3, -1.0, 2.0], "x": [1.0, 2.0, 4.0]}
LINE = "y ~ dnorm(mu, 1); mu <- a + slope * x; slope <- exp(b); a ~ dnorm(0, 1); b ~ dnorm(0, 1)"


@pytest.fixture
def model():
    return problem(LINE, DATA).model


def test_what_follows_from_a_fixed_parameter_is_data(model):
    editor = Editor(model)
    editor.define("b", Literal(model.nodes["b"].span, (), 0.0))
    fixed = editor.finished()
    assert {name for name, node in fixed.nodes.items() if isinstance(node, Data)} == {"y", "x", "b", "slope"}
    assert (list(fixed.priors), fixed.reported) == (["a"], ("a", "b"))
    assert list(model.priors) == ["a", "b"]


def test_added_nodes_have_keys_of_their_own_and_precede_their_users(model):
    editor, span = Editor(model), model.nodes["a"].span
    first, second = (editor.add_parameter("a", (), span) for _ in range(2))
    editor.define("a", second)
    edited = editor.finished()
    assert len({"a", first.name, second.name}) == 3
    assert edited.shown(first.name) == edited.shown(second.name) == "a"
    assert list(edited.nodes).index(second.name) < list(edited.nodes).index("a")


def test_removing_a_node_takes_its_dependents_and_its_prior(model):
    editor = Editor(model)
    editor.remove_with_dependents(["b"])
    assert (set(editor.nodes), list(editor.model.priors), editor.model.reported) == ({"y", "x", "a"}, ["a"], ("a",))


def test_a_cycle_is_refused(model):
    editor = Editor(model)
    editor.define("b", model.ref("slope"))
    with pytest.raises(SpecError, match="among its own causes"):
        editor.finished()


def test_joint_priors_whose_names_run_together_alike_stay_apart():
    spec = """
        y ~ dnorm(a_b + c0 + a + b_c0 * x, 1)
        c(a_b, c0) ~ multi_normal(0, R, c(1, 1)); c(a, b_c0) ~ multi_normal(0, R, c(2, 2)); R ~ dlkjcorr(2)
    """
    model = problem(spec, DATA).model
    assert model.parameters_of(model.ref("c0")) != model.parameters_of(model.ref("a"))


def test_a_custom_prior_is_not_its_own_cause():
    spec = "y ~ dnorm(b * x, 1); x ~ dnorm(0, 1); b ~ custom(-b^2)"
    model = problem(spec, DATA | {"x": [1.0, np.nan, 4.0]}).model
    assert {parameter.shown for parameter in model.parameters} == {"b", "x_impute"}
