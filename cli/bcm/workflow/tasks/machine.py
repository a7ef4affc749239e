"""`doctor` and `setup`."""

from bcm.engines.doctor import Finding, examine
from bcm.tables.registry import datasets, is_at_hand


def doctor() -> list[Finding]:
    count, total = sum(map(is_at_hand, datasets())), len(datasets())
    rest = "; the others are downloaded when first used, or found through BCM_DATA_PATH" * (count < total)
    return [*examine(), Finding("Example data", True, False, f"{count} of {total} sets are here{rest}")]


def setup() -> str:
    from bcm.engines.install import install_cmdstan

    installation = install_cmdstan()
    return f"{installation.label} is at {installation.path} (from {installation.origin})"
