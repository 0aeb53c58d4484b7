"""Work that needs no shuffle, such as reading or writing a file, as one task for each item."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pyspark.sql import SparkSession

from bfr_core.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
TASKS_AT_ONCE = 500  # whose outcomes the driver holds together


def on_executors(spark: SparkSession, work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """Each item's outcome, in order. Spark may run a task twice, so `work` must write the same files each time."""

    def attempt(item: Item) -> Outcome | InputError:
        try:
            return work(item)
        except InputError as fault:  # Spark would try again, and then bury the message in a traceback
            return fault

    for first in range(0, len(items), TASKS_AT_ONCE):
        some = items[first : first + TASKS_AT_ONCE]
        for outcome in spark.sparkContext.parallelize(some, len(some)).map(attempt).collect():
            if isinstance(outcome, InputError):
                raise outcome
            yield outcome
