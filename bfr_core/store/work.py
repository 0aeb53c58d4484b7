"""A run folder's `work/`: one folder for each stage, named for everything that the stage depends on."""

import hashlib
import json
import re
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from typing import Any

from pyarrow import ArrowInvalid

from bfr_core.errors import InputError
from bfr_core.store.manifest import Manifest, listed_in
from bfr_core.store.storage import Listed, Location

Summary = dict[str, Any]
MARK = "stage.json"
CONTENTS, SIZES = "stage_contents", "stage_sizes"  # in the mark, beside the summary


@dataclass(frozen=True)
class Stage:
    folder: Location

    @classmethod
    def within(cls, work: Location, name: str, depends_on: object) -> "Stage":
        return cls(work / f"{name}-{fingerprint_of(depends_on)}")

    def __truediv__(self, name: str) -> Location:
        return self.folder / name

    @property
    def done(self) -> bool:
        """Whether it finished, and its summary and files are still as they were then."""
        return self._is_as_written(lambda _: True)

    @property
    def summary(self) -> Summary:
        return {name: value for name, value in (self / MARK).read_json().items() if name not in (CONTENTS, SIZES)}

    def require_undamaged(self, is_read: Callable[[Location], bool] = lambda _: True) -> None:
        """For a reader that cannot redo the stage. Where it lists no contents, its tables must at least open.

        Only the files that `is_read` picks are opened. The others must be there, and of their size.
        """
        mark = self._mark()
        if mark and CONTENTS in mark:
            is_whole = self._is_as_written(is_read)
        else:
            files = self.folder.files()
            is_garbled = mark is None and (self / MARK).exists()
            is_whole = bool(files) and not is_garbled and all(map(_opens, filter(is_read, files)))
        if not is_whole:
            raise InputError(f"{self.folder} is damaged or incomplete. Repeat the `bfr run` that wrote it.")

    def begin(self) -> None:
        self.folder.delete()
        self.folder.make_folder()

    def finish(self, summary: Summary) -> None:
        """The summary comes last: it is what marks the stage as done."""
        stored = json.loads(json.dumps(summary))
        manifest = Manifest.take(self._files())
        contents = {**manifest.digests, MARK: _digest_of(stored)}
        (self / MARK).write_json(stored | {CONTENTS: contents, SIZES: manifest.sizes})

    def _is_as_written(self, is_read: Callable[[Location], bool]) -> bool:
        mark = self._mark() or {}
        digests, sizes = mark.pop(CONTENTS, None), mark.pop(SIZES, {})
        if not isinstance(digests, dict) or not isinstance(sizes, dict) or digests.pop(MARK, "") != _digest_of(mark):
            return False
        wanted = {name: digest if is_read(self / name) else None for name, digest in digests.items()}
        return not Manifest(wanted, sizes).faults(self._files())

    def _files(self) -> dict[str, Listed]:
        return {name: listed for name, listed in listed_in(self.folder).items() if name != MARK}

    def _mark(self) -> Summary | None:
        try:
            mark = (self / MARK).read_json() if (self / MARK).exists() else None
        except ValueError:
            return None
        return mark if isinstance(mark, dict) else None


def fingerprint_of(value: object) -> str:
    """Sixteen hexadecimal digits that change with any part of the value: JSON's types, dataclasses and stages."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_describe).encode()).hexdigest()[:16]


def clear_stages(work: Location, *, keep: Collection[str], named: str = "[a-z]+") -> None:
    for folder in work.children():
        if re.fullmatch(named + "-[0-9a-f]{16}", folder.name) and folder.name not in keep:
            (folder / MARK).delete()  # first, so that a kill cannot leave half a stage that counts as done
            folder.delete()


def _digest_of(summary: Summary) -> str:
    return hashlib.sha256(json.dumps(summary).encode()).hexdigest()


def _opens(file: Location) -> bool:
    try:
        if file.name.endswith(".parquet"):
            file.dataset()
    except ArrowInvalid:
        return False
    return True


def _describe(value: Any) -> object:
    return value.folder.name if isinstance(value, Stage) else asdict(value)
