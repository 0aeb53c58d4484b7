"""A published run folder, as the commands that follow a run read it."""

import json
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

import pyarrow as pa

from bfr_core.errors import InputError
from bfr_core.features import FEATURE_VERSION
from bfr_core.run_folder import RECORD, RunFolder
from bfr_core.schemes import BUILT_IN, OTHER, Scheme
from bfr_core.storage import Location
from bfr_core.tables import labels_in


@dataclass(frozen=True)
class StoredRun:
    folder: Location
    record: dict[str, Any]
    work: Location

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "StoredRun":
        folder = Location.of(fspath(path))
        if (record := RunFolder(folder).record) is None:
            if (RunFolder(folder).previous / RECORD).exists():  # a run was killed while it published
                return cls.open(str(RunFolder(folder).previous))
            raise InputError(f"{folder} holds no result of bfr's. Give the folder that `bfr run --out` named.")
        return cls(folder, record, RunFolder(folder).work)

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
        tables = (self.work / folder / name for folder in self.record["stages"] if folder.startswith(f"{stage}-"))
        return next((table for table in tables if table.files()), None)

    def crs_of(self, name: str) -> dict[str, Any]:
        return json.loads(self.table(name).dataset().schema.metadata[b"geo"])["columns"]["geometry"]["crs"]

    def context_graph(self) -> Location:
        """The graph, if it has the features that this version's models take."""
        if self.record["method"] != "best" or not self.record["graph"]:
            raise InputError(f"{self.folder} has no graph with context. Run it with --method best.")
        if self.record["graph"]["feature_version"] != FEATURE_VERSION:
            raise InputError(f"{self.folder} has the features of another version of bfr. Run it again.")
        return self.folder / "graph"

    def labels(self) -> pa.Table:
        table = labels_in(self.context_graph() / "labels")
        if len(table["label"].unique()) < 2:
            raise InputError(f"{self.folder} needs labels of two classes or more. Run it with --labels.")
        return table
