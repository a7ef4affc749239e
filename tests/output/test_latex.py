import shutil
import subprocess

import numpy as np
import pytest

from bcm.analysis.result import Result
from bcm.output.tables import as_latex

AWKWARD = ["[1] a_b & 5% #2", r"*$x^2$ \input{missing} ~", '<a|b> "c" !` --- Müller', "two\n\nlines }"]
RESULT = Result(
    "50% of {all}",
    {"a_b": np.array(AWKWARD), "value": np.array([-0.5, 1.5e-9, np.nan, -np.inf])},
    "89% intervals.",
    doubts=("x_1 & x_2 diverged",),
)


def test_text_is_escaped_and_numbers_are_set_as_numbers():
    lines = [line.strip() for line in as_latex(RESULT).splitlines()]
    doubts = r"x\_1 \& x\_2 diverged. Not to be trusted: 'value' could not be computed in row 3 of the table"
    caption = rf"50\% of \{{all\}}. 89\% intervals. Not to be trusted: {doubts}, and the table has 1 more such figure."
    assert rf"\caption{{{caption}}}" in lines
    assert lines[lines.index(r"\toprule") - 1 : lines.index(r"\midrule") + 3] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & value \\",
        r"\midrule",
        r"{}[1] a\_b \& 5\% \#2 & $-0.5$ \\",
        r"{}*\$x\textasciicircum{}2\$ \textbackslash{}input\{missing\} \textasciitilde{} & $1.5 \times 10^{-9}$ \\",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_it(tmp_path):
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + f"\n{as_latex(RESULT)}" + r"\end{document}"
    (tmp_path / "paper.tex").write_text(page, encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_command_prints_it_and_writes_it(run, tmp_path):
    shown = run("precis ch04-globe --format latex -o table.tex").stdout
    assert r"\bottomrule" in shown and (tmp_path / "table.tex").read_text() == shown
