"""The works that a report's methods may cite."""

from typing import NamedTuple


class Work(NamedTuple):
    cited: str
    """As it is named in the text."""
    entry: str


STAN = Work(
    "Carpenter et al. 2017",
    "Carpenter, B., Gelman, A., Hoffman, M. D., Lee, D., Goodrich, B., Betancourt, M., Brubaker, M., Guo, J., Li, P. "
    "and Riddell, A. (2017). Stan: A probabilistic programming language. Journal of Statistical Software, 76(1), "
    "1-32. doi:10.18637/jss.v076.i01",
)
NUTS = Work(
    "Hoffman and Gelman 2014",
    "Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn Sampler: Adaptively setting path lengths in Hamiltonian "
    "Monte Carlo. Journal of Machine Learning Research, 15, 1593-1623.",
)
METROPOLIS = Work(
    "Tierney 1994",
    "Tierney, L. (1994). Markov chains for exploring posterior distributions. The Annals of Statistics, 22(4), "
    "1701-1728. doi:10.1214/aos/1176325750",
)
MULTIPLE_TRY = Work(
    "Liu, Liang and Wong 2000",
    "Liu, J. S., Liang, F. and Wong, W. H. (2000). The multiple-try method and local optimization in Metropolis "
    "sampling. Journal of the American Statistical Association, 95(449), 121-134. doi:10.1080/01621459.2000.10473908",
)
NESTED_LAPLACE = Work(
    "Rue, Martino and Chopin 2009",
    "Rue, H., Martino, S. and Chopin, N. (2009). Approximate Bayesian inference for latent Gaussian models by using "
    "integrated nested Laplace approximations. Journal of the Royal Statistical Society, Series B, 71(2), 319-392. "
    "doi:10.1111/j.1467-9868.2008.00700.x",
)
TEXTBOOK = Work(
    "Gelman et al. 2013",
    "Gelman, A., Carlin, J. B., Stern, H. S., Dunson, D. B., Vehtari, A. and Rubin, D. B. (2013). Bayesian Data "
    "Analysis, third edition. Chapman and Hall/CRC. doi:10.1201/b16018",
)
RHAT = Work(
    "Vehtari et al. 2021",
    "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. (2021). Rank-normalization, folding, and "
    "localization: An improved R-hat for assessing convergence of MCMC. Bayesian Analysis, 16(2), 667-718. "
    "doi:10.1214/20-BA1221",
)
LEAVE_ONE_OUT = Work(
    "Vehtari, Gelman and Gabry 2017",
    "Vehtari, A., Gelman, A. and Gabry, J. (2017). Practical Bayesian model evaluation using leave-one-out "
    "cross-validation and WAIC. Statistics and Computing, 27(5), 1413-1432. doi:10.1007/s11222-016-9696-4",
)
LKJ = Work(
    "Lewandowski, Kurowicka and Joe 2009",
    "Lewandowski, D., Kurowicka, D. and Joe, H. (2009). Generating random correlation matrices based on vines and "
    "extended onion method. Journal of Multivariate Analysis, 100(9), 1989-2001. doi:10.1016/j.jmva.2009.04.008",
)
