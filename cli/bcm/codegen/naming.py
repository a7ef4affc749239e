"""Stan identifiers and comments made from the user's text, which can never become code."""

import re
import unicodedata
from collections.abc import Hashable, Iterable

from bcm.codegen.tree import Identifier

_RESERVED = frozenset(
    """
    for in while repeat until if then else true false target int real complex vector simplex unit_vector
    ordered positive_ordered row_vector matrix complex_vector complex_row_vector complex_matrix tuple array
    cholesky_factor_corr cholesky_factor_cov corr_matrix cov_matrix sum_to_zero_vector sum_to_zero_matrix
    row_stochastic_matrix column_stochastic_matrix functions model data parameters quantities transformed
    generated return break continue void reject print fatal_error profile lower upper offset multiplier
    jacobian var fvar struct typedef export auto extern static get_lp increment_log_prob
    e pi sqrt2 log2 log10 not_a_number positive_infinity negative_infinity machine_precision
    """.split()  # noqa: SIM905
)
_RESERVED_ENDING = re.compile(r"_(lpdf|lpmf|lupdf|lupmf|lcdf|lccdf|cdf|rng|lp|log|jacobian|model)$")
_LONGEST = 60  # chosen, as is the length of a comment, to keep lines readable


class Namer:
    """Gives each key one identifier, as near to the wanted one as Stan allows."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(_RESERVED).union(taken)
        self._names: dict[Hashable, Identifier] = {}

    def __call__(self, key: Hashable, wanted: str) -> Identifier:
        if key not in self._names:
            stem = _identifier(wanted)
            if stem in _RESERVED or _RESERVED_ENDING.search(stem):
                stem += "_"
            name, count = stem, 1
            while name in self._taken:
                count += 1
                name = f"{stem.rstrip('_')}_{count}"
            self._taken.add(name)
            self._names[key] = Identifier(name)
        return self._names[key]


def safe_comment(text: str) -> str:
    return re.sub(r"[^ -~]|[\\#]|/\*|\*/", "?", _latin(text))[:200]


def _identifier(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", _latin(text))[:_LONGEST].strip("_")
    return name if name[:1].isalpha() else f"x_{name}".rstrip("_")


def _latin(text: str) -> str:
    """Without accents, and with Greek letters spelt out."""
    letters = []
    for character in unicodedata.normalize("NFKD", text):
        if (name := unicodedata.name(character, "")).startswith("GREEK"):
            spelt = name.split()[-1].replace("LAMDA", "LAMBDA")
            letters.append(spelt.title() if character.isupper() else spelt.lower())
        elif not unicodedata.combining(character):
            letters.append(character)
    return "".join(letters)
