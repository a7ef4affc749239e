"""The engine that compiles: CmdStan, through cmdstanpy wherever that has a way."""

import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
from cmdstanpy.stanfit import RunSet

from bcm.engines.base import Chains, Program, SamplerPlan
from bcm.engines.compiler import compiled
from bcm.engines.cores import usable_cores
from bcm.engines.numerics import central_hessian, gather_chains, mark_rejections, symmetrised
from bcm.engines.stan_json import stan_json
from bcm.engines.stan_messages import run_failure
from bcm.engines.subprocesses import Outcome, ProcessGroup, run
from bcm.engines.tally import Tally
from bcm.engines.toolchain import require_cmdstan
from bcm.errors import BcmError
from bcm.numerics.arrays import Array
from bcm.progress import Progress

DIGITS = 18
RELATIVE_STEP = np.cbrt(np.finfo(float).eps)  # of the differences behind CmdStan's Hessian
REJECTION = "Error during log_prob calculation"
_EXE_INFO: dict[object, dict[str, str]] = {}


class _GuardedModel(cmdstanpy.CmdStanModel):
    """cmdstanpy's own launcher leaves chains running when Python is killed or interrupted."""

    def __init__(
        self, executable: Path, group: ProcessGroup, aside: Executor, on_line: Callable[[str, int], None]
    ) -> None:
        super().__init__(exe_file=executable)
        self._group = group
        self._aside = aside
        self._on_line = on_line
        self._reporting = threading.Lock()
        self.failures: list[Outcome] = []

    def exe_info(self) -> dict[str, str]:
        """cmdstanpy would start the program to ask, once or twice for each run."""
        if self.exe_file not in _EXE_INFO:
            _EXE_INFO[self.exe_file] = super().exe_info()
        return _EXE_INFO[self.exe_file]

    def sample(self, *arguments: Any, **options: Any) -> cmdstanpy.CmdStanMCMC:
        """In another thread: if interrupted while it starts the chains, cmdstanpy waits for them to finish."""
        return self._aside.submit(super().sample, *arguments, **options).result()

    def _run_cmdstan(self, runset: RunSet, idx: int, *_: Any, **__: Any) -> None:
        def report(line: str) -> None:
            with self._reporting:
                self._on_line(line, idx + 1)

        executable, *arguments = runset.cmd(idx)
        folder = Path(runset.csv_files[idx]).parent
        command = [executable, *(_relative(argument, folder) for argument in arguments)]
        outcome = self._group.run(command, folder, on_line=report)
        if outcome.status:
            self.failures.append(outcome)
        Path(runset.stdout_files[idx]).write_text(outcome.output)
        runset._set_retcode(idx, outcome.status)


def _relative(argument: str, folder: Path) -> str:
    """CmdStan splits file names at commas, and TMPDIR may hold one."""
    name, is_path, path = argument.partition("=/")
    return f"{name}={os.path.relpath(Path('/', path).resolve(), folder)}" if is_path else argument


class CmdStanSession:
    def __init__(self, program: Program) -> None:
        installation = require_cmdstan()
        self.version = installation.label
        self._program = program
        self._executable = compiled(program.code, installation)
        with _disk_errors():
            self._folder = tempfile.TemporaryDirectory(prefix="bcm-", ignore_cleanup_errors=True)
            self._data = Path(self._folder.name, "data.json").absolute()
            self._data.write_bytes(stan_json(program.data))

    def gradients(self, points: Array) -> tuple[Array, Array]:
        table = np.full((len(points), 1 + points.shape[1]), np.nan)
        done = 0
        while done < len(points):
            rows = self._log_prob(points[done:])
            table[done : done + len(rows)] = rows
            done += len(rows) + 1  # CmdStan stops at the first point that it rejects
        return mark_rejections(table[:, 0], table[:, 1:])

    def optimize(self, start: Array) -> Array:
        with self._cmdstanpy() as (model, options):
            try:
                fit = model.optimize(
                    inits=self._inits(start),
                    algorithm="lbfgs",
                    jacobian=True,
                    require_converged=False,
                    seed=1,
                    **options,
                )
                found = {name: self._shaped(fit, name) for name in self._program.shapes}
            except (RuntimeError, ValueError):
                return start
        point = self._unconstrain(found)
        return point if np.isfinite(point).all() else start

    def hessian(self, point: Array, steps: Array) -> Array:
        if np.all(RELATIVE_STEP * np.maximum(1, np.abs(point)) <= steps):
            hessian = self._laplace_hessian(point, steps)
            if hessian is not None:
                return hessian
        return central_hessian(self.gradients, point, steps)

    def sample(self, plan: SamplerPlan, progress: Progress) -> Chains:
        metric = None if plan.inverse_metric is None else symmetrised(plan.inverse_metric)
        tally = Tally(plan, progress)
        with self._cmdstanpy(tally.read) as (model, options):
            try:
                fit = model.sample(
                    chains=len(plan.starts),
                    parallel_chains=min(len(plan.starts), usable_cores()),
                    force_one_process_per_chain=True,
                    inits=[self._inits(start) for start in plan.starts],
                    seed=plan.seed,
                    iter_warmup=plan.warmup,
                    iter_sampling=plan.draws,
                    adapt_engaged=plan.warmup > 0,
                    adapt_delta=plan.adapt_delta if plan.warmup else None,
                    max_treedepth=plan.max_treedepth,
                    metric="dense_e" if metric is not None and metric.ndim == 2 else "diag_e",
                    inv_metric=metric,
                    refresh=tally.refresh,
                    show_progress=False,
                    **options,
                )
                table = fit.draws().swapaxes(0, 1)
            except (RuntimeError, ValueError) as error:
                reason = run_failure(model.failures[0]) if model.failures else error
                raise BcmError(f"sampling failed in CmdStan: {reason}") from error
        columns = fit.column_names
        return gather_chains(self._program.shapes, columns, table, lambda name: table[..., columns.index(name)])

    def close(self) -> None:
        self._folder.cleanup()

    def _log_prob(self, points: Array) -> Array:
        """The density and gradient, as one row, of each point before the first that is rejected."""
        with self._scratch() as folder:
            (folder / "points.json").write_bytes(stan_json({"params_r": points}))
            outcome = self._run(folder, "log_prob", "jacobian=1", "unconstrained_params=points.json")
            if outcome.status and REJECTION not in outcome.output:
                raise BcmError(f"CmdStan could not run the program: {run_failure(outcome)}")
            lines = (folder / "output.csv").read_text().splitlines()
        rows = [line for line in lines if line and not line.startswith(("#", "lp__"))]
        if not outcome.status and len(rows) < len(points):
            raise BcmError("CmdStan's output was cut short", f"check the free space in {self._data.parent}")
        return np.loadtxt(rows, delimiter=",", ndmin=2) if rows else np.empty((0, 1 + points.shape[1]))

    def _laplace_hessian(self, point: Array, steps: Array) -> Array | None:
        """cmdstanpy runs `laplace` only from the output of `optimize`."""
        # CmdStan takes the point on the constrained scale, which cannot hold one very near a bound.
        if not np.all(np.abs(self._unconstrain(self._constrain(point)) - point) <= steps / 1000):
            return None
        with self._scratch() as folder:
            (folder / "point.json").write_bytes(stan_json(self._inits(point)))
            method = ("laplace", "mode=point.json", "jacobian=1", "draws=1", "calculate_lp=0")
            self._run(folder, *method, output=("diagnostic_file=hessian.json",))
            # The status does not matter: away from a mode the draw fails, after the Hessian is written.
            with suppress(FileNotFoundError, ValueError, KeyError):
                hessian = np.array(json.loads((folder / "hessian.json").read_bytes())["Hessian"], dtype=float)
                return hessian.reshape(len(point), len(point))
        return None

    def _run(self, folder: Path, *method: str, output: tuple[str, ...] = ()) -> Outcome:
        files = ("data", f"file={self._data}", "output", "file=output.csv", f"sig_figs={DIGITS}", *output)
        return run([self._executable, *method, *files, "random", "seed=1"], folder)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        with (
            _disk_errors(),
            tempfile.TemporaryDirectory(dir=self._data.parent, ignore_cleanup_errors=True) as folder,
        ):
            yield Path(folder)

    @contextmanager
    def _cmdstanpy(
        self, on_line: Callable[[str, int], None] = lambda line, chain: None
    ) -> Iterator[tuple[_GuardedModel, dict[str, Any]]]:
        """A model for one run, and the options that every method takes."""
        with (
            self._scratch() as folder,
            cmdstanpy.disable_logging(),
            _threads_kept(),
            ThreadPoolExecutor(1) as aside,
            ProcessGroup() as group,
        ):
            try:
                model = _GuardedModel(self._executable, group, aside, on_line)
            except (RuntimeError, ValueError) as error:
                raise BcmError(f"cannot run {self._executable}", "delete it to have it rebuilt") from error
            yield model, {"data": str(self._data), "output_dir": folder, "sig_figs": DIGITS}

    def _inits(self, point: Array) -> dict[str, Any]:
        """Leaves out empty parameters: JSON cannot give the shape of a matrix with no rows."""
        values = self._constrain(point)
        return {name: np.asarray(value).tolist() for name, value in values.items() if np.size(value)}

    def _shaped(self, fit: cmdstanpy.CmdStanMLE, name: str) -> Array:
        shape = self._program.shapes[name]
        return np.empty(shape) if 0 in shape else np.reshape(fit.stan_variable(name), shape)

    def _constrain(self, point: Array) -> Mapping[str, Array]:
        with np.errstate(all="ignore"):
            return self._program.constrain(point)

    def _unconstrain(self, values: Mapping[str, Array]) -> Array:
        with np.errstate(all="ignore"):  # a value on its bound becomes infinite, which callers check
            return self._program.unconstrain(values)


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BcmError(
            f"cannot use CmdStan's temporary files: {error}",
            "set TMPDIR to a writable folder with free space",
        ) from error


@contextmanager
def _threads_kept() -> Iterator[None]:
    """cmdstanpy sets this variable for the whole process."""
    before = os.environ.get("STAN_NUM_THREADS")
    try:
        yield
    finally:
        os.environ.pop("STAN_NUM_THREADS", None)
        if before is not None:
            os.environ["STAN_NUM_THREADS"] = before
