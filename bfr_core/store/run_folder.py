"""A run folder: who owns its paths, and how one result takes the place of another."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bfr_core.contracts.model_file import MODEL_FILE
from bfr_core.errors import DISK_FULL, InputError, cause_of, raise_if_transient
from bfr_core.store.locks import Busy, locked
from bfr_core.store.manifest import Manifest, listed_in
from bfr_core.store.many_files import delete_files
from bfr_core.store.overwriting import behind_links, foreign_file, refuse_foreign, refuse_overlap
from bfr_core.store.public_copies import BARRIER, refresh_copies
from bfr_core.store.public_links import has_links, is_link, link, remove, switch_links
from bfr_core.store.record import RECORD, Record, is_complete, manifest_of, record_in
from bfr_core.store.results import CURRENT, RESULT_NAME, RESULTS, Results, is_result_folder
from bfr_core.store.storage import Location
from bfr_core.store.work import Stage

REPORT = "report.html"
OWNER_MARK = ".bfr"
SWITCH = ".bfr-switch.json"  # in results/ while a switch is under way: to which result, and the paths that it changes


def public_names(layers: Iterable[str]) -> list[str]:
    """What a run on these layers may write, beside its record."""
    written_for = {"buildings": ["buildings.parquet", "graph", MODEL_FILE], "pois": ["pois.parquet"]}
    return ["rejected.parquet", REPORT, *(name for layer in layers for name in written_for.get(layer, []))]


@dataclass(frozen=True)
class RunFolder:
    root: Location

    @property
    def work(self) -> Location:
        return self.root / "work"

    @property
    def results(self) -> Results:
        return Results(self.root / RESULTS)

    @cached_property
    def draft(self) -> Location:
        """Where this run writes its result, and where that stays. The first use makes it."""
        return self.results.begin()

    @property
    def previous(self) -> Location:
        """The documented path of the result before."""
        return self.work / "previous"

    @property
    def _format_1_draft(self) -> Location:
        return self.work / "next"

    @property
    def record(self) -> Record | None:
        """Of the standing result. A copy of the folder that dropped the links has it only in `results/`."""
        if (self.root / RECORD).exists():
            return record_in(self.root)
        return next((record for record in reversed(self.results.records()) if "beside" not in record), None)

    @property
    def is_half_published(self) -> bool:
        """Whether a run of format 1 was killed while it moved its files into place."""
        return record_in(self._format_1_draft) is not None and "result" not in (record_in(self.root) or {})

    def whole_record(self) -> Record | None:
        """The record, or None if there is none. Raises InputError if it is damaged."""
        has_record, record = (self.root / RECORD).exists(), self.record
        if record is None and not has_record:
            return None
        if record is None or not is_complete(record):
            raise InputError(
                f"{self.root / RECORD} is damaged, or is not as bfr wrote it. Restore it, or run into a new folder."
            )
        return record

    def files_of(self, record: Record) -> Location:
        """The folder in which the files of the standing result lie."""
        return self.results / record["result"] if self.results.holds(record) else self.root

    def graphs_beside(self, record: Record) -> list[Record]:
        """What `--until` has built since the standing result, which it left as it is. The newest comes last."""
        name = self.results.name_of(record)
        return [other for other in self.results.records() if other.get("beside") == name]

    @property
    def stages_in_use(self) -> list[str]:
        """The folders in `work/` of the standing result, and of a graph beside it."""
        records = [standing, *self.graphs_beside(standing)] if (standing := self.record) else []
        return [stage for record in records for stage in record.get("stages", ())]

    def confirm(self, fingerprint: str) -> Record | None:
        """The standing record, if it is the finished and undamaged result of a run with this fingerprint.

        That run then counts as the latest, so a graph that `--until` built in between is dropped.
        """
        record = self.whole_record()
        if not record or not record["finished"] or record.get("fingerprint") != fingerprint:
            return None
        if (self.results / SWITCH).exists() or not (self.root / RECORD).exists():
            return None
        manifest = manifest_of(record)
        for place in {self.root, self.files_of(record)}:
            if manifest.matching(listed_in(place, manifest.tops)) != manifest.digests.keys():
                return None
        stages = (Stage(self.work / name) for name in record["stages"])
        if any(stage.folder.exists() and not stage.done for stage in stages):  # exports read them too
            return None
        for graph in self.graphs_beside(record):
            self.results.retire(self.results / graph["result"])
        return record

    def check_writable(self) -> None:
        """Of a folder on this machine. An object store says so only when it is written to."""
        if not self.root.is_local:
            return
        for folder in (Path(self.root.path), Path(self.work.path), Path(self.results.folder.path)):
            nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            if nearest != folder and not nearest.is_dir():
                raise InputError(f"{nearest} is a file. --out takes a folder.")
            if nearest.is_dir() and not os.access(nearest, os.W_OK | os.X_OK):
                raise InputError(f"Cannot write to {self.root}: you may not write in {nearest}. Change --out.")

    def check(self, outputs: Iterable[str], inputs: Iterable[Location], *, contents: bool = True) -> None:
        """Refuse a folder in which writing `outputs` would touch an input, or a file that bfr did not write."""
        if self.root.exists() and not self.root.is_folder():
            raise InputError(f"{self.root} is a file. --out takes a folder.")
        if is_result_folder(self.root):
            raise InputError(f"{self.root} is one result of a run folder. Give --out the run folder, or another.")
        if (self.root / RECORD).exists() and self.record is None:
            refuse_foreign(self.root / RECORD, ())
        if self.work.exists() and not (self.work / OWNER_MARK).exists() and (self.work.files() or self.work.children()):
            refuse_foreign(self.work, ())
        if not self.results.folder.is_folder():
            refuse_foreign(self.results.folder, ())

        tops = self._tops_with(outputs)
        replaced = [self.work, self.results / CURRENT, *self.results.folders(), *(self.root / top for top in tops)]
        refuse_overlap(replaced, inputs)
        # Another run may be switching, or was killed at it: `claim` looks again under the lock.
        if contents and not self.is_half_published and not (self.results / SWITCH).exists():
            self._refuse_foreign_files(tops)

    @contextmanager
    def claim(self, outputs: Iterable[str], inputs: Iterable[Location]) -> Iterator[Callable[[], None]]:
        """Completes any switch that was cut short. Yields a check that the folder is still this run's."""
        self.check(outputs, inputs, contents=False)
        with ExitStack() as held:
            try:
                if not (self.work / OWNER_MARK).exists():
                    (self.work / OWNER_MARK).touch()
                still_held = held.enter_context(locked(self.work / ".lock"))
            except Busy:
                raise InputError(f"Another run is writing to {self.root}. Wait for it, or change --out.") from None
            except OSError as error:
                raise_if_transient(error, self.root)
                if error.errno in DISK_FULL:
                    raise
                raise InputError(f"Cannot write to {self.root}: {cause_of(error)}. Change --out.") from None
            self._recover()
            self.check(outputs, inputs)
            self._clear()
            try:
                yield still_held
            finally:
                if draft := vars(self).pop("draft", None):
                    with suppress(OSError):  # it must not hide why the run ends, and the next run clears it too
                        self.results.abandon(draft)

    def publish(self, record: Record) -> Record:
        """Switch to the draft, and return its record as stored. The result before stays, and older ones are cleared."""
        manifest, standing = Manifest.take(listed_in(self.draft)), self.record
        tops = self._tops_with(manifest.tops)
        self._refuse_foreign_files(tops)  # a long run gives the user time to save a file here
        previous = standing and self.results.adopt(standing, self.root)
        record = self.results.seal(self.draft, record, manifest, previous or None)
        self._switch(record, tops)
        self._clear()
        return record

    def publish_beside(self, record: Record) -> Record:
        """Keep the draft, which holds a graph, beside the standing result. Returns its record as stored."""
        standing = self.record
        assert standing
        beside = {"beside": self.results.name_of(standing)}
        record = self.results.seal(self.draft, record | beside, Manifest.take(listed_in(self.draft)), None)
        self._clear()
        return record

    def _tops_with(self, outputs: Iterable[str]) -> list[str]:
        """The documented paths that a switch to these outputs changes."""
        standing = self.record
        return sorted({*outputs, *(manifest_of(standing).tops if standing else ())})

    def _refuse_foreign_files(self, tops: Collection[str]) -> None:
        """A copy may still be that of an earlier result, so a file is bfr's if any record here has it."""
        places = self.root, self._format_1_draft, self.previous
        records = [*reversed(self.results.records()), *filter(None, map(record_in, places))]
        checked = [listed_in(self.root, tops)]
        if not is_link(current := self.results / CURRENT):  # as in a copy of the folder that followed the links
            files = listed_in(current)
            if record := record_in(current):
                records.append(record)
                del files[RECORD]
            checked.append(files)
        elif not RESULT_NAME.fullmatch(Path(current.path).readlink().name):
            raise foreign_file(current)
        for files in checked:
            files = {name: listed for name, listed in files.items() if listed.file.name != BARRIER}
            for record in records:
                matching = manifest_of(record).matching(files)
                files = {name: listed for name, listed in files.items() if name not in matching}
            if files:
                raise foreign_file(behind_links(files[min(files)].file))

    def _recover(self) -> None:
        if (self.results / SWITCH).exists():
            switch = (self.results / SWITCH).read_json()
            if record := self.results.record(switch["result"]):
                self._refuse_foreign_files(switch["paths"])
                self._switch(record, switch["paths"])
            (self.results / SWITCH).delete()
        elif self.is_half_published:
            self._complete_format_1()
        (self._format_1_draft / RECORD).delete()
        self._format_1_draft.delete()

    def _complete_format_1(self) -> None:
        """The old result is whole in `work/previous`. Each file of the new one is in `work/next`, or in place."""
        old, new = record_in(self.previous), record_in(self._format_1_draft)
        assert new
        tops = sorted({top for record in filter(None, (old, new)) for top in manifest_of(record).tops})
        self._refuse_foreign_files(tops)
        previous = self.results.adopt(old, self.previous) if old else None
        record = self.results.record(self.results.adopt(new, self.root, self._format_1_draft, previous=previous))
        assert record
        self._switch(record, tops)

    def _switch(self, record: Record, tops: Collection[str]) -> None:
        """Cut short, it can simply be run again."""
        name, previous = record["result"], record["previous"]
        (self.results / SWITCH).write_json({"result": name, "paths": list(tops)})
        if has_links(self.results.folder):
            is_switched = (record_in(self.root) or {}).get("result") == name
            switch_links(self.root, tops, name if is_switched else previous, name)
        else:
            (self.root / RECORD).write_json(record)
            refresh_copies(self.results / name, self.root, tops)
            if is_link(current := self.results / CURRENT):  # from a folder that had links. It would go stale.
                remove(current)
            delete_files(current, listed_in(current))
        self._show_previous(previous)
        (self.results / SWITCH).delete()

    def _show_previous(self, name: str | None) -> None:
        record = self.results.record(name)
        if not is_link(self.previous):
            (self.previous / RECORD).delete()
        if not record:
            remove(self.previous)
        elif has_links(self.results.folder) and has_links(self.work):
            if not is_link(self.previous):
                remove(self.previous)
            target = f"{RESULTS}/{name}"
            link(self.previous, f"{self.root.path}/{target}" if is_link(self.work) else f"../{target}")
        else:
            if is_link(self.previous):
                remove(self.previous)
            tops = manifest_of(record).tops | {child.name for child in self.previous.children()}
            refresh_copies(self.results / record["result"], self.previous, tops)
            (self.previous / RECORD).write_json(record)

    def _clear(self) -> None:
        standing = self.record or {}
        graphs = self.graphs_beside(standing)[-1:] if standing else []
        self.results.clear(keep=[standing.get("result"), standing.get("previous"), *(g["result"] for g in graphs)])
