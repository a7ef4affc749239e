"""Where bcm's own files are: shipped folders, and the user's cache."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2

_PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """`templates`, `stan` or `data`: inside the package in a wheel, at the root in a checkout."""
    packaged = _PACKAGE / folder
    return packaged if packaged.is_dir() else _PACKAGE.parent.parent / folder


def template(name: str) -> "jinja2.Template":
    return _templates().get_template(name)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("templates")),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def cache_folder() -> Path:
    """Holds downloads, CmdStan and compiled programs. Nothing in it is needed to open a fit."""
    if chosen := os.environ.get("BCM_CACHE"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("bcm")
