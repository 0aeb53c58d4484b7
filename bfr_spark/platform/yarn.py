"""What YARN asks of a driver in one of its containers, as in cluster deploy mode."""

import os
from collections.abc import Mapping
from pathlib import Path

from pyspark import SparkContext

from bfr_spark.platform.cluster import platform_conf
from bfr_spark.platform.session import sedona_session


def register_with_yarn(conf: Mapping[str, object]) -> None:
    """Starts the session now, with `conf`, if the driver is in a container.

    YARN knows of a driver only through its session. It fails one that has none after 100 seconds, or that ends without
    one, whatever its status.
    """
    given = platform_conf()
    is_in_container = given.get("spark.master") == "yarn" and given.get("spark.submit.deployMode") == "cluster"
    if is_in_container and not SparkContext._active_spark_context:
        with sedona_session(conf, Path(os.devnull)):  # a platform's session is left running
            pass
