"""The example data sets: what they are, and where to find or fetch them."""

import hashlib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bcm.errors import BcmError, InputError, did_you_mean
from bcm.files import replacing
from bcm.resources import cache_folder, shipped

TIMEOUT_SECONDS = 10  # this and the next are chosen budgets
_MOST_BYTES = 50_000_000


class DataUnavailable(BcmError):
    """An example data set is not on this machine, and cannot be downloaded."""


@dataclass(frozen=True)
class Dataset:
    """It is downloaded from `url`, or comes with `package`, or else is shipped with bcm."""

    name: str
    description: str
    credit: str
    columns: tuple[str, ...]
    file: str
    sha256: str
    url: str | None = None
    package: str | None = None


@cache
def datasets() -> Mapping[str, Dataset]:
    entries = tomllib.loads((shipped("data") / "registry.toml").read_text(encoding="utf-8"))
    return {name: Dataset(name, **{**entry, "columns": tuple(entry["columns"])}) for name, entry in entries.items()}


def is_at_hand(name: str) -> bool:
    """Whether `locate` would succeed without the network."""
    dataset = _dataset(name)
    return any(_is_intact(path, dataset) for path in _places(dataset))


def locate(name: str) -> Path:
    """A verified copy of the data set's file, downloaded if this machine has none."""
    dataset = _dataset(name)
    places = _places(dataset)
    for path in places:
        if _is_intact(path, dataset):
            return path
    damage = "".join(
        f"; the copy at {path} is damaged or altered (its SHA-256 differs)"
        for path in places
        if os.path.lexists(path) and not _is_intact(path, dataset)  # another process may just have fetched it
    )
    if dataset.url is None:
        raise DataUnavailable(
            f"the data set '{name}' is not installed properly{damage}",
            f"reinstall {dataset.package or 'bcm-toolchain'}",
        )
    try:
        content = _download(dataset.url, dataset.sha256)
    except OSError as error:
        raise DataUnavailable(
            f"cannot download the data set '{name}': {getattr(error, 'reason', error)}{damage}",
            f"get {dataset.url} and save it as {places[-1]}, or in a folder that BCM_DATA_PATH names",
        ) from error
    # No lock is needed: parallel downloads each put the same whole file in place.
    with replacing(places[-1]) as scratch:
        scratch.write_bytes(content)
    return places[-1]


def _dataset(name: str) -> Dataset:
    if name not in datasets():
        hint = did_you_mean(name, datasets(), "data sets")
        raise InputError(f"there is no example data set called '{name}'", hint)
    return datasets()[name]


def _places(dataset: Dataset) -> list[Path]:
    """Where the file may be, in order of preference. A download goes to the last."""
    if dataset.url:
        folders = [Path(folder) for folder in os.environ.get("BCM_DATA_PATH", "").split(os.pathsep) if folder]
        folders.append(cache_folder() / "data")
    elif dataset.package:
        spec = find_spec(dataset.package)  # importing it would import pandas
        folders = [Path(spec.origin).parent / "data"] if spec and spec.origin else []
    else:
        folders = [shipped("data")]
    return [folder / dataset.file for folder in folders]


def _is_intact(path: Path, dataset: Dataset) -> bool:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() == dataset.sha256
    except OSError:
        return False


def _download(url: str, sha256: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read(_MOST_BYTES)
    except HTTPException as error:
        raise OSError("the connection broke off") from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise OSError("what arrived is damaged or is another file (its SHA-256 differs)")
    return content
