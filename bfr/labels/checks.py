"""What can be found wrong with a file of labels before it is matched."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from bfr.inputs.layer import Layer
from bfr.labels.ids import ENOUGH_TO_JUDGE, is_distinctive
from bfr.labels.sources import LabelSource
from bfr_core.errors import InputError, listed
from bfr_core.geo.repair import POLYGON
from bfr_core.limits import MAX_CLASSES
from bfr_core.parsing.cells import count_values
from bfr_core.parsing.headers import plain

PLACES_SAMPLED = 20_000
MOST_ID_PAIRS = 10**12  # each batch of labels scans the buildings. Beyond this, the matching tells sooner.


def spread_over(tables: Iterable[pa.Table], rows: int, at_most: int) -> Iterator[pa.Table]:
    """Of each batch, the same share, which leaves about `at_most` of so many `rows`."""
    step = max(-(-rows // at_most), 1)
    return (table.take(np.arange(0, len(table), step)) for table in tables)


def places_matter(file: Layer, buildings: Layer) -> bool:
    """Not if all but a few of the places are points with an id that tells their building beyond doubt."""
    if "id" not in file.columns or not file.parts[0].has_geometry:
        return True
    rows = pa.concat_tables(spread_over(file.read("id", "geometry"), file.rows, PLACES_SAMPLED))
    rows = rows.filter(rows["geometry"].is_valid())
    is_area = shapely.get_dimensions(shapely.from_wkb(rows["geometry"].to_numpy(), on_invalid="fix")) == POLYGON
    ids = rows["id"].filter(~is_area & is_distinctive(rows["id"])).combine_chunks()
    namesakes = Counter[str]()
    for table in buildings.read("id") if len(ids) else ():
        namesakes.update(count_values(table["id"].filter(pc.is_in(table["id"], ids))))
    settled = sum(namesakes[name] == 1 for name in ids.to_pylist())
    return len(rows) - settled >= min(ENOUGH_TO_JUDGE, settled)


def require_classes(counts: Counter[str], origin: str) -> None:
    if not counts:
        raise InputError(f"{origin} holds no label.")
    if len(counts) > MAX_CLASSES:
        raise too_many_labels(origin, f"{len(counts):,}")
    if garbled := [name for name in counts if _mixes_alphabets(name)]:
        raise InputError(f"{origin}: {listed(garbled)} look garbled. Give --labels-encoding, such as gbk.")


def too_many_labels(origin: str, count: str) -> InputError:
    return InputError(f"{origin} has {count} different labels. The limit is {MAX_CLASSES}.")


def require_known_ids(file: Layer, source: LabelSource, buildings: Layer) -> None:
    """For a file without places. Where buildings are unread, its ids may all be theirs."""
    _require_one_id(file, buildings)
    if buildings.unread or file.rows * buildings.rows > MOST_ID_PAIRS:
        return
    examples: list[str] = []
    for table in file.read("row", "id"):
        ids = pa.array(source.rows_in(table)["id"].dropna(), pa.string())
        if any(pc.any(pc.is_in(theirs["id"], ids)).as_py() for theirs in buildings.read("id")):
            return
        examples = examples or ids[:2].to_pylist()
    raise InputError(
        f"{file.origin}: no label matches a building in {buildings.origin}. Its ids are like "
        f"{listed(examples) or 'blanks'}, and the buildings' like "
        f"{listed(next(buildings.read('id'))['id'].drop_null()[:2].to_pylist()) or 'blanks'}."
    )


def _require_one_id(file: Layer, buildings: Layer) -> None:
    theirs, taken = plain(file.columns.get("id", "")), buildings.columns.get("id", "")
    namesakes = [name for name in buildings.parts[0].source.schema.names if plain(name) == theirs]
    if namesakes and theirs != plain(taken) and "id" not in buildings.settings.columns:
        raise InputError(
            f"{file.origin} names buildings by {namesakes[0]!r}, but their id was taken from {taken!r}. "
            "Say which the labels mean with --buildings-columns id=NAME."
        )


def _mixes_alphabets(name: str) -> bool:
    """The GBK bytes of 住宅 and 医院 happen to be valid UTF-8, for letters of two unrelated alphabets."""
    alphabets = {unicodedata.name(char, "").partition(" ")[0] for char in name}
    return len(alphabets) > 1 and all(0x370 <= ord(char) < 0x800 for char in name)
