"""Weights for several models, from each one's out-of-sample score of each observation."""

import numpy as np

from bcm.numerics.arrays import Array


def stacking_weights(elpd: Array) -> Array:
    """Those under which the mixture scores best (Yao et al., 2018). `elpd` is (model, observation)."""
    from scipy.optimize import minimize

    # A model that could not be scored takes no part. Nor does a row that no model gives any chance.
    scored = ~np.isnan(elpd).any(axis=1)
    terms = elpd[scored][:, np.isfinite(elpd[scored]).any(axis=0)]
    weights = np.where(scored, 1.0, 0.0) if scored.any() else np.full(len(elpd), np.nan)
    if len(terms) > 1 and terms.size:
        densities = np.exp(terms - terms.max(axis=0))

        def loss(shares: Array) -> tuple[float, Array]:
            """Its minimum over positive shares is where they sum to 1, so no constraint is needed."""
            mixed = np.maximum(shares @ densities, 1e-30)
            return shares.sum() - np.log(mixed).mean(), 1 - (densities / mixed).mean(axis=1)

        start, bounds = np.full(len(terms), 1 / len(terms)), [(0, None)] * len(terms)
        options = {"ftol": 1e-16, "maxiter": 1000}
        weights[scored] = minimize(loss, start, jac=True, method="SLSQP", bounds=bounds, options=options).x
    weights = np.where(weights < 1e-12, 0, weights)
    return weights / weights.sum()
