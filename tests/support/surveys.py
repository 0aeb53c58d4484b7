"""What the stages would be given, without running them."""

from contextlib import contextmanager

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import shapely

from bfr.config import load_settings
from bfr.inputs.survey import survey


@contextmanager
def surveyed(**options):
    with survey(
        load_settings(None, options), pois_only=not {"buildings", "osm", "overture"} & options.keys()
    ) as inputs:
        yield inputs


def rows_of(layer, crs="EPSG:4326"):
    rows = pa.concat_tables(layer.batches()).to_pandas()
    shapes = shapely.from_wkb(rows.pop("geometry"), on_invalid="ignore")
    return gpd.GeoDataFrame(
        pd.DataFrame(rows), geometry=shapely.transform(shapes, lambda xy: layer.coordinates.to(crs, xy))
    )


def read(layer, file, crs="EPSG:4326", **options):
    with surveyed(**{layer: file}, **options) as inputs:
        return rows_of(inputs.layers[layer], crs)
