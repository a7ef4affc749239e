"""R and its packages, from conda-forge, in a folder inside the project's environment."""

import sys
import tempfile
from pathlib import Path

from bcm.engines.install import fetch_packages

PACKAGES = ["r-lme4 2.0.*", "r-glmmtmb 1.1.*", "r-ordinal", "r-brms 2.23.*", "r-marginaleffects", "r-collapse"]


def rscript() -> Path:
    """The path of `Rscript`, which the first call installs."""
    prefix = Path(sys.prefix) / "r"
    ready = prefix / "ready"
    if not ready.exists():
        with tempfile.TemporaryDirectory() as downloads:
            fetch_packages(PACKAGES, prefix, Path(downloads))
        ready.touch()
    return prefix / "bin/Rscript"
