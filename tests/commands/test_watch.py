import signal
import subprocess
import sys

import pandas as pd

SPEC = 'data("{}")\ny ~ dnorm(m, 1)\nm ~ dnorm(0, 100)\nmethod(laplace)\n'


def test_each_save_is_fitted_and_a_mistake_does_not_stop_it(tmp_path):
    def save(name, text):
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").replace(tmp_path / name)  # as editors do

    def next_round():
        lines = []
        while not (line := process.stderr.readline()).startswith("watching"):
            assert line, lines
            lines.append(line)
        return "".join(lines)

    def estimate():
        return round(pd.read_csv(tmp_path / "results/m/precis.csv")["mean"][0])

    save("m.bcm", SPEC.format("a.csv") + "oops(")
    save("a.csv", "y\n1\n3\n")
    command = ["sh", "-c", "trap '' INT; exec \"$0\" -m bcm watch m.bcm", sys.executable]  # as a background job
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert "m.bcm:5" in next_round()
            save("m.bcm", SPEC.format("a.csv"))
            next_round()
            first = (tmp_path / "results/m/report.html").read_text()
            assert estimate() == 2
            save("m.bcm", SPEC.format("b.csv"))
            assert "cannot read b.csv" in next_round()
            save("b.csv", "y\n6\n8\n")
            next_round()
            assert estimate() == 7
            assert (tmp_path / "results/m/report.html").read_text() != first
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 130
        finally:
            process.kill()
