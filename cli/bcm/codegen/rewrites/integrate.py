from bcm.codegen.rewrites.base import Applied, Skipped
from bcm.model.binding import Bound


def integrate_gaussians(bound: Bound, method: str) -> Applied | Skipped:
    return Skipped("it is not built yet")
