"""What the saved fit of a Stan program holds, in place of a spec's table and elements."""

from typing import Any

from bcm.inference.programs.fitted import ProgramFit, Scored


def program_entries(fit: ProgramFit) -> dict[str, Any]:
    return {"variables": dict(fit.draws), "scored": fit.scored and fit.scored._asdict(), "log_ratio": fit.log_ratio}


def restored_program(manifest: dict[str, Any], common: dict[str, Any]) -> ProgramFit:
    """`common` holds the fields that every fit has."""
    scored = manifest["scored"] and Scored(**manifest["scored"])
    own = {"name": manifest["spec"]["name"], "scored": scored, "log_ratio": manifest["log_ratio"]}
    return ProgramFit(draws=manifest["variables"], **own, **common)
