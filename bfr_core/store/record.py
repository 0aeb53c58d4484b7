"""`run.json`: what a result is, and which files it has."""

from typing import Any

from bfr_core.errors import InputError
from bfr_core.store.manifest import Manifest
from bfr_core.store.storage import Location

Record = dict[str, Any]
FORMAT_VERSION = 2
RECORD = "run.json"
# The parts of a record that later runs and commands read.
RECORD_PARTS: dict[str, Any] = {
    **dict.fromkeys(("scheme", "settings", "inputs", "rows", "profile", "results"), dict),
    **dict.fromkeys(("graph", "model", "training"), dict | None),
    **dict.fromkeys(("rule_classes", "stages", "notes"), list),
    **dict.fromkeys(("method", "crs"), str),
    "finished": bool,
}


def record_in(folder: Location, name: str = RECORD) -> Record | None:
    """None unless the file is a record of bfr's. Raises InputError if it is a later version's."""
    if not (folder / name).exists() or (folder / name).is_folder():
        return None
    try:
        record = (folder / name).read_json()
    except (FileNotFoundError, ValueError):  # any other fault must not pass for a folder with no result
        return None
    if not isinstance(record, dict) or record.get("product") != "bfr":
        return None
    if not isinstance(record.get("format_version"), int):
        return None
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a later version of bfr. Upgrade, or change --out.")
    return record if isinstance(record.get("outputs"), dict) and isinstance(record.get("sizes", {}), dict) else None


def is_complete(record: Record) -> bool:
    return all(isinstance(record.get(name, ()), kind) for name, kind in RECORD_PARTS.items())


def manifest_of(record: Record) -> Manifest:
    return Manifest(record["outputs"], record.get("sizes", {}))


def sealed(record: Record, manifest: Manifest, name: str, previous: str | None) -> Record:
    """The record as it is stored, with its result's name and files."""
    header = {"product": "bfr", "format_version": FORMAT_VERSION, "result": name, "previous": previous}
    return header | record | header | {"outputs": manifest.digests, "sizes": manifest.sizes}
