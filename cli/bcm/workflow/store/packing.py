"""Plain values and arrays as a zip file of JSON and .npy members. Reading one can run no code."""

import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from bcm.numerics.arrays import Array, row_blocks

DAMAGE = (OSError, zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)
"""What reading raises for bytes that were cut short or changed."""
MANIFEST = "bcm.json"
_ARRAY = "$array"


@dataclass(frozen=True)
class Rows:
    """Matrices of numbers that are saved as one, each below the last, without being joined in memory."""

    parts: Sequence[Array]

    def write(self, file: IO[bytes]) -> None:
        shape = sum(map(len, self.parts)), self.parts[0].shape[1]
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
        for part in self.parts:
            file.writelines(block.astype("<f8", copy=False).tobytes() for block in row_blocks(part))


def write_packed(value: Any, file: Path | BinaryIO) -> None:
    """Equal values give equal bytes. Tuples come back as lists."""
    with zipfile.ZipFile(file, "w") as archive:

        def set_aside(array: Any) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                if isinstance(array, Rows):
                    array.write(member)
                else:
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
