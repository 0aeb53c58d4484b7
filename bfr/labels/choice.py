"""Which building each label means: by its own row or outline, by its id, or by where it lies."""

import numpy as np
import pandas as pd

from bfr.labels.tables import NO_NODE
from bfr.labels.verdicts import Verdicts

SAME_OUTLINE = 0.8  # of each shape that the other must cover


def chosen(marks: pd.DataFrame, pairs: pd.DataFrame, verdicts: Verdicts) -> pd.DataFrame:
    """`at` and `node`, for linked marks with all their pairs. A polygon or a repeated id may give several nodes."""
    is_open = marks["node"] == NO_NODE
    facts = marks[["id", "is_area"]].assign(
        id_counts=marks["is_distinctive"] | ~marks["file"].isin(verdicts.foreign_ids),
        place_counts=marks["is_area"] | ~marks["file"].isin(verdicts.coarse_points),
    )
    pairs = pairs.join(facts, on="at").reset_index(drop=True)
    pairs["same_id"] = pairs["building_id"] == pairs["id"]

    # An id outranks a place, but a polygon that takes in its building, and is mostly else, means all that it covers.
    takes_in = pairs["is_area"] & (pairs["covers"] > 0.5) & (pairs["within"] <= 0.5)
    is_zone = marks.index.isin(pairs["at"][pairs["same_id"] & takes_in])
    id_decides = facts["id_counts"] & ~is_zone & ~(marks["is_ambiguous"] & marks["has_place"])
    by_id = marks[is_open & (marks["first_node"] != NO_NODE) & id_decides]

    pairs = pairs[~pairs["at"].isin(by_id.index) & pairs["place_counts"]]
    by_place = _by_place(pairs.assign(same_id=pairs["same_id"] & pairs["id_counts"]))
    nodes = [marks["node"][~is_open], by_id["first_node"], by_id["last_node"][by_id["is_ambiguous"]], by_place]
    return pd.concat(nodes).rename_axis("at").reset_index(name="node")


def _by_place(pairs: pd.DataFrame) -> pd.Series:
    """Nodes by `at`."""
    pairs = pairs.sort_values(["distance", "area", "building_id", "node"])
    same_outline = (pairs["covers"] > SAME_OUTLINE) & (pairs["within"] > SAME_OUTLINE)
    # The first of these that a label meets decides. All but a zone mean one building.
    grounds = {
        "its id, where it says": pairs["same_id"] & (same_outline | ~pairs["is_area"]),
        "nearly its outline": same_outline,
        "a zone": pairs["covers"] > 0.5,
        "a mark on or near it": ~pairs["is_area"] | (pairs["within"] > 0.5),
    }
    pairs["ground"] = np.select(list(grounds.values()), range(len(grounds)), np.nan)
    pairs = pairs[pairs["ground"] == pairs.groupby("at")["ground"].transform("min")]
    pairs = pairs[(pairs["ground"] == list(grounds).index("a zone")) | ~pairs.duplicated("at")]
    return pairs.drop_duplicates(["at", "node"]).set_index("at")["node"]
