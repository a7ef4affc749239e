"""Telling formulas and pasted calls from specs. Every fit asks, so this imports nothing else of the folder."""

import re

from bcm.model.distributions import DISTRIBUTIONS

FITTERS = ("brm", "lm", "glm", "glm.nb", "lmer", "glmer", "glmer.nb", "glmmTMB", "clm", "clmm")
_CALL = re.compile(rf"^[^#\n]*?(?<![\w.])({'|'.join(map(re.escape, FITTERS))})[ \t]*\(", re.MULTILINE)


def may_hold_call(text: str) -> bool:
    return bool(_CALL.search(text))


def is_formula(text: str) -> bool:
    """A spec has a distribution after a tilde, and a formula has terms. A path may begin with one."""
    if "~" not in text.lstrip()[1:] or "<-" in text or text.endswith(".bcm") or may_hold_call(text):
        return False
    if re.fullmatch(r"[^~]*~\s*[\w.]+\([^+~]*\)\s*\n", text):  # a whole line with one call: a misspelt distribution
        return False
    return not any(name in DISTRIBUTIONS for name in re.findall(r"~\s*([\w.]+)\s*\(", text))
