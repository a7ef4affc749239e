"""Every command and Python example in the manual runs, page by page, and prints what its `output` shows."""

import os
import re
import shlex
import sys
import warnings
from pathlib import Path

import pytest

import bcm
from bcm.tables.registry import datasets
from bcm.workflow.catalogue import catalogue

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = re.compile(r"-?\d+(\.\d+)?")
BLOCK = re.compile(r"(?P<before>[^\n]*)\n+```(?P<language>\w*)\n(?P<body>.*?)```", re.DOTALL)


def require_example_data(text, example_data):
    text += "".join(path.read_text() for name, path in catalogue().items() if name in text)
    for name in datasets():
        if re.search(rf"(data\(|--data |describe ){name}\b", text):
            example_data(name)


def run_line(line, run):
    words = shlex.split(line, comments=True)
    if not words or words[0] == "make":  # the tests themselves run under make
        return ""
    if words[0] != "bcm" or {">", "|", "<"} & set(words):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        assert os.system(f"export PATH={shlex.quote(path)}; {line}") == 0, line
        return ""
    return run(shlex.join(words[1:])).stdout


def is_printed(line, output):
    """With the same words. Draws differ between machines, so a figure may be off by 3%, and 3 in its last digit."""

    def agree(shown, found):
        if not (NUMBER.fullmatch(shown) and NUMBER.fullmatch(found)):
            return shown == found
        last_digit = 10.0 ** -len(shown.partition(".")[2])
        return abs(float(shown) - float(found)) <= 0.03 * abs(float(shown)) + 3 * last_digit

    words = line.split()
    return any(len(each) == len(words) and all(map(agree, words, each)) for each in map(str.split, output.splitlines()))


def test_a_figure_that_is_out_of_date_is_noticed():
    assert is_printed("b  0.50  12", "a 1 2\nb 0.52 13")
    assert not is_printed("b  0.50  12", "a 0.50 12\nb 0.58 12")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, run, example_data):
    blocks = [block for block in BLOCK.finditer(page.read_text()) if block["language"] != "text"]
    require_example_data("\n".join(block["body"] for block in blocks), example_data)
    namespace, printed = {}, ""
    for before, language, body in (block.groups() for block in blocks):
        named = {"r": re.match(r"#.*\((\S+\.bcm)\)\n", body), "csv": re.search(r"([\w.-]+\.csv)`?:$", before)}
        named["stan"] = re.match(r"//.*\((\S+\.stan)\)\n", body)
        if name := named.get(language):
            Path(name[1]).write_text(body)
        elif language == "sh":
            printed = "".join(run_line(line, run) for line in body.replace("\\\n", " ").splitlines())
        elif language == "output":
            assert [line for line in body.splitlines() if line and not is_printed(line, printed)] == [], printed
        elif language == "python":
            with warnings.catch_warnings(action="ignore", category=bcm.BcmWarning):
                exec(body, namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
