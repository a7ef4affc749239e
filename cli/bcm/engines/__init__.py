"""Running Stan programs. Each engine is imported only when it is asked for."""

from bcm.choices import ENGINES
from bcm.engines.interface import EngineSession, Program
from bcm.errors import InputError, did_you_mean


def open_session(engine: str, program: Program) -> EngineSession:
    """Build or compile `program`. The caller closes the session."""
    if _is_embedded(engine):
        from bcm.engines.embedded import EmbeddedSession

        return EmbeddedSession(program)
    from bcm.engines.cmdstan import CmdStanSession

    return CmdStanSession(program)


def engine_version(engine: str) -> str:
    """The `version` that a session of this engine would have."""
    if _is_embedded(engine):
        from bcm.engines.embedded import EmbeddedSession

        return EmbeddedSession.version
    from bcm.engines.toolchain import require_cmdstan

    return require_cmdstan().label


def _is_embedded(engine: str) -> bool:
    if engine not in ENGINES:
        raise InputError(f"there is no engine '{engine}'", did_you_mean(engine, ENGINES, "engines"))
    return engine == "embedded"
