"""The last step, and the only one that touches the public paths."""

import re
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bfr.inputs.findings import described
from bfr.inputs.survey import Inputs
from bfr.output_tables import write_buildings, write_pois
from bfr.result import Result
from bfr.runner import Runner
from bfr_core import __version__
from bfr_core.features import FEATURE_VERSION
from bfr_core.settings import Settings
from bfr_core.storage import Location
from bfr_core.tables import LABELS, REJECTED
from bfr_core.work import Stage, clear_stages

FEW_WITH_EVIDENCE = 0.25
SECRET = re.compile("secret|password|token|key|credential|@", re.IGNORECASE)


@dataclass
class Stages:
    ingest: Stage
    labels: Stage | None = None
    pois: Stage | None = None
    rules: Stage | None = None
    graph: Stage | None = None
    train: Stage | None = None


def publish(runner: Runner, inputs: Inputs, stages: Stages) -> Result:
    runner.stop_spark()
    folder, finished = runner.folder, runner.settings.until is None
    record: dict[str, Any] = _record(runner.settings, inputs, stages) | {"seconds": runner.seconds}
    if not finished and folder.record and folder.record["finished"]:
        record["notes"].append(f"{folder.root} holds a finished result, which --until leaves as it is.")
        return Result(Path(folder.work.path), record)

    with runner.timed("publish"):
        if finished and stages.rules:
            verdicts = (stages.train or stages.rules) / "verdicts"
            labels = stages.labels / "labels" if stages.labels else None
            record["results"]["buildings"] = write_buildings(stages.ingest, verdicts, labels, folder.draft)
        if stages.pois:
            record["results"]["pois"] = write_pois(stages.ingest, stages.pois / "pois", folder.draft)
        if stages.graph:
            _copy_graph(stages.graph, stages.labels, folder.draft / "graph")
        if stages.train:
            (stages.train / "held_out.parquet").copy_to(folder.draft / "graph" / "held_out.parquet")
        with (folder.draft / "rejected.parquet").table_writer(REJECTED) as writer:
            for stage in filter(None, (stages.ingest, stages.labels)):
                for batch in (stage / "rejected").dataset().to_batches():
                    writer.write_batch(batch)
    record = folder.publish(record)
    if finished:
        clear_stages(folder.work, keep=filter(None, vars(stages).values()))
    return Result(Path(folder.root.path), record)


def _copy_graph(graph: Stage, labels: Stage | None, target: Location) -> None:
    for table in ("nodes", "edges"):
        for number, file in enumerate((graph / table).files()):
            file.copy_to((target / file.relative_to(graph.folder)).parent / f"part-{number}.parquet")
    known = (labels / "labels").dataset().to_table() if labels else LABELS.empty_table()
    (target / "labels" / "part-0.parquet").write_table(known)


def _record(settings: Settings, inputs: Inputs, stages: Stages) -> dict[str, Any]:
    spark = {key: "(hidden)" if SECRET.search(f"{key} {value}") else value for key, value in settings.spark.items()}
    notes = list(inputs.notes)
    if settings.method == "best" and stages.rules and not stages.train and settings.until is None:
        notes.append("With no labels of two classes or more to learn from, the types come from the rules.")
    if stages.rules and (direct := stages.rules.summary["direct_evidence"]) < FEW_WITH_EVIDENCE:
        notes.append(f"Only {direct:.0%} of the buildings lie in a typed parcel or have a POI. The rest are inferred.")
    return {
        "version": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "finished": settings.until is None,
        "method": settings.method,
        "scheme": {"name": inputs.scheme.name, "classes": inputs.scheme.classes},
        "crs": inputs.projection.crs,
        "settings": asdict(settings) | {"spark": spark},
        "inputs": {
            name: {
                "sha256": fingerprint["sha256"],
                "found": [described(layer) for layer in inputs.all_layers if layer.name == name],
            }
            for name, fingerprint in inputs.fingerprints.items()
        },
        "rows": stages.ingest.summary["rows"] | (stages.labels.summary["rows"] if stages.labels else {}),
        "results": {},
        "graph": stages.graph and {"feature_version": FEATURE_VERSION, **stages.graph.summary},
        "training": stages.train and stages.train.summary,
        "notes": notes,
    }
