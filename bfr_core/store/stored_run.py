"""A published run folder, as the commands that follow a run read it."""

import json
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

import pyarrow as pa

from bfr_core.contracts.features import FEATURE_VERSION
from bfr_core.contracts.schemas import labels_in
from bfr_core.errors import InputError
from bfr_core.store.run_folder import RECORD, RunFolder
from bfr_core.store.storage import Location
from bfr_core.store.work import Stage
from bfr_core.taxonomy.schemes import BUILT_IN, OTHER, Scheme


@dataclass(frozen=True)
class StoredRun:
    folder: Location
    record: dict[str, Any]
    work: Location
    just_written: bool = False  # by this process, so that its stages need no check for damage

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "StoredRun":
        """Raises InputError if the folder holds no result, or a damaged one."""
        folder = RunFolder(Location.of(fspath(path)))
        if (record := folder.whole_record()) is None:
            if folder.is_half_published and (folder.previous / RECORD).exists():
                return cls.open(str(folder.previous))
            raise InputError(f"{folder.root} holds no result of bfr's. Give the folder that `bfr run --out` named.")
        run = cls(folder.root, record, folder.work)
        run._require_undamaged()
        return run

    def _require_undamaged(self) -> None:
        """A table may be absent as a whole, since only some commands need it."""
        written = self.record["outputs"]
        for table in ("buildings.parquet", "pois.parquet", "graph"):
            present = {file.relative_to(self.folder): file.digest() for file in (self.folder / table).files()}
            expected = {name: digest for name, digest in written.items() if name.partition("/")[0] == table}
            if present and expected and present != expected:
                name = min(name for name, _ in present.items() ^ expected.items())
                raise InputError(
                    f"{self.folder / name} is damaged, missing or edited. "
                    f"Restore it, or move {self.folder / table} away and repeat the run."
                )

    @property
    def result(self) -> Location:
        """Where this result's files lie."""
        return self.folder

    def previous(self) -> "StoredRun":
        if not (RunFolder(self.folder).previous / RECORD).exists():
            raise InputError(f"There is no earlier result beside the one in {self.folder}. Name two folders.")
        return StoredRun.open(str(RunFolder(self.folder).previous))

    @property
    def scheme(self) -> Scheme:
        stored = self.record["scheme"]
        return BUILT_IN.get(stored["name"]) or Scheme.from_json({"class_of": {}} | stored)

    @property
    def types(self) -> tuple[str, ...]:
        """What its buildings may be: the scheme's classes, and `other` where a model could answer that."""
        columns = self.record["results"].get("buildings", {}).get("columns", ())
        return self.scheme.types if f"probability_{OTHER}" in columns else self.scheme.classes

    def table(self, name: str) -> Location:
        if not (self.folder / f"{name}.parquet").exists():
            raise InputError(f"{self.folder} has no {name}.parquet. It needs a finished run with {name}.")
        return self.folder / f"{name}.parquet"

    def stage_table(self, stage: str, name: str) -> Location | None:
        for folder in self.record["stages"]:
            if folder.startswith(f"{stage}-") and (self.work / folder / name).files():
                if not self.just_written:
                    Stage(self.work / folder).require_undamaged()
                return self.work / folder / name
        return None

    def graph(self) -> Location:
        if not (self.folder / "graph").files():
            raise InputError(f"{self.folder} has lost its graph. Repeat the run.")
        return self.folder / "graph"

    def crs_of(self, name: str) -> dict[str, Any]:
        return json.loads(self.table(name).dataset().schema.metadata[b"geo"])["columns"]["geometry"]["crs"]

    def context_graph(self) -> Location:
        """The graph, if it has the features that this version's models take."""
        if self.record["method"] != "best" or not self.record["graph"]:
            raise InputError(f"{self.folder} has no graph with context. Run it with --method best.")
        if self.record["graph"]["feature_version"] != FEATURE_VERSION:
            raise InputError(f"{self.folder} has the features of another version of bfr. Run it again.")
        return self.graph()

    def labels(self) -> pa.Table:
        table = labels_in(self.context_graph() / "labels")
        if len(table["label"].unique()) < 2:
            raise InputError(f"{self.folder} needs labels of two classes or more. Run it with --labels.")
        return table
