"""python with_numpyro.py WORKLOAD DATA [dense]"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import deterministic, sample
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS
from prepare import MODEL_OF, PREPARE, reported_in


def normal(name, mean, sd, *shape):
    return sample(name, dist.Normal(mean, sd).expand(shape) if shape else dist.Normal(mean, sd))


def rugged(y, x, g, J):
    a, b = normal("a", 1, 0.1, J), normal("b", 0, 0.3, J)
    sample("y", dist.Normal(a[g] + b[g] * x, sample("sigma", dist.Exponential(1))), obs=y)


def linear(X, y, a_mean, a_sd, b_sd, rate):
    mu = normal("a", a_mean, a_sd) + jnp.dot(X, normal("b", 0, b_sd))
    sample("y", dist.Normal(mu, sample("sigma", dist.Exponential(rate))), obs=y)


def logistic(X, y, a_mean, a_sd, b_sd, rate):
    sample("y", dist.Bernoulli(logits=normal("a", a_mean, a_sd) + jnp.dot(X, normal("b", 0, b_sd))), obs=y)


def penguins(y, x, missing, g, J):
    a, b, nu = (normal(name, 0, 2, J) for name in ("a", "b", "nu"))
    sigma_mass, sigma = sample("sigma_mass", dist.HalfNormal(2)), sample("sigma", dist.HalfNormal(2))
    seen = np.setdiff1d(np.arange(len(y)), missing)
    sample("x", dist.Normal(nu[g[seen]], sigma_mass), obs=x[seen])
    mass = jnp.asarray(x).at[missing].set(normal("imputed", nu[g[missing]], sigma_mass))
    sample("y", dist.Normal(a[g] + b[g] * mass, sigma), obs=y)


def slopes(y, x, g, J):
    means, sigma = normal("means", 0, np.array([1, 0.5])), sample("sigma", dist.Exponential(np.ones(2)))
    rho = deterministic("rho", 2 * sample("half_rho", dist.Beta(2, 2)) - 1)  # LKJ(2) in two dimensions
    z = normal("z", 0, 1, 2, J)
    a = deterministic("a", means[0] + sigma[0] * z[0])
    b = deterministic("b", means[1] + sigma[1] * (rho * z[0] + jnp.sqrt(1 - rho**2) * z[1]))
    sample("y", dist.Bernoulli(logits=a[g] + b[g] * x), obs=y)


def trolley(X, y):
    cutpoints = sample("cutpoints", dist.ImproperUniform(dist.constraints.ordered_vector, (), (6,)))
    numpyro.factor("cutpoints_prior", dist.Normal(0, 1.5).log_prob(cutpoints).sum())
    sample("y", dist.OrderedLogistic(jnp.dot(X, normal("b", 0, 0.5, 5)), cutpoints), obs=y)


def intercepts(y, x, g, J):
    a = normal("a", normal("a_bar", 0, 1), sample("tau", dist.Exponential(1)), J)  # centred: ten rows to a group
    sample("y", dist.Normal(a[g] + normal("b", 0, 1) * x, sample("sigma", dist.Exponential(1))), obs=y)


workload, path, *variant = sys.argv[1:]
data = PREPARE[workload](path)
numpyro.set_host_device_count(4)
numpyro.enable_x64(len(data["y"]) > 20_000)  # single precision is faster, but too coarse for a long sum
jax.config.update("jax_compilation_cache_dir", "jax-cache")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
model = globals()[MODEL_OF.get(workload, workload)]
kernel = NUTS(lambda: model(**data), dense_mass=bool(variant))
chain_method = "sequential" if workload == "intercepts" else "parallel"  # there, parallel chains outgrow 24 GB
mcmc = MCMC(kernel, num_warmup=1000, num_samples=1000, num_chains=4, chain_method=chain_method, progress_bar=False)
mcmc.run(jax.random.key(np.random.SeedSequence().entropy % 2**31))
draws = mcmc.get_samples(group_by_chain=True)
reported = {name: np.asarray(draws[name]) for name in reported_in(workload)}
numpyro.diagnostics.print_summary(reported)
np.save("draws.npy", np.concatenate([values.reshape(4, 1000, -1) for values in reported.values()], -1))
