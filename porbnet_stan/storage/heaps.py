"""Keep a damaged global heap from HDF5, which would walk it for ever.

The global heap holds a file's text attributes, and has no checksum. HDF5 steps from each of its objects to the next by
the size that the object states, and never ends if that is zero, as it is in a sector that was zeroed.
"""

import io
import os
import struct
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SIGNATURE = b"GCOL\x01\0\0\0"
_HEADER = struct.Struct("<H6xQ")  # an object's index and size. A heap's own header has its size in the same place


class HeapCheckingReader(io.BufferedReader):
    """A file that checks each global heap as HDF5 begins to read it, and raises `ValueError` for a damaged one."""

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        start = self.tell()
        if self.read(len(_SIGNATURE)) == _SIGNATURE:
            self.seek(start)
            self._check_heap()
        self.seek(start)
        return super().readinto(buffer)

    def _check_heap(self) -> None:
        header = self.read(_HEADER.size)
        if len(header) < _HEADER.size or (size := _HEADER.unpack(header)[1]) > os.fstat(self.fileno()).st_size:
            raise ValueError("A global heap is cut short.")
        objects, place = self.read(max(size - _HEADER.size, 0)), 0
        while place + _HEADER.size <= len(objects):
            index, size = _HEADER.unpack_from(objects, place)
            # An object's data are padded to eight bytes. Index zero is the free space, whose size counts its header.
            step = _HEADER.size + size + -size % 8 if index else size
            if not _HEADER.size <= step <= len(objects) - place:
                raise ValueError("An object of a global heap has an impossible size.")
            place += step
