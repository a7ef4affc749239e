"""Where bcm's own files are: shipped folders, and the user's cache."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """`templates`, `stan` or `data`: inside the package in a wheel, at the root in a checkout."""
    packaged = _PACKAGE / folder
    return packaged if packaged.is_dir() else _PACKAGE.parent.parent / folder


def cache_folder() -> Path:
    """Holds downloads, CmdStan and compiled programs. Nothing in it is needed to open a fit."""
    if chosen := os.environ.get("BCM_CACHE"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("bcm")
