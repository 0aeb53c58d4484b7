"""The documented paths as copies, where there are no links. A table is whole, absent or unreadable, never a mixture."""

from collections.abc import Collection

from bfr_core.store.manifest import listed_in
from bfr_core.store.many_files import delete_files, in_threads
from bfr_core.store.public_links import is_link, remove
from bfr_core.store.storage import Location

# It is no Parquet, and it comes first in a listing, so that any reader of the table stops at it.
BARRIER = "0-being-replaced.parquet"
BARRIER_TEXT = b"bfr is replacing this table. run.json names the folder in results/ that holds it whole.\n"


def refresh_copies(source: Location, target: Location, tops: Collection[str]) -> None:
    """Make these files and folders of the target as the source has them, or lacks them. It can be run again."""
    for top in sorted(tops):
        if is_link(target / top):
            remove(target / top)
        if (source / top).is_folder() or (target / top).is_folder():
            _refresh_folder(source / top, target / top)
        elif (source / top).exists():
            _replace(source / top, target / top)
        else:
            (target / top).delete()


def _refresh_folder(source: Location, target: Location) -> None:
    if not target.is_folder():
        target.delete()
    old, new = listed_in(target), listed_in(source) if source.is_folder() else {}
    barriers = {f"{table}{BARRIER}" for name in (*old, *new) for table in _tables_of(name)}
    for name in sorted(barriers):
        (target / name).write_bytes(BARRIER_TEXT)
    delete_files(target, old.keys() - barriers)
    in_threads(lambda name: _replace(source / name, target / name), new)
    delete_files(target, barriers)
    if source.exists() and not source.is_folder():
        target.delete()  # only hidden files can be left, such as a file manager's
        _replace(source, target)


def _tables_of(name: str) -> set[str]:
    """The folders that a reader may take for the file's table: the top, and one below it, as with `graph/nodes/`."""
    folder, is_below, _ = name.partition("/")
    return {"", f"{folder}{is_below}" if is_below else ""}


def _replace(source: Location, target: Location) -> None:
    if target.store.writes_whole:
        source.copy_to(target)
        return
    (draft := target.parent / f".{target.name}.draft").delete()
    source.link_to(draft)
    draft.move_to(target)
    draft.delete()  # a rename does nothing if both names are one file's
