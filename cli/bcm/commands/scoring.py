"""The options by which `compare`, and `link` and `sim` of several models, score and weigh them."""

import click

from bcm.choices import CRITERIA
from bcm.commands.options import Command, bundled, given
from bcm.commands.workers import executor_options


def scoring_options(function: Command) -> Command:
    """Passes `scoring`, those that were given, and `executor`."""
    declare = bundled(
        "scoring",
        "Scores and weights",
        given,
        ("--criterion", {"type": click.Choice([*CRITERIA, "kfold"]), "help": "Default: psis."}),
        ("--folds", {"type": int, "metavar": "K", "help": "Of kfold. Default: 10."}),
        ("--by", {"metavar": "COLUMN", "help": "With kfold, rows that share its value are held out together."}),
        ("--refit", {"is_flag": True, "help": "With psis, refit without each row whose Pareto k is too high."}),
        (
            "--weights",
            {"type": click.Choice(["akaike", "stacking"]), "help": "Default: akaike to compare, stacking to predict."},
        ),
        ("--outcome", {"metavar": "NAME", "help": "The one to score, where there are several."}),
        ("--conditional", {"is_flag": True, "help": "Score each row given its own unknowns, as rethinking does."}),
    )
    return declare(executor_options(function))
