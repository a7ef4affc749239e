"""python with_nutpie.py WORKLOAD DATA [low-rank]: PyMC's model, sampled by nutpie."""

import sys

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from prepare import MODEL_OF, PREPARE, reported_in


def rugged(y, x, g, J):
    a, b, sigma = pm.Normal("a", 1, 0.1, shape=J), pm.Normal("b", 0, 0.3, shape=J), pm.Exponential("sigma", 1)
    pm.Normal("y", a[g] + b[g] * x, sigma, observed=y)


def linear(X, y, a_mean, a_sd, b_sd, rate):
    a, b = pm.Normal("a", a_mean, a_sd), pm.Normal("b", 0, b_sd)
    pm.Normal("y", a + pt.dot(X, b), pm.Exponential("sigma", rate), observed=y)


def logistic(X, y, a_mean, a_sd, b_sd, rate):
    pm.Bernoulli("y", logit_p=pm.Normal("a", a_mean, a_sd) + pt.dot(X, pm.Normal("b", 0, b_sd)), observed=y)


def penguins(y, x, missing, g, J):
    a, b, nu = (pm.Normal(name, 0, 2, shape=J) for name in ("a", "b", "nu"))
    sigma_mass, sigma = pm.HalfNormal("sigma_mass", 2), pm.HalfNormal("sigma", 2)
    seen = np.setdiff1d(np.arange(len(y)), missing)
    pm.Normal("x", nu[g[seen]], sigma_mass, observed=x[seen])
    mass = pt.as_tensor(x)[missing].set(pm.Normal("imputed", nu[g[missing]], sigma_mass))
    pm.Normal("y", a[g] + b[g] * mass, sigma, observed=y)


def slopes(y, x, g, J):
    means = pm.Normal("means", 0, [1, 0.5])
    sigma = pm.Exponential("sigma", 1, shape=2)
    rho = pm.Deterministic("rho", 2 * pm.Beta("half_rho", 2, 2) - 1)  # LKJ(2) in two dimensions
    z = pm.Normal("z", shape=(2, J))
    a = pm.Deterministic("a", means[0] + sigma[0] * z[0])
    b = pm.Deterministic("b", means[1] + sigma[1] * (rho * z[0] + pt.sqrt(1 - rho**2) * z[1]))
    pm.Bernoulli("y", logit_p=a[g] + b[g] * x, observed=y)


def trolley(X, y):
    ordered = pm.distributions.transforms.ordered
    cutpoints = pm.Normal("cutpoints", 0, 1.5, shape=6, transform=ordered, initval=np.linspace(-2, 2, 6))
    pm.OrderedLogistic("y", pt.dot(X, pm.Normal("b", 0, 0.5, shape=5)), cutpoints, observed=y, compute_p=False)


def intercepts(y, x, g, J):
    a_bar, b, tau = pm.Normal("a_bar"), pm.Normal("b"), pm.Exponential("tau", 1)
    a = pm.Normal("a", a_bar, tau, shape=J)  # centred: ten rows pin each group down
    pm.Normal("y", a[g] + b * x, pm.Exponential("sigma", 1), observed=y)


workload, path, *variant = sys.argv[1:]
with pm.Model() as model:
    globals()[MODEL_OF.get(workload, workload)](**PREPARE[workload](path))
names = reported_in(workload)
options = {"adaptation": "low_rank"} if variant else {}
trace = nutpie.sample(nutpie.compile_pymc_model(model), chains=4, draws=1000, progress_bar=False, **options)
print(az.summary(trace, var_names=names))
np.save("draws.npy", np.concatenate([trace.posterior[name].to_numpy().reshape(4, 1000, -1) for name in names], -1))
