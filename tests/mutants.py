"""Specs with random damage, and what must hold of any text at all.

Run with `python` and atheris installed, this fuzzes: `python tests/mutants.py -max_total_time=600 -timeout=10`.
"""

import random
import re
import sys
import tempfile
import warnings
from pathlib import Path

if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["bcm"]):
        import bcm.codegen.program
        import bcm.model.problem  # noqa: F401

import numpy as np

from bcm.codegen.program import stan_program
from bcm.errors import InputError
from bcm.language.parser import parse
from bcm.language.source import Source
from bcm.model.checker.expressions import SPECIAL_FORMS
from bcm.model.directives import read_directives
from bcm.model.distributions import DISTRIBUTIONS
from bcm.model.evaluation.coordinates import Coordinates
from bcm.model.functions import FUNCTIONS
from bcm.model.problem import prepare
from bcm.rewrites import rewrite
from bcm.tables.reading import table_from
from families import SHAPED, SHAPED_DATA

TABLE = table_from(SHAPED_DATA | {"h": ["a", "b", "c"] * 4, "gappy": [1.0, np.nan, 3] * 4})
_OTHER_FEATURES = [
    'filter(h != "c", !is.na(gappy)); z <- standardize(x); u ~ dnorm(a[h] + b * z, s); a[h] ~ dnorm(0, s); '
    "c(b, s) ~ dexp(1)",
    "m <- ulam(alist(; Y ~ dpois(r) & T[1, 9],; log(r) <- b[1] + b[2] * x[i],; b ~ dnorm(0, 1); ), "
    "data = list(Y = d$g))",
    "kind ~ dzibinom(p, 5, q); logit(q) <- cbind(x, u) %*% b; b ~ dnorm(0, 1); p ~ dbeta(2, 2); gq> t <- sum(b) > 0",
    "u ~ dnorm(sum(e[1:g]), 1) & censored(right = x > 0); vector[4]:e <<- append_row(0, d); "
    "simplex[3]:d ~ ddirichlet(2)",
    'f <- factor(h, levels = c("c", "b", "a")); f ~ dordlogit(a[g, kind], k); matrix[g, kind]:a ~ dnorm(0, 1); '
    "k ~ dnorm(0, 2)",
    "u ~ dnorm(t, s1); vector[N]:t ~ dnorm(b * gappy, 1); gappy ~ dnorm(b, 2); "
    'b ~ dstudent(3, 0, mean(x[h == "a"]) + 2)',
    "u ~ dnorm(e[g, 1], 1); matrix[g, 2]:e <- compose_noncentered(rep_vector(s, 2), L, z); "
    "matrix[2, g]:z ~ dnorm(0, 1); s ~ dexp(1); L ~ lkj_corr_cholesky(2)",
]
SOUND_SPECS = [spec.replace("; ", "\n") for specs in (*SHAPED.values(), _OTHER_FEATURES) for spec in specs]
_TOKEN = re.compile(r"[\w.]+|<<?-|%\S+%|[=!<>]=|\"\w*\"|\n|\S")
_NAMES = [*DISTRIBUTIONS, *SPECIAL_FORMS, *(name for name in FUNCTIONS if not name.endswith(("df", "mf")))]
_ATOMS = [*TABLE.names, "0", "1", "2", "-1", "0.5", "1e308", "NA", "Inf", "TRUE", '"a"', '""', "i", "c(1, 2)", "1:3"]
WORDS = sorted({*_NAMES, *_ATOMS, *(token for spec in SOUND_SPECS for token in _TOKEN.findall(spec))})


def mutant(seed):
    """Most changes keep the syntax, so that they reach the checker and what follows it."""
    rng = random.Random(seed)
    tokens = _TOKEN.findall(rng.choice(SOUND_SPECS))
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        at = rng.choice([at for at, token in enumerate(tokens) if re.match(r"\w", token) or rng.random() < 0.1])
        own, other = tokens[at], rng.choice([*_ATOMS, *filter(str.isidentifier, tokens)])
        name = rng.choice([name for name in _NAMES if name[0].isalpha()])
        operator = rng.choice(["+", "*", "/", "^", "%*%", ":", "==", "%in%", "&", ","])
        changes = [other, other, f"{name}({own})", f"{name}({own}, {other})", f"{own}[{other}]", f"{own}[, {other}]"]
        changes += [f"{own} {operator} {other}", f"c({own}, {other})", rng.choice(WORDS), ""]
        tokens[at] = name if tokens[at + 1 : at + 2] == ["("] else rng.choice(changes)
    return " ".join(tokens)


def accepted(text):
    """The bound model, or None if the text is refused with a message. Anything else is a fault."""
    with warnings.catch_warnings(action="error"):
        try:
            spec = parse(Source("model.bcm", text))
            read_directives(spec)
            problem = prepare(spec, TABLE, {})
            problem.notes()
            bound = rewrite(problem.bound, "sample", literal=True).bound
            stan_program(bound)
        except InputError as error:
            str(error)
            return None
        coordinates = Coordinates(bound)
        if coordinates.size < 10_000:
            coordinates.log_density(np.zeros((coordinates.size, 2)))
    return bound


def _fuzz():
    with tempfile.TemporaryDirectory() as folder:
        corpus, words = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for at, text in enumerate([*SOUND_SPECS, *map(mutant, range(500))]):
            (corpus / str(at)).write_text(text)
        words.write_text("".join(f'"{word}"\n' for word in WORDS if word.strip() and '"' not in word))
        arguments = [*sys.argv, f"-dict={words}", str(corpus)]
        atheris.Setup(arguments, lambda content: accepted(content.decode(errors="replace")))
        atheris.Fuzz()


if __name__ == "__main__":
    _fuzz()
