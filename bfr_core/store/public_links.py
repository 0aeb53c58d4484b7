"""The documented paths as symbolic links through `results/current`, so that one rename switches them all."""

import errno
import os
from collections.abc import Collection
from pathlib import Path

from bfr_core.store.record import RECORD
from bfr_core.store.results import CURRENT, RESULTS, Results
from bfr_core.store.storage import Location

NO_LINKS = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


def has_links(folder: Location) -> bool:
    """Not on Windows, which cannot replace a link to a folder in one step. exFAT and others refuse to make one."""
    if not folder.is_local or os.name == "nt":
        return False
    trial = Path(folder.path, ".link.draft")
    trial.unlink(missing_ok=True)
    try:
        trial.symlink_to(".")
    except OSError as error:
        if error.errno not in NO_LINKS:
            raise
        return False
    trial.unlink()
    return True


def is_link(path: Location) -> bool:
    return path.is_local and Path(path.path).is_symlink()


def switch_links(root: Location, tops: Collection[str], shown: str | None, result: str) -> None:
    """Lead the paths named in `tops` from the result that is `shown` to the other. Cut short, it can be run again."""
    results = Results(root / RESULTS)
    if shown:
        _link_in_place(results / CURRENT, shown, results, results / shown)
    for top in (RECORD, *sorted(tops)):  # where these are copies, each gives way to a link to the same content
        _link_in_place(root / top, f"{RESULTS}/{CURRENT}/{top}", results, results / (shown or result) / top)
    _link_in_place(results / CURRENT, result, results, results / result)
    for top in tops:
        if not (root / top).exists():
            remove(root / top)


def link(path: Location, target: str) -> None:
    """In one step, in place of any file or link."""
    if is_link(path) and Path(path.path).readlink() == Path(target):
        return
    draft = Path(path.parent.path, f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(path.path)


def remove(path: Location) -> None:
    """Delete a file or a folder. Of a link, delete the link alone."""
    if is_link(path):
        Path(path.path).unlink()
    else:
        path.delete()


def _link_in_place(path: Location, target: str, results: Results, original: Location) -> None:
    """No link can replace a folder, so that is first moved aside. Hidden files, which are not bfr's, are kept."""
    if is_link(path) or not path.is_folder():
        link(path, target)
        return
    for file in sorted(Path(path.path).rglob("*")):
        name = file.relative_to(path.path)
        kept = original / name.as_posix()
        if file.is_file() and any(part[0] in "._" for part in name.parts) and not kept.exists():
            path.at(file.as_posix()).link_to(kept)
    aside = results.begin()
    Path(path.path).rename(Path(aside.path, path.name))
    link(path, target)
    results.abandon(aside)
