"""Which parameters are on a scale of their own, which no coefficient shares."""

from bcm.inference.posterior import Fit, Posterior
from bcm.model.graph.expressions import Expr, Gather, Ref, is_call
from bcm.model.graph.model import Model
from bcm.model.graph.nodes import Parameter
from bcm.model.graph.notation import written

CORRELATION, SHARE = "correlation", "probability or share"
_BY_BOUNDS = {("0", "1"): SHARE, ("-1", "1"): CORRELATION}


def scale_names(fit: Posterior) -> dict[str, str]:
    """By the quantity's name, for those that have such a scale. Draws without a graph tell of none."""
    if type(fit) is not Fit:
        return {}
    model = fit.problem.model
    scales = {model.shown(name): _scale(model, model.ref(name)) for name in model.reported}
    return {name: scale for name, scale in scales.items() if scale}


def _scale(model: Model, expr: Expr) -> str | None:
    source = model.definition(expr)
    if isinstance(source, Gather):
        return _scale(model, source.operands[0])
    nodes = [node for name in model.parameters_of(source) if isinstance(node := model.nodes[name], Parameter)]
    if nodes and all(node.structure in ("corr_matrix", "cholesky_factor_corr") for node in nodes):
        return CORRELATION
    if not (isinstance(source, Ref) and nodes):
        return SHARE if is_call(source, "inv_logit", "Phi", "inv_cloglog", "softmax") else None
    (node,) = nodes
    if node.structure == "simplex" or node.hidden:
        return SHARE
    return _BY_BOUNDS.get((written(node.lower), written(node.upper))) if node.lower and node.upper else None
