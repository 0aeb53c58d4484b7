"""The Python way in. The command line and the spark-submit scripts call these same functions."""

from os import PathLike
from typing import Any

from bfr.result import Result


def run(config: str | PathLike[str] | None = None, **options: Any) -> Result:
    """Type every building, as `bfr run` does.

    Options have the names of the run file's settings, and override it: `run(buildings="b.parquet", out="city")`,
    `run("city.toml", pois_crs="gcj02", training={"seed": 1})`. An active Spark session is used and left running.

    Raises InputError for a fault in the input or the settings.
    """
    # Imported on use, so that `bfr --help` need not load Spark.
    from bfr.config import load_settings
    from bfr.pipeline import run_pipeline

    return run_pipeline(load_settings(config, options))


def run_pois(config: str | PathLike[str] | None = None, **options: Any) -> Result:
    """Type the POIs alone, as `bfr pois` does. Options are those of `run`."""
    from bfr.config import load_settings
    from bfr.pipeline import run_pipeline

    return run_pipeline(load_settings(config, options), pois_only=True)


def check(config: str | PathLike[str] | None = None, **options: Any) -> None:
    """Print what a run would find in its inputs, as `bfr check` does, and raise InputError where it would stop."""
    from bfr.checking import check_inputs
    from bfr.config import load_settings

    check_inputs(load_settings(config, options), print)
