"""What makes an object a file below /nvm: twix's record in its metadata."""

import stat
from ctypes import sizeof

from twzsim.base import abi
from twzsim.store.nvm_image import PAGE
from twzsim.store.objects import BASE, Object, Store

_PLACE = BASE + abi.OBJECT_DATA_SIZE  # twz_obj_meta


def file_size(store: Store, of: Object) -> int | None:
    """None unless it is a regular file with no FOT, so that its bytes are all that it holds."""
    found = abi.Attributes.from_buffer_copy(store.read(of, _PLACE, sizeof(abi.Attributes)))
    plain = max(store.frames(of), default=0) < _PLACE + PAGE
    return (
        int(found.size)
        if stat.S_ISREG(found.mode) and plain and found.size <= _PLACE - BASE
        else None
    )


def make_file(store: Store, of: Object, size: int, permissions: int) -> None:
    """A larger one is a whole object, which brings its own metadata."""
    if size <= _PLACE - BASE:
        record = abi.Attributes(size=size, links=1, mode=stat.S_IFREG | permissions & 0o777)
        store.write(of, _PLACE, bytes(record))
