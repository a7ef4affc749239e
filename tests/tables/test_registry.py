"""Finding, downloading and verifying the example data."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from bcm.errors import InputError
from bcm.tables import registry
from bcm.tables.reading import read_table
from bcm.tables.registry import Dataset, DataUnavailable, datasets, is_at_hand, locate

CONTENT = b"x\n1\n"


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """A registry of one data set, `toy`, on a local server whose answer a test may change."""
    state = SimpleNamespace(status=200, body=CONTENT, requests=0, cached=tmp_path / "cache/data/toy.csv")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            if state.status is None:
                finished.wait()
                return
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(state.body)

    finished = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        state.url = f"http://127.0.0.1:{server.server_port}/toy.csv"
        toy = Dataset("toy", "", "", ("x",), "toy.csv", hashlib.sha256(CONTENT).hexdigest(), state.url)
        monkeypatch.setattr(registry, "datasets", lambda: {"toy": toy})
        monkeypatch.setenv("BCM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("BCM_DATA_PATH", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        finished.set()
        server.shutdown()


def test_a_download_is_cached(remote):
    assert not is_at_hand("toy")
    assert locate("toy") == locate("toy") == remote.cached
    assert is_at_hand("toy")
    assert remote.requests == 1


def test_the_data_path_comes_first(remote, tmp_path):
    (tmp_path / "toy.csv").write_bytes(CONTENT)
    assert locate("toy") == tmp_path / "toy.csv"
    assert remote.requests == 0


def test_parallel_downloads_all_end_right(remote):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda name: locate(name).read_bytes(), ["toy"] * 8)) == {CONTENT}
    assert list(remote.cached.parent.iterdir()) == [remote.cached]


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [(404, b"", "Not Found"), (200, b"x\n", "SHA-256"), (None, b"", "timed out")],
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(remote, monkeypatch, status, body, reason):
    remote.status, remote.body = status, body
    if status is None:
        monkeypatch.setattr(registry, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(DataUnavailable, match=reason) as raised:
        locate("toy")
    assert f"get {remote.url} and save it as {remote.cached}" in raised.value.hint
    assert not remote.cached.exists()


def test_a_damaged_copy_is_named_or_replaced(remote):
    locate("toy").write_bytes(b"x\n2\n")
    remote.status = 503
    assert not is_at_hand("toy")
    with pytest.raises(DataUnavailable, match="toy.csv is damaged"):
        locate("toy")
    remote.status = 200
    assert locate("toy").read_bytes() == CONTENT


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'Howell1'"):
        locate("howell")


@pytest.mark.parametrize("name", datasets())
def test_every_data_set_has_the_registered_columns(example_data, name):
    table = read_table(example_data(name).read_bytes(), name)
    assert table.names == datasets()[name].columns
    assert {len(table[column]) for column in table.names} == {table.row_count}


@pytest.mark.parametrize(
    ("name", "column", "rows", "present"),
    [
        ("rugged", "rgdppc_2000", 234, 170),
        ("cherry_blossoms", "doy", 1215, 827),
        ("UCBadmit", "admit", 12, 12),
    ],
)
def test_known_sizes(example_data, name, column, rows, present):
    values = read_table(example_data(name).read_bytes(), name)[column]
    assert (len(values), np.isfinite(values).sum()) == (rows, present)


def test_the_shipped_tables():
    oxygen = read_table(locate("oxygen").read_bytes(), "oxygen")
    assert [oxygen["score"][oxygen["group"] == group].sum() for group in ("oxygenated", "plain")] == [
        1533,
        1387,
    ]
    assert read_table(locate("seasons").read_bytes(), "seasons").row_count == 41
