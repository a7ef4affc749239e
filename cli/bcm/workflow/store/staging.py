"""Files that are written whole beside their places, before any of them is moved in."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bcm.analysis.result import Result
from bcm.files import flush, scratch_in, writing
from bcm.output.office import OFFICE_FORMATS
from bcm.output.tables import FORMATS

Content = bytes | Callable[[Path], object]
"""A file's bytes, or a function that writes it to the given path."""
TABLE_FORMATS = {".csv": "csv", ".md": "md", ".json": "json", ".tex": "latex"}
TABLE_SUFFIXES = (*TABLE_FORMATS, *OFFICE_FORMATS)


def table_content(result: Result, suffix: str) -> Content:
    if suffix.lower() in OFFICE_FORMATS:
        return OFFICE_FORMATS[suffix.lower()](result)

    def write(path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(FORMATS[TABLE_FORMATS.get(suffix.lower(), "csv")](result))

    return write


def table_files(result: Result, stem: str) -> dict[str, Content]:
    return {stem + suffix: table_content(result, suffix) for suffix in (".csv", ".md")}


def write_content(content: Content, path: Path) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        content(path)


@contextmanager
def staged_in(folder: Path, files: Mapping[str, Content]) -> Iterator[dict[str, Path]]:
    """Each name's scratch file. A full disk is met here, while nothing has changed yet."""
    with ExitStack() as stack:
        staged = {}
        for name, content in files.items():
            with writing(folder / name):
                staged[name] = stack.enter_context(scratch_in(folder))
                write_content(content, staged[name])
                flush(staged[name])
        yield staged
