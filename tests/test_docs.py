"""Every command and Python example in the manual runs, page by page, in an empty folder."""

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
BLOCK = re.compile(r"(?P<before>[^\n]*)\n+```(?P<language>\w*)\n(?P<body>.*?)```", re.DOTALL)


def require_example_data(text, example_data):
    text += "".join(path.read_text() for name, path in catalogue().items() if name in text)
    for name in datasets():
        if re.search(rf"(data\(|--data |describe ){name}\b", text):
            example_data(name)


def run_line(line, run):
    words = shlex.split(line, comments=True)
    if not words or words[0] == "make":  # the tests themselves run under make
        return
    if words[0] != "bcm" or {">", "|", "<"} & set(words):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        assert os.system(f"export PATH={shlex.quote(path)}; {line}") == 0, line
    else:
        run(shlex.join(words[1:]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, run, example_data):
    blocks = [block for block in BLOCK.finditer(page.read_text()) if block["language"] != "text"]
    require_example_data("\n".join(block["body"] for block in blocks), example_data)
    namespace = {}
    for before, language, body in (block.groups() for block in blocks):
        named = {"r": re.match(r"#.*\((\S+\.bcm)\)\n", body), "csv": re.search(r"([\w.-]+\.csv)`?:$", before)}
        named["stan"] = re.match(r"//.*\((\S+\.stan)\)\n", body)
        if name := named.get(language):
            Path(name[1]).write_text(body)
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                run_line(line, run)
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
