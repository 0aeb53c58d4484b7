"""Zip archives."""

import tempfile
import zlib
from zipfile import BadZipFile, ZipFile

from bfr_core.errors import InputError
from bfr_core.limits import MAX_UNPACKED_BYTES
from bfr_core.storage import Location


def check_unpacked_size(name: str, file: Location, limit: int) -> None:
    try:
        with ZipFile(file.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except BadZipFile:
        raise InputError(f"{name} is damaged, or is not the kind of file that its name says.") from None
    if size > limit:
        raise InputError(f"{name} unpacks to {size / 1e9:,.1f} GB. The limit is {limit / 1e9:,g} GB.")


def unpack(name: str, file: Location, scratch: Location) -> Location:
    check_unpacked_size(name, file, MAX_UNPACKED_BYTES)
    folder = tempfile.mkdtemp(dir=scratch.path)
    try:
        with ZipFile(file.path) as archive:
            archive.extractall(folder)  # keeps each member inside the folder, and within its stated size
    except (BadZipFile, RuntimeError, zlib.error) as error:
        raise InputError(f"{name} cannot be unpacked: {error}") from None
    return Location.of(folder)
