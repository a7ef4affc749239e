"""Installing CmdStan and its compiler from conda-forge into the cache, with no conda."""

import asyncio
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from bcm.engines.compiler import make, workshop
from bcm.engines.locking import announce, exclusively
from bcm.engines.toolchain import (
    COMPLETION_MARK,
    OWN_ORIGIN,
    PINNED_VERSION,
    Installation,
    find_cmdstan,
    installation_at,
    own_prefix,
    require_posix,
)
from bcm.errors import BcmError
from bcm.files import write_text

# GCC looks for this beside the header, and passes over it if it was made with other flags.
PRECOMPILED_HEADER = "stan/src/stan/model/model_header.hpp.gch"


def install_cmdstan() -> Installation:
    """The CmdStan that is already here, or else a new one."""
    require_posix()
    if installation := find_cmdstan():
        return installation
    prefix = own_prefix().resolve()
    with exclusively(prefix, "installing CmdStan"):
        return find_cmdstan() or _install(prefix)


def _install(prefix: Path) -> Installation:
    announce(f"Installing CmdStan {PINNED_VERSION} and a compiler from conda-forge into {prefix}")
    shutil.rmtree(prefix, ignore_errors=True)  # left by an install that was interrupted
    downloads = prefix.with_name("downloads-of-cmdstan")  # kept until the end, to resume from
    try:
        fetch_packages([f"cmdstan {PINNED_VERSION}.*"], prefix, downloads)
    except Exception as error:  # rattler's errors share no narrower class
        raise BcmError(
            f"cannot install CmdStan from conda-forge: {error}",
            "check the network and the free space, or set CMDSTAN to a CmdStan of your own",
        ) from error
    installation = installation_at(prefix / "bin/cmdstan", OWN_ORIGIN)
    if installation is None:
        raise BcmError(f"conda-forge's package left no usable CmdStan in {prefix}")
    if sys.platform == "linux":
        _drop_unquoted_path(prefix)
        _precompile_header(installation, prefix)
    write_text(prefix / COMPLETION_MARK, str(prefix))
    shutil.rmtree(downloads, ignore_errors=True)
    return installation


def fetch_packages(packages: list[str], prefix: Path, downloads: Path) -> None:
    import rattler

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())

    if _in_event_loop():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, solve_and_install()).result()
    else:
        asyncio.run(solve_and_install())


def _in_event_loop() -> bool:
    """As in a notebook, where a second loop needs a thread of its own."""
    with suppress(RuntimeError):
        return asyncio.get_running_loop().is_running()
    return False


def _drop_unquoted_path(prefix: Path) -> None:
    """GCC's link rule splits this path at spaces. CmdStan's makefile passes the same one, quoted."""
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        write_text(specs, specs.read_text(encoding="utf-8").replace(f"%{{!static:-rpath {prefix}/lib}}", ""))


def _precompile_header(installation: Installation, prefix: Path) -> None:
    announce("Precompiling Stan's headers, which shortens every later compile")
    with workshop(prefix / "workshop", installation) as folder:
        make(folder, installation, f"PRECOMPILED_MODEL_HEADER={PRECOMPILED_HEADER}", PRECOMPILED_HEADER)
