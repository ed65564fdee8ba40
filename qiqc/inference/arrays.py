"""Read an .npz file. NumPy cannot map an array that is inside one into memory, so this finds its place."""

import struct
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from qiqc.models.training import Arrays

# In a zip file, this comes before each member's name, extra field and content. It ends in the lengths of the first two.
LOCAL_HEADER = struct.Struct("<26xHH")


def read_arrays(path: Path, mapped: Collection[str] = ()) -> Arrays:
    """The arrays in the file at `path`, never unpickled. Those named in `mapped` are read only as they are used."""
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: _mapped(path, archive.zip.getinfo(f"{name}.npy")) for name in archive if name in mapped}
        return {name: archive[name] if (array := arrays.get(name)) is None else array for name in archive}


def _mapped(path: Path, member: zipfile.ZipInfo) -> np.ndarray | None:
    """None unless the `member` is a plain array of floats, as qiqc writes it."""
    if member.compress_type != zipfile.ZIP_STORED:
        return None
    with path.open("rb") as file:
        file.seek(member.header_offset)
        name_length, extra_length = LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))
        file.seek(member.header_offset + LOCAL_HEADER.size + name_length + extra_length)
        if np.lib.format.read_magic(file) != (1, 0):
            return None
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if by_column or dtype.kind != "f":
            return None
        return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape))
