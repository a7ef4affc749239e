"""`python -m benchmarks [TOPIC...]` prints a Markdown table, and fails if a goal is missed."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

import benchmarks


def main(wanted: list[str]) -> int:
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name != "__main__"]
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in names}
    topics = {name: module.checks for name, module in modules.items() if hasattr(module, "checks")}
    if unknown := set(wanted) - topics.keys():
        sys.exit(f"there is no topic {unknown.pop()}; there are {', '.join(topics)}")
    missed = 0
    print("| what | measured | goal | |\n| :--- | ---: | :--- | :--- |")
    for name in wanted or topics:
        with tempfile.TemporaryDirectory() as folder:
            for check in topics[name](Path(folder)):
                limits = (("at most", check.at_most), ("at least", check.at_least))
                goal = ", ".join(f"{words} {limit:g}" for words, limit in limits if limit is not None)
                figure = f"{check.measured:,.0f}" if check.measured >= 100 else f"{check.measured:.3g}"
                print(
                    f"| {check.what} | {figure} | {goal}{'' if check.holds else ' MISSED'} | {check.detail} |",
                    flush=True,
                )
                missed += not check.holds
    return int(missed > 0)


sys.exit(main(sys.argv[1:]))
