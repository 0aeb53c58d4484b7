"""What kind of Spark a run is on, told before any work: whose it is, and what its executors can see."""

import os
from collections.abc import Mapping

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from bfr_core.store.storage import Location
from bfr_spark.platform.tasks import on_executors


def on_platform() -> bool:
    """Whether the JVM is a notebook's or spark-submit's."""
    return bool(SparkContext._gateway) or "PYSPARK_GATEWAY_PORT" in os.environ


def platform_conf() -> dict[str, str]:
    """The settings of the active session, or those that spark-submit was given. Starts no session."""
    if context := SparkContext._active_spark_context:
        return dict(context.getConf().getAll())
    if not on_platform():
        return {}
    SparkContext._ensure_initialized()
    return dict(SparkConf().getAll())


def is_cluster(conf: Mapping[str, object]) -> bool:
    """Whether a run with these Spark settings of its own may have executors on other machines."""
    return not str({**conf, **platform_conf()}.get("spark.master", "local")).startswith("local")


def checkpoint_folder(conf: Mapping[str, object]) -> Location | None:
    """The folder that the session names for what its driver and its executors share, if it names one."""
    context = SparkContext._active_spark_context
    address = (context and context.getCheckpointDir()) or {**conf, **platform_conf()}.get("spark.checkpoint.dir")
    # Hadoop writes a local path as file:/path.
    return Location.of(str(address).removeprefix("file://").removeprefix("file:")) if address else None


def executors_see(spark: SparkSession, path: Location) -> bool:
    """Whether what exists for the driver does for its executors. On a cluster, as many are asked as it has cores."""
    if not path.is_local or str(spark.sparkContext.master).startswith("local"):
        return True
    return all(on_executors(spark, Location.exists, [path] * spark.sparkContext.defaultParallelism))
