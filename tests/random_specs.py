"""Random valid specs, drawn from the grammar of the language."""

import random

import numpy as np

from families import FAMILIES

ROWS = 24
_ODD_NAMES = ["target", "lower", "real", "body.mass", "body_mass", "`site id`", "β", "N", "K", "j", "exp", "y_lpdf"]
_BOUNDED = ("tanh({})", "sin({})", "inv_logit({})", "atan({})", "-log1p_exp({}) / 4", "pmin({}, 0.7)", "Phi({})")
_PRIORS = ("dnorm(0, 0.5)", "normal(sigma = 0.5, mu = 0)", "dstudent(6, 0, 0.4)", "dunif(-1, 1)", "dlogis(0, 0.3)")
_BOUNDED_PRIORS = ("dnorm(0, 0.5) & T[0, ]", "dcauchy(0, 1) & T[-1, 1]", "dbeta(2, 2)", "dexp(3)", "dlaplace(0, 0.3)")
_SCALE_PRIORS = ("dexp(2)", "dnorm(0, 0.5)", "dhalfnorm(0.3, 0.2)", "dlnorm(-1, 0.3)", "dunif(0, 1)", "dgamma(4, 8)")
_COVARIATES = (
    "x",
    "z",
    "x[i]",
    "standardize(z)",
    "(x - mean(x))",
    "log(z)",
    '(group == "b")',
    "ifelse(x > 0, x, 0)",
    "x^2",
    "normalize(z)",
    "k / max(k)",
    "k %in% c(1, 3)",
)
_INDEXES = ("group", "k", "gapped", "flag", "coerce_index(group)")


class RandomSpec:
    """`text` and `data`, and the `outcomes` that it observes."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lines, self.count = [], 0
        self.odd_names = self.rng.sample(_ODD_NAMES, 3)
        self.numbers = numbers = np.random.default_rng(seed)
        cycle = np.arange(ROWS)
        self.data = {
            "x": numbers.normal(size=ROWS).round(self.pick(0, 3)),
            "z": numbers.uniform(0.5, 2, ROWS),
            "group": np.array(["a", "b", "c c"])[cycle % 3],
            "k": numbers.permutation(cycle % 4 + 1),
            "gapped": np.array([2, 7, 10])[cycle // 8],
            "flag": cycle % 2,
            "size_of_group": (cycle % 3) / 2,
        }
        self.outcomes = [self.outcome(f"y{at}") for at in range(self.pick(1, 1, 1, 2))]
        if self.rng.random() < 0.2:
            self.lines.append("filter(row_number() > 1)")
        self.rng.shuffle(self.lines)
        self.text = self.pick("{}\n", "alist(\n{}\n)").format(self.pick("\n", ",\n", "; ").join(self.lines))

    def pick(self, *choices):
        return self.rng.choice(choices)

    def name(self, stem):
        self.count += 1
        return self.odd_names.pop() if self.odd_names and self.rng.random() < 0.3 else f"{stem}{self.count}"

    def stated(self, stem, line, **names):
        """A new name, defined by `line`."""
        name = self.name(stem)
        self.lines.append(line.format(name, **names))
        return name

    def scalar(self):
        return self.stated("b", "{} ~ " + self.pick(*_PRIORS, *_BOUNDED_PRIORS))

    def scale(self):
        return self.stated("s", "{} ~ " + self.pick(*_SCALE_PRIORS))

    def covariate(self):
        written = self.pick(*_COVARIATES)
        return self.stated("d", "{} <- " + written) if self.rng.random() < 0.3 else f"({written})"

    def slope(self):
        return f"{self.scalar()} * {self.covariate()}"

    def by_level(self):
        index = self.pick(*_INDEXES)
        mean = self.pick(lambda: "0", self.scalar, *[lambda: f"{self.scalar()} * size_of_group"] * (index == "group"))
        pooled = self.pick("dnorm({m}, {s})", "dstudent(7, {m}, {s})", "dnorm({m}, {s}) & T[-3, 3]", None)
        prior = pooled.format(m=mean(), s=self.scale()) if pooled else self.pick(*_PRIORS, *_BOUNDED_PRIORS)
        return self.stated("a", f"{{}}[{index}] ~ {prior}") + f"[{index}]"

    def two_way(self):
        left = self.pick("{}[group, k]", "matrix[group, k]:{}", "vector[4]:{}[group]")
        return self.stated("a", left + " ~ dnorm(0, 0.4)") + "[group, k]"

    def correlated(self):
        index, sigma = self.pick(*_INDEXES[:3]), self.scale()
        mean = self.pick(lambda: "0", lambda: f"c({self.scalar()}, 0)", lambda: self.stated("m", "{} ~ dnorm(0, 0.3)"))
        form = self.pick("names", "vector", "composed")
        if form == "composed":
            root = self.stated("L", "cholesky_factor_corr[2]:{} ~ lkj_corr_cholesky(2)")
            z = self.stated("z", f"matrix[2, {index}]:{{}} ~ dnorm(0, 1)")
            v = self.stated("v", f"transpars> matrix[{index}, 2]:{{}} <- compose_noncentered({sigma}, {root}, {z})")
            return f"{v}[{index}, 1] + {v}[{index}, 2] * x"
        mean = mean()
        if mean[0] != "c" and mean != "0":
            self.lines[-1] = "vector[2]:" + self.lines[-1]
        prior = f"multi_normal({mean}, {self.stated('R', '{} ~ dlkjcorr(2)')}, {sigma})"
        if form == "vector":
            v = self.stated("v", f"vector[2]:{{}}[{index}] ~ {prior}")
            return f"{v}[{index}, 1] + {v}[{index}, 2] * x"
        first = self.name("a")
        return f"{self.stated('a', f'c({first}, {{}})[{index}] ~ {prior}')}[{index}] * x + {first}[{index}]"

    def design(self):
        matrix = self.pick("cbind(x, z)", "cbind(1, x, flag)", "bspline(z, knots = 3, degree = 2)")
        return f"{matrix} %*% {self.stated('w', '{} ~ ' + self.pick(*_PRIORS))}"

    def numbered(self):
        name = self.name("v")
        self.lines += self.pick([f"{name} ~ dnorm(0, 0.3)"], [f"{name}[[2]] ~ dexp(4)", f"{name}[1] ~ dnorm(0, 0.3)"])
        return f"{name}[1] * x + {name}[2]"

    def monotonic(self):
        steps = self.stated("delta", "simplex[3]:{} ~ ddirichlet(2)")
        return f"{self.scalar()} * sum({self.stated('j', '{} <<- append_row(0, {steps})', steps=steps)}[1:k])"

    def per_row(self):
        left = self.pick("{}[i]", "vector[nrow()]:{}")
        return self.stated("u", f"{left} ~ dnorm({self.pick('x / 4', '0 * x')}, {self.pick('0.3', 'z / 4')})")

    def term(self, depth):
        simple = (self.scalar, self.slope, self.slope, self.by_level, self.by_level, self.design, self.numbered)
        rare = (self.two_way, self.correlated, self.monotonic, self.per_row)
        if depth == 0 or self.rng.random() < 0.5:
            return self.pick(*simple, *rare)()
        form = self.pick(*_BOUNDED, "{} - {}", "({}) * ({})", "({}) / (2 + ({})^2)", "ifelse(x < 0, {}, {})", "-({})")
        text = form.format(*(self.term(depth - 1) for _ in range(form.count("{}"))))
        return self.stated("t", "{} <- {text}", text=text) if self.rng.random() < 0.3 else text

    def linear(self, most=3):
        return " + ".join(self.term(2) for _ in range(self.rng.randint(1, most)))

    def argument(self, argument, typical, varies):
        domain = argument.domain
        if domain.integer or not varies:
            return str(typical)
        shift = f"tanh({self.linear()}) / 5"
        if domain.upper == 1:
            return self.stated("p", f"{self.pick('logit', 'logit', 'probit', 'cloglog')}({{}}) <- {shift}")
        if domain.lower == 0:
            return self.stated("r", f"log({{}}) <- log({typical}) + {shift}")
        return self.pick(lambda text: text, lambda text: self.stated("mu", "{} <- " + text))(f"{typical} + {shift}")

    def outcome(self, name):
        return self.pick(*[self.of_a_family] * 4, self.regression, self.regression, self.category, self.pair)(name)

    def of_a_family(self, name):
        family = self.pick(*FAMILIES)
        record, twice = family.record, np.tile(np.arange(ROWS // 2), 2)
        self.data |= {name: family.y[twice], f"lows{family.tag}": family.lows[twice]}
        self.data[f"highs{family.tag}"] = family.highs[twice]
        last = len(record.arguments) - 1
        pairs = enumerate(zip(record.arguments, family.typical, strict=True))
        passed = [self.argument(a, typical, at == last or self.rng.random() < 0.5) for at, (a, typical) in pairs]
        if record.name in ("dgamma", "dnbinom", "beta_binomial"):
            passed = [f"{argument.name} = {text}" for argument, text in zip(record.arguments, passed, strict=True)]
        line = self.pick(*family.lines().values()).text
        call = f"{record.name}({', '.join(passed)})"
        self.lines.append(line.format(y=name, d=call))
        if "|" in line:  # the other rows get a line too, so that all can be simulated
            self.lines.append(f"{name} | !({line.partition('|')[2].partition('~')[0]}) ~ {call}")
        return name

    def regression(self, name):
        """The plain forms, which the rewrites look for."""
        call, link, values = self.pick(
            (lambda m: f"dnorm({m}, {self.scale()})", "{}", self.numbers.normal(size=ROWS)),
            (lambda m: f"dbern({m})", "logit({})", self.numbers.integers(0, 2, ROWS)),
            (lambda m: f"dbinom(k + 2, {m})", "logit({})", self.numbers.integers(0, 4, ROWS)),
            (lambda m: f"dpois({m})", "log({})", self.numbers.poisson(2, ROWS)),
        )
        self.data[name] = values
        self.lines.append(f"{name} ~ {call(self.stated('mu', link + ' <- {text}', text=self.linear()))}")
        return name

    def category(self, name):
        self.data[name] = self.numbers.permutation(np.arange(ROWS) % 3 + 1)
        if self.rng.random() < 0.5:
            self.lines.append(f"{name} ~ dordlogit({self.linear()}, {self.stated('cut', '{} ~ dnorm(0, 1.5)')})")
        else:
            self.data[name] = self.pick(self.data[name], np.array(["", "one", "two", "three"])[self.data[name]])
            self.lines.append(f"{name} ~ dcategorical(softmax(0, {self.linear(2)}, {self.linear(1)}))")
        return name

    def pair(self, name):
        self.data |= {f"{name}{side}": self.numbers.normal(size=ROWS) for side in "ab"}
        means = f"c({self.linear(2)}, {self.linear(1)})"
        rho, left = self.stated("R", "{} ~ dlkjcorr(2)"), f"c({name}a, {name}b)"
        self.lines.append(f"{left} ~ multi_normal({means}, {rho}, {self.scale()})")
        return left
