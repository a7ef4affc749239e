"""The full message for each of a corpus of bad specs.

A case in bad_specs.txt is a title, the spec, and the message. After changing a message on purpose, run this file
with `python` to write them all afresh, and read the difference.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import bcm
from bcm.errors import InputError

CORPUS = Path(__file__).with_name("bad_specs.txt")
DATA = {
    "y": [-0.5, 1.2, 0.3, 2.0],
    "x": [-1.0, 0.5, 1.0, 2.0],
    "k": [1, 2, 3, 2],
    "g": ["control", "treated", "control", "treated"],
    "weight": [40, 2.7, 55, 61],
    "height": [151, np.nan, 170, np.nan],
    "age": ["31", "40", "unknown", "27"],
}


def cases():
    for block in re.split("^### ", CORPUS.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
        title, _, rest = block.partition("\n")
        spec, _, message = rest.partition("\nerror: ")
        yield title, spec.strip(), message.strip()


def message_for(spec):
    with pytest.raises(InputError) as refusal:
        bcm.check(spec + "\n", None if spec.startswith("data(") else DATA)
    return str(refusal.value)


@pytest.mark.parametrize(("spec", "message"), [pytest.param(*case, id=title) for title, *case in cases()])
def test_the_message_is_as_pinned(spec, message):
    assert message_for(spec) == message


def test_each_message_points_at_its_place():
    unplaced = [title for title, _, message in cases() if not re.search(r"--> model:\d+:\d+\n.*\n.*\n.*\^", message)]
    assert unplaced == ["no model", "nothing but a comment"]


if __name__ == "__main__":
    blocks = [f"### {title}\n{spec}\n\nerror: {message_for(spec)}\n" for title, spec, _ in cases()]
    CORPUS.write_text("\n".join(blocks), encoding="utf-8")
