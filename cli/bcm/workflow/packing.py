"""Plain values and arrays as bytes: a zip file of JSON and .npy members. Reading one can run no code."""

import io
import json
import zipfile
from typing import Any

import numpy as np

DAMAGE = (OSError, zipfile.BadZipFile, EOFError, LookupError, ValueError, RuntimeError)
"""What `unpack` raises for bytes that were cut short or changed."""
_MANIFEST = "value.json"
_ARRAY = "$array"


def pack(value: Any) -> bytes:
    """Equal values give equal bytes. Tuples come back as lists."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:

        def set_aside(array: Any) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
            return {_ARRAY: name}

        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(value, default=set_aside))
    return content.getvalue()


def unpack(content: bytes) -> Any:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:

        def restored(entry: dict[str, Any]) -> Any:
            if entry.keys() != {_ARRAY} or not isinstance(entry[_ARRAY], str):
                return entry
            return np.lib.format.read_array(io.BytesIO(archive.read(entry[_ARRAY])), allow_pickle=False)

        return json.loads(archive.read(_MANIFEST), object_hook=restored)
