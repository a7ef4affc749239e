"""Plain values and arrays as a zip file of JSON and .npy members. Reading one can run no code."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

DAMAGE = (OSError, zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)
"""What reading raises for bytes that were cut short or changed."""
MANIFEST = "bcm.json"
_ARRAY = "$array"


def write_packed(value: Any, file: Path | BinaryIO) -> None:
    """Equal values give equal bytes. Tuples come back as lists."""
    with zipfile.ZipFile(file, "w") as archive:

        def set_aside(array: Any) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
            return {_ARRAY: name}

        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(value, default=set_aside))


def read_packed(file: Path | BinaryIO, arrays: bool = True) -> Any:
    with zipfile.ZipFile(file) as archive:

        def restored(entry: dict[str, Any]) -> Any:
            if not arrays or entry.keys() != {_ARRAY} or not isinstance(entry[_ARRAY], str):
                return entry
            with archive.open(entry[_ARRAY]) as member:
                return np.lib.format.read_array(member, allow_pickle=False)

        return json.loads(archive.read(MANIFEST), object_hook=restored)


def pack(value: Any) -> bytes:
    write_packed(value, content := io.BytesIO())
    return content.getvalue()


def unpack(content: bytes) -> Any:
    return read_packed(io.BytesIO(content))
