"""`buildings.parquet` and `pois.parquet`: the user's rows, in their order, with our columns beside them."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from bfr.inputs.given_columns import GEOMETRY
from bfr.inputs.read_back import is_own_result
from bfr.pipeline.stages import Stages
from bfr.publish.answers import building_answers
from bfr.publish.floor_area import SIZE_COLUMNS, Columns
from bfr.results.chinese_datums import DATUM_COLUMN, crs_in_datum, with_datum_column
from bfr_core.contracts.schemas import look_up, rows_at_once
from bfr_core.names import input_names
from bfr_core.settings import Settings
from bfr_core.store.storage import Location
from bfr_core.store.work import Stage, Summary
from bfr_core.taxonomy.schemes import Scheme

OTHER_ROWS = ("duplicate_of", "part_of")  # the columns that hold another row's id
COUNTED = {"buildings": ("type", "source", "floor_area_source"), "pois": ("type", "source")}
# Of an earlier result that is given as the buildings. They must not pass for this run's, though it may write none.
MODEL_ANSWERS = (
    *("runner_up", "rules_type", "rules_source", "second_use", "parcel_kind"),
    *("probability_", "pois_", "share_"),
)


def write_tables(
    stages: Stages,
    settings: Settings,
    scheme: Scheme,
    rule_scheme: Scheme,
    out: Location,
    start_spark: Callable[[], SparkSession],
) -> dict[str, Summary]:
    """Write the tables that the stages allow. Returns each one's counts, and the names of our columns."""
    results = {}
    if settings.until is None and stages.rules:
        answers = partial(building_answers, stages, settings.method, scheme, rule_scheme)
        results["buildings"] = write_buildings(stages.ingest, answers, settings.graph.floor_height, out)
    if stages.pois:
        results["pois"] = write_pois(stages.ingest, stages.pois / "pois", out, stages.graph or stages.rules)
    return results


def write_buildings(
    layers: Stage, answers: Callable[[pa.Table, float], Columns], floor_height: float, out: Location
) -> Summary:
    """Returns the counts of the values in the COUNTED columns, and the names of our columns."""

    def answer(rows: pa.Table) -> pa.Table:
        other_rows = {name: rows[name] for name in OTHER_ROWS}
        return pa.table(other_rows | answers(rows, floor_height) | {"node": rows["node"]})

    return _write(layers, "buildings", ["duplicate_of", *SIZE_COLUMNS], answer, out)


def write_pois(layers: Stage, typed: Location, out: Location, matching: Stage | None) -> Summary:
    """`matching` is the stage that gave POIs to buildings. Their ids come from the `buildings.parquet` in `out`."""
    buildings = out / "buildings.parquet"

    def answer(rows: pa.Table) -> pa.Table:
        types = look_up(typed, "key", rows["key"], "type", "source", "kind").add_column(0, "name", rows["name"])
        if not matching or not buildings.exists():
            return types
        nodes = look_up(matching / "poi_buildings", "key", rows["key"], "node")["node"]
        distinct = buildings.dataset().to_table(["node", "id"], pc.field("duplicate_of").is_null())
        return types.append_column("building_id", distinct["id"].take(pc.index_in(nodes, distinct["node"])))

    return _write(layers, "pois", ["key", "name"], answer, out)


def _write(
    layers: Stage, layer: str, needs: list[str], answer: Callable[[pa.Table], pa.Table], out: Location
) -> Summary:
    parts, cleaned = (layers / "given" / layer).files(), (layers / layer).dataset()
    counts = {column: Counter[str]() for column in COUNTED[layer]}
    roles, writer, first_row = layers.summary["roles"][layer], None, 1
    datum = layers.summary.get("datums", {}).get(layer, "wgs84")
    with ExitStack() as files:
        for given in _batches(parts, rows_at_once(cleaned.count_rows())):
            in_hand = (pc.field("row") >= first_row) & (pc.field("row") < first_row + len(given))
            rows = cleaned.to_table(["row", "id", *needs], in_hand & pc.field("reason").is_null()).sort_by("row")
            ours = answer(rows)
            table = _side_by_side(given.take(rows["row"].to_numpy() - first_row), rows["id"], ours, roles, datum)
            writer = writer or files.enter_context((out / f"{layer}.parquet").table_writer(table.schema))
            writer.write_table(table)
            first_row += len(given)

            distinct = ours.filter(pc.is_null(ours["duplicate_of"])) if layer == "buildings" else ours
            for column, tally in counts.items():
                tally.update({c["values"] or "": c["counts"] for c in pc.value_counts(distinct[column]).to_pylist()})
    return {column: dict(tally.most_common()) for column, tally in counts.items()} | {"columns": ours.column_names}


def _batches(parts: list[Location], size: int) -> Iterator[pa.Table]:
    tables, rows = [], 0
    for part in parts:
        tables.append(part.read_table())
        rows += len(tables[-1])
        if rows >= size or part is parts[-1]:
            yield pa.concat_tables(tables)
            tables, rows = [], 0


def _side_by_side(
    given: pa.Table, ids: pa.ChunkedArray, ours: pa.Table, roles: dict[str, str | None], datum: str
) -> pa.Table:
    metadata = {key.decode(): json.loads(value) for key, value in given.schema.metadata.items()}
    answers = dict(zip(ours.column_names, ours.columns, strict=True))
    if roles["id"]:  # the user's ids serve as they are, whatever their type
        ids = given[roles["id"]]
        if pa.types.is_integer(ids.type):
            answers |= {name: answers[name].cast(ids.type) for name in OTHER_ROWS if name in answers}

    renamed = {GEOMETRY: "geometry"} | ({"id": "id"} if roles["id"] == "id" else {})
    if "name" in answers and roles["name"] == "name":
        del answers["name"]
    reserved = {"id", "geometry", DATUM_COLUMN, *map(str.casefold, answers)}
    if is_own_result(given.column_names):
        reserved |= {name.casefold() for name in given.column_names if name.startswith(MODEL_ANSWERS)}
    others = [name for name in given.column_names if name not in renamed]
    renamed |= {name: name for name in others} | input_names(others, reserved)

    own = {renamed[name]: given[name] for name in given.column_names}
    outlines = metadata["geo"]["columns"][GEOMETRY]
    outlines["crs"] = crs_in_datum(outlines["crs"], datum)
    table = with_datum_column(pa.table({"id": ids} | own | answers), datum)
    return table.replace_schema_metadata({key: json.dumps(value) for key, value in _renamed(metadata, renamed).items()})


def _renamed(metadata: dict, renamed: dict[str, str]) -> dict:
    """GeoParquet's and pandas' descriptions of the user's columns, under the names that those now have."""
    described = metadata["geo"]["columns"]
    metadata["geo"] |= {"primary_column": "geometry", "columns": {renamed[name]: described[name] for name in described}}
    if pandas := metadata.get("pandas"):
        kept = [column for column in pandas["columns"] if column["field_name"] in renamed]
        pandas["columns"] = [c | dict.fromkeys(("name", "field_name"), renamed[c["field_name"]]) for c in kept]
        pandas["index_columns"] = []
    return metadata
