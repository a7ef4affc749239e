import ntpath
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bcm.files import relative_path, replacing, write_text
from support import write_line


@pytest.mark.parametrize(
    ("path", "start", "expected"),
    [
        (r"C:\study\d.csv", r"c:\study\results\m", "../../d.csv"),
        (r"D:\data\d.csv", r"C:\study", "D:/data/d.csv"),
        (r"\\server\share\d.csv", r"C:\study", "//server/share/d.csv"),
        (r"\\server\share\d.csv", r"Z:\study", "../d.csv"),
        (r"Z:\d.csv", r"\\server\share\study", "../d.csv"),
    ],
)
def test_a_windows_path_is_relative_where_it_can_be(monkeypatch, path, start, expected):
    def realpath(name):
        """Z: is a mapped network drive."""
        return name.replace("Z:", r"\\server\share")

    windows = SimpleNamespace(realpath=realpath, relpath=ntpath.relpath, sep=ntpath.sep)
    monkeypatch.setattr("bcm.files.os", SimpleNamespace(path=windows))
    assert relative_path(path, start) == expected


def test_a_new_spec_in_a_linked_folder_finds_its_data(run):
    write_line()
    Path("far/away").mkdir(parents=True)
    Path("specs").symlink_to("far/away")
    run("new specs/first --data line.csv")
    assert 'data("../../line.csv")' in Path("specs/first.bcm").read_text()
    run("check specs/first.bcm")


def test_the_next_write_removes_a_killed_writers_scratch_and_no_other(tmp_path):
    script = """
import os, pathlib, bcm.files
with bcm.files.replacing(pathlib.Path("a")) as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["half"]
    remote, silent = (tmp_path / f".{digit * 12}-1-999999999.bcm-partial" for digit in "ab")
    for path in (remote, silent, tmp_path / ".0123456789ab.bcm-partial", tmp_path / ".mine.bcm-partial"):
        path.touch()
    os.utime(silent, (0, 0))
    with replacing(tmp_path / "b") as scratch:
        scratch.write_text("under way")
        write_text(tmp_path / "c", "")
    assert {path.name for path in tmp_path.iterdir()} == {"b", "c", remote.name, ".mine.bcm-partial"}
