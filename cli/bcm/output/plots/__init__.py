"""Pictures. `kinds.plot` draws any of them; `style` and `layout` are what they share."""

KINDS = (
    "precis",
    "trace",
    "pairs",
    "link",
    "sim",
    "contrast",
    "averages",
    "check",
    "compare",
    "pareto",
    "bf",
    "map",
    "basis",
    "series",
    "survival",
    "hazard",
    "forest",
    "rootogram",
    "calibration",
    "pit",
)
