"""Check that the Spark which would start is one that bfr can use, without starting it."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from bfr_core.errors import InputError

NO_CONNECT = "bfr needs a classic Spark session, and cannot work through Spark Connect."


def require_spark_home(spark_version: str) -> None:
    """pyspark starts the Spark in SPARK_HOME, whatever its own version is."""
    if (home := os.environ.get("SPARK_HOME")) is None:
        return
    cure = f"Unset it, or point it at a Spark {spark_version}."
    jars = " ".join(jar.name for jar in Path(home, "jars").glob("spark-core_*.jar"))
    version = re.search(r"spark-core_[\d.]+-(\d+\.\d+)", jars)
    if not version or not os.access(Path(home, "bin", "spark-submit"), os.X_OK):
        raise InputError(f"SPARK_HOME ({home}) holds no working Spark. {cure}")
    if version[1] != spark_version:
        raise InputError(f"SPARK_HOME ({home}) holds Spark {version[1]}, but pyspark is {spark_version}. {cure}")


def require_winutils() -> None:
    """Without them, Hadoop on Windows can write no file."""
    home = Path(os.environ.get("HADOOP_HOME", ""))
    if sys.platform == "win32" and not (home.is_absolute() and (home / "bin" / "winutils.exe").is_file()):
        raise InputError(
            "Spark on Windows needs Hadoop's winutils.exe and hadoop.dll. Put them in the folder `bin` of "
            "HADOOP_HOME, and that folder on PATH. Or run bfr under WSL."
        )


def refuse_connect(conf: Mapping[str, object]) -> None:
    if "SPARK_REMOTE" in os.environ:  # its value may hold a token
        raise InputError(f"{NO_CONNECT} Unset SPARK_REMOTE.")
    if "SPARK_CONNECT_MODE_ENABLED" in os.environ:  # pyspark's mark of an active session
        raise InputError(f"{NO_CONNECT} Stop the Connect session, and unset SPARK_CONNECT_MODE_ENABLED.")
    if "spark.remote" in conf:
        raise InputError(f"{NO_CONNECT} Remove the setting spark.remote.")
