"""A made-up release, with the folders and the columns of Overture's own: a town, and its copies far to the east."""

import json
import uuid

import numpy as np
import pyarrow as pa
import shapely

from tests.support.towns import layer, random_town

TOWNS, TOWN_SPACING = 6, 0.2  # degrees
SIDES = ("xmin", "ymin", "xmax", "ymax")
TEXT_MAP = pa.map_(pa.string(), pa.string())
NAMES = pa.struct({"primary": pa.string(), "common": TEXT_MAP})
SOURCES = pa.list_(pa.struct({"property": pa.string(), "dataset": pa.string(), "record_id": pa.string()}))
BUILDING_CLASSES = [("residential", "house"), ("residential", None), ("commercial", "retail"), (None, None)]
PLACES = ["restaurant", "hotel", "elementary_school", "hospital", "grocery_store", "clothing_store"]
LAND_USES = [("residential", "residential"), ("developed", "industrial"), ("education", "school"), ("park", "park")]
STREETS = [[(-200, y), (1300, y + 40)] for y in (-100, 120, 300, 580)]
SEGMENTS = [("road", "primary"), ("road", "residential"), ("road", "service"), ("rail", "standard_gauge")]


def town():
    """By each type's folder: the shapes in degrees, and the type's own columns."""
    layers, rng = random_town(0), np.random.default_rng(0)
    shapes = {name: rows.to_crs(4326).geometry.to_numpy() for name, rows in layers.items()}
    buildings, places = len(shapes["buildings"]), len(shapes["pois"])
    categories = rng.choice(PLACES, places).tolist()

    def classes(pairs, count):
        chosen = [pairs[i % len(pairs)] for i in range(count)]
        return {"subtype": [pair[0] for pair in chosen], "class": [pair[1] for pair in chosen]}

    return {
        "theme=buildings/type=building": (
            shapes["buildings"],
            {
                **classes(BUILDING_CLASSES, buildings),
                "height": pa.array(rng.choice([np.nan, 7.5, 12], buildings), from_pandas=True),
                "has_parts": [False] * buildings,
                "is_underground": np.arange(buildings) == 5,
                "num_floors": pa.nulls(buildings, pa.int32()),
            },
        ),
        "theme=places/type=place": (
            shapes["pois"],
            {
                "categories": [{"primary": name, "alternate": ["shopping"]} for name in categories],
                "basic_category": categories,
                "taxonomy": [{"primary": name, "hierarchy": [name]} for name in categories],
                "confidence": [0, 0.3, *[0.9] * (places - 2)],
                "operating_status": ["permanently_closed", *["open"] * (places - 1)],
            },
        ),
        "theme=base/type=land_use": (
            shapes["parcels"],
            {
                **classes(LAND_USES, len(shapes["parcels"])),
                "source_tags": pa.array([[("landuse", "yes")]] * len(shapes["parcels"]), TEXT_MAP),
            },
        ),
        "theme=transportation/type=segment": (
            layer(shapely.linestrings(STREETS), "r").to_crs(4326).geometry.to_numpy(),
            classes(SEGMENTS, len(STREETS)),
        ),
    }


def town_box():
    """Round the first town, without its distant farm."""
    return ",".join(map(str, shapely.total_bounds(town()["theme=buildings/type=building"][0][:-1]).round(3)))


def write_release(release, towns=TOWNS):
    """Into a Location. Each file has three towns, and each town is a row group of every type."""
    for folder, (shapes, columns) in town().items():
        tables = [_rows(folder, number, shapes, columns) for number in range(towns)]
        for first in range(0, towns, 3):
            file = release / folder / f"part-{first // 3:05}-c000.zstd.parquet"
            with file.table_writer(tables[0].schema, compression="zstd") as writer:
                for table in tables[first : first + 3]:
                    writer.write_table(table)
    return release


def _rows(folder, number, shapes, columns):
    shapes = shapely.transform(shapes, lambda xy: xy + np.array([number * TOWN_SPACING, 0]))
    boxes = (shapely.bounds(shapes) + np.array([-1e-5, -1e-5, 1e-5, 1e-5])).astype(np.float32)
    common = {
        "id": [str(uuid.uuid5(uuid.NAMESPACE_OID, f"{folder} {number} {row}")) for row in range(len(shapes))],
        "geometry": pa.array(shapely.to_wkb(shapes), pa.binary()),
        "bbox": pa.StructArray.from_arrays(list(boxes.T), SIDES),
        "version": np.ones(len(shapes), np.int32),
        "sources": pa.array([[{"property": "", "dataset": "made up"}]] * len(shapes), SOURCES),
        "names": pa.array([{"primary": f"Name {row}"} if row % 3 else None for row in range(len(shapes))], NAMES),
    }
    covering = {"bbox": {side: ["bbox", side] for side in SIDES}}
    geometry = {"encoding": "WKB", "geometry_types": [], "covering": covering}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    return pa.table(common | columns, metadata={"geo": json.dumps(geo)})
