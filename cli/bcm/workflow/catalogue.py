"""The example specs that come with bcm."""

from pathlib import Path

from bcm.resources import shipped


def catalogue() -> dict[str, Path]:
    paths = (shipped("templates") / "models").glob("*.bcm")
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}
