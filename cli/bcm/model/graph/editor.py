"""Making one model from another."""

from collections.abc import Container

from bcm.model.graph.nodes import Origin


def key_for(origin: Origin, taken: Container[str] = ()) -> str:
    """No name in a spec can hold a backtick. The keys of sources are in `signature`, and so in the saved format."""
    key = f"{origin.of or origin.shown}`{origin.kind}"
    while key in taken:
        key += "'"
    return key
