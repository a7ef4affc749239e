"""The engine that compiles: CmdStan, whose fits cmdstanpy reads.

bcm starts the runs itself, since cmdstanpy's launcher leaves chains running when Python is killed. Every run
has a folder of its own and relative paths, since CmdStan splits file names at commas and TMPDIR may hold one.
"""

import re
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cmdstanpy
import numpy as np

from bcm.engines.compiler import compiled
from bcm.engines.cores import usable_cores
from bcm.engines.interface import Chains, Program, SamplerPlan
from bcm.engines.stan_json import stan_json
from bcm.engines.stan_messages import run_failure
from bcm.engines.stan_output import POINTS_AT_ONCE, by_parameter, gather_chains, mark_rejections, shapes_of
from bcm.engines.subprocesses import ProcessGroup, run
from bcm.engines.tally import Tally
from bcm.engines.toolchain import require_cmdstan
from bcm.errors import BcmError
from bcm.numerics.arrays import Array
from bcm.numerics.linear_algebra import symmetrised
from bcm.progress import Progress

DIGITS = 18  # the most that CmdStan writes; 17 give back any double
REJECTION = "Error during log_prob calculation"


class CmdStanSession:
    def __init__(self, program: Program) -> None:
        installation = require_cmdstan()
        self.version = installation.label
        self._shapes, self._gives_all = program.shapes, program.gives_all
        # A value on its bound becomes infinite, which callers check.
        self._constrain = np.errstate(all="ignore")(program.constrain)
        self._unconstrain = np.errstate(all="ignore")(program.unconstrain)
        self._executable = compiled(program.code, installation)
        with _disk_errors():
            self._folder = tempfile.TemporaryDirectory(prefix="bcm-", ignore_cleanup_errors=True)
            Path(self._folder.name, "data.json").write_bytes(stan_json(program.data))

    def gradients(self, points: Array) -> tuple[Array, Array]:
        table = np.full((len(points), 1 + points.shape[1]), np.nan)
        done = 0
        while done < len(points):
            rows = self._log_prob(points[done:])
            table[done : done + len(rows)] = rows
            done += len(rows) + 1  # CmdStan stops at the first point that it rejects
        return mark_rejections(table[:, 0], table[:, 1:])

    def optimize(self, start: Array) -> Array:
        with self._scratch() as folder:
            (folder / "start.json").write_bytes(self._point_json(start))
            # The status does not matter: a line search that fails has still written where it stopped.
            run(self._command("optimize", "algorithm=lbfgs", "jacobian=1", "init=start.json"), folder)
            columns, table = _output(folder / "output.csv")
        if not len(table):
            return start
        found = by_parameter(self._shapes, columns, table[-1])
        point = self._unconstrain(found)
        return point if np.isfinite(point).all() else start

    def sample(self, plan: SamplerPlan, progress: Progress) -> Chains:
        metric = None if plan.inverse_metric is None else symmetrised(plan.inverse_metric)
        tally = Tally(plan, progress)
        reporting = threading.Lock()

        def run_chain(chain: int) -> None:
            def report(line: str) -> None:
                with reporting:
                    tally.read(line, chain)

            (folder / f"start{chain}.json").write_bytes(self._point_json(plan.starts[chain - 1]))
            arguments = (*_sampler(plan, metric), f"id={chain}", f"init=start{chain}.json")
            output = (f"file=chain{chain}.csv", f"refresh={tally.refresh}")
            outcome = group.run(self._command(*arguments, output=output, seed=plan.seed), folder, on_line=report)
            if outcome.status:
                raise BcmError(f"sampling failed in CmdStan: {run_failure(outcome)}")

        # The group ends first, so that the threads are not waited for while their chains run.
        with self._scratch() as folder, ThreadPoolExecutor(usable_cores()) as threads, ProcessGroup() as group:
            if metric is not None:
                (folder / "metric.json").write_bytes(stan_json({"inv_metric": metric}))
            list(threads.map(run_chain, chains := range(1, len(plan.starts) + 1)))
            outputs = [_output(folder / f"chain{chain}.csv") for chain in chains]
        for _, table in outputs:
            self._require_rows(table, plan.draws)
        columns, table = outputs[0][0], np.stack([table for _, table in outputs])
        shapes = shapes_of(columns) if self._gives_all else self._shapes
        return gather_chains(shapes, columns, table, lambda name: table[..., columns.index(name)])

    def values_at(self, points: Array, seed: int) -> dict[str, Array]:
        """Each point starts a chain that does not move."""
        rows = []
        for batch, some in enumerate(np.array_split(points, 1 + len(points) // POINTS_AT_ONCE)):
            ends = [f"_{chain}" * (len(some) > 1) for chain in range(1, len(some) + 1)]
            still = ("algorithm=fixed_param", "num_warmup=0", "num_samples=1", f"num_chains={len(some)}")
            with self._scratch() as folder:
                for end, point in zip(ends, some, strict=True):
                    (folder / f"start{end}.json").write_bytes(self._point_json(point))
                outcome = run(self._command("sample", *still, "init=start.json", seed=seed + batch), folder)
                if outcome.status:
                    raise BcmError(f"CmdStan could not run the program: {run_failure(outcome)}")
                for end in ends:  # cmdstanpy would take 10 ms over each
                    lines = (folder / f"output{end}.csv").read_text().splitlines()
                    header, row = (line.split(",") for line in lines if line.strip() and not line.startswith("#"))
                    rows.append(row)
        columns = [re.sub(r"\.([\d.]+)$", lambda index: f"[{index[1].replace('.', ',')}]", name) for name in header]
        return by_parameter(shapes_of(columns), columns, np.array(rows, dtype=float))

    def close(self) -> None:
        self._folder.cleanup()

    def _log_prob(self, points: Array) -> Array:
        """The density and gradient, as one row, of each point before the first that is rejected."""
        with self._scratch() as folder:
            (folder / "points.json").write_bytes(stan_json({"params_r": points}))
            outcome = run(self._command("log_prob", "jacobian=1", "unconstrained_params=points.json"), folder)
            if outcome.status and REJECTION not in outcome.output:
                raise BcmError(f"CmdStan could not run the program: {run_failure(outcome)}")
            # cmdstanpy reads the output of this method only for one point at a time.
            lines = (folder / "output.csv").read_text().splitlines(keepends=True)
        whole = [line for line in lines if line.endswith("\n") and line.strip() and not line.startswith(("#", "lp__"))]
        rows = np.loadtxt(whole, delimiter=",", ndmin=2) if whole else np.empty(0)
        self._require_rows(rows, 0 if outcome.status else len(points))
        return rows.reshape(-1, 1 + points.shape[1])

    def _require_rows(self, table: Array, count: int) -> None:
        if len(table) < count:
            raise BcmError("CmdStan's output was cut short", f"check the free space in {self._folder.name}")

    def _command(self, *arguments: str, output: tuple[str, ...] = (), seed: int = 1) -> list[str | Path]:
        files = ("data", "file=../data.json", "output", f"sig_figs={DIGITS}", "save_cmdstan_config=1", *output)
        return [self._executable, f"method={arguments[0]}", *arguments[1:], *files, "random", f"seed={seed}"]

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        with _disk_errors(), tempfile.TemporaryDirectory(dir=self._folder.name, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def _point_json(self, point: Array) -> bytes:
        """Leaves out empty parameters: JSON cannot give the shape of a matrix with no rows."""
        return stan_json({name: value for name, value in self._constrain(point).items() if np.size(value)})


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BcmError(
            f"cannot use CmdStan's temporary files: {error}",
            "set TMPDIR to a writable folder with free space",
        ) from error


def _sampler(plan: SamplerPlan, metric: Array | None) -> list[str]:
    adapting = ["engaged=1", f"delta={plan.adapt_delta}"] if plan.warmup else ["engaged=0"]
    method = ["sample", f"num_samples={plan.draws}", f"num_warmup={plan.warmup}", "adapt", *adapting]
    nuts = ["algorithm=hmc", "engine=nuts", f"max_depth={plan.max_treedepth}"]
    if metric is not None:
        nuts += [f"metric={'dense_e' if metric.ndim == 2 else 'diag_e'}", "metric_file=metric.json"]
    return method + nuts


def _output(path: Path) -> tuple[list[str], Array]:
    """The columns and rows of a run of `sample` or `optimize`. One that fails may leave neither."""
    config = path.with_name(f"{path.stem}_config.json")
    try:
        with cmdstanpy.disable_logging():
            fit = cmdstanpy.from_output_files([path, config])
            rows = fit.draws()[:, 0] if isinstance(fit, cmdstanpy.CmdStanMCMC) else fit.optimized_params_np[None]
    except (ValueError, IndexError):
        return [], np.empty(0)
    return list(fit.column_names), rows
