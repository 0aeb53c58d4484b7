"""What a run, an export and a sheet all keep to: replace no input, and no file that is not as bfr wrote it."""

from collections.abc import Collection, Iterable
from pathlib import Path

from bfr_core.errors import InputError
from bfr_core.store.storage import Location


def refuse_overlap(outputs: Collection[Location], inputs: Iterable[Location]) -> None:
    """Raises InputError if an output is an input, lies in one or holds one."""
    for given in inputs:
        for output in outputs:
            if _lies_in(output, given) or _lies_in(given, output):
                raise InputError(f"{given} is an input, and {output} would replace it or mix with it. Change --out.")


def refuse_foreign(path: Location, digests: Collection[str | None]) -> None:
    """Raises InputError if something is at the path, other than a file with one of the digests that bfr recorded."""
    if path.exists() and (path.is_folder() or path.digest() not in digests):
        raise foreign_file(path)


def foreign_file(path: Location) -> InputError:
    return InputError(f"{path} is not as bfr wrote it, and would be replaced. Move it, or change --out.")


def behind_links(path: Location) -> Location:
    """Where the file itself lies."""
    return Location.of(path.path) if path.is_local else path


def is_same(one: Location, other: Location) -> bool:
    """Whether two paths name one file, also under another letter case where the filesystem allows that."""
    are_here = one.is_local and other.is_local and one.exists() and other.exists()
    return one == other or (are_here and Path(one.path).samefile(other.path))


def with_parents(path: Location) -> list[Location]:
    """The path and the folders above it, short of the root or the bucket."""
    paths = []
    for _ in range(path.path.count("/")):
        paths.append(path)
        path = path.parent
    return paths


def _lies_in(inner: Location, outer: Location) -> bool:
    if outer.holds(inner):
        return True
    return outer.is_local and outer.exists() and any(is_same(path, outer) for path in with_parents(inner))
