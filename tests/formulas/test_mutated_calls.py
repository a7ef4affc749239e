"""A call with a token or two changed is either a model or a refusal, and never a crash."""

import random
import re

import pytest

from bcm.errors import InputError
from formula_support import RECORDED, answers, called

CALLS = [f"brm({line})" for line in (RECORDED / "calls.txt").read_text().splitlines()]
CALLS += [case["call"] for case in answers("classical.jsonl")]
_TOKEN = re.compile(r'"[^"]*"|[\w.]+|\|\||\S')
WORDS = sorted({token for call in CALLS for token in _TOKEN.findall(call) if token[0].isalnum()} | {"M", "NULL", '""'})


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_a_changed_call_is_a_model_or_a_refusal(seed):
    rng, outcomes = random.Random(seed), set()
    for call in CALLS:
        tokens = _TOKEN.findall(call)
        for at in rng.sample(
            [at for at, token in enumerate(tokens) if at and token[0].isalnum()], rng.choice([1, 1, 2])
        ):
            tokens[at] = rng.choice([rng.choice(WORDS), rng.choice("xaoMbk01"), "gappy"])
        try:
            outcomes.add(bool(called(" ".join(tokens)).problem().model.parameters))
        except InputError:
            outcomes.add(False)
    assert outcomes == {True, False}
