"""Work on many files at once. Threads hide a store's round trips, and hashing releases the interpreter's lock."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import TypeVar

from pyarrow.fs import FileSelector, FileType

from bfr_core.store.storage import Location

Item = TypeVar("Item")
Answer = TypeVar("Answer")
THREADS = 8


def in_threads(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """The answers, in the items' order. After an error, no further item is begun."""
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def link_files(sources: dict[Location, Location]) -> None:
    """Give each key the content of its value: by a hard link where that can be, else by a copy."""
    in_threads(lambda target: sources[target].link_to(target), sources)


def delete_files(folder: Location, names: Collection[str]) -> None:
    """Delete these files below the folder, with unfinished writes and the folders that then hold nothing."""
    if not folder.is_folder():
        return
    infos = folder.fs.get_file_info(FileSelector(folder.path, recursive=True, allow_not_found=True))
    entries = {PurePosixPath(folder.at(info.path).relative_to(folder)): info.type for info in infos}
    spared = {
        path
        for path, kind in entries.items()
        if kind != FileType.Directory and str(path) not in names and not path.match(".*.draft")
    }
    if not spared:
        folder.delete()
        return
    spared |= {parent for path in spared for parent in path.parents}
    topmost = sorted(path for path in entries if path not in spared and path.parent in spared)
    in_threads(Location.delete, [folder / str(path) for path in topmost])
