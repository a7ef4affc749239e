"""The example specs and diagrams that come with bcm."""

from pathlib import Path

from bcm.resources import shipped


def catalogue() -> dict[str, Path]:
    return _by_stem("models", "*.bcm")


def example_diagrams() -> dict[str, Path]:
    return _by_stem("diagrams", "*.dag")


def _by_stem(folder: str, pattern: str) -> dict[str, Path]:
    paths = (shipped("templates") / folder).glob(pattern)
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}
