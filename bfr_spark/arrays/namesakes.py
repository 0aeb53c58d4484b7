"""From matches between names to matches between POIs, of which many may share one name."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bfr_core.limits import MAX_REACH
from bfr_spark.arrays.jaro_winkler import most_similar


def kinds_by_similar_name(asked: pd.DataFrame, known: pd.DataFrame, threshold: float, weight: float) -> pd.DataFrame:
    """`key` and `kind` of each asked POI with a similar known one. Ties: the nearest, the lowest id, the key."""
    asked_name, asked_names = pd.factorize(asked["name"].to_numpy())
    known_name, known_names = pd.factorize(known["name"].to_numpy())
    pairs = most_similar(asked_names, known_names, threshold, weight)
    if pairs.empty:
        return known[["key", "kind"]].iloc[:0]

    tries = asked[["key", "x", "y"]].assign(asked=asked_name).merge(pairs, on="asked")
    rivals = known.assign(known=known_name)[np.isin(known_name, pairs["known"])]
    rivals = rivals.sort_values(["id", "key"]).drop_duplicates(["known", "x", "y"])
    distance, rival = nearest_in_group(rivals[["x", "y", "known"]].to_numpy(), tries[["x", "y", "known"]].to_numpy())
    winners = tries.assign(distance=distance.round(6), rival=rival).sort_values(["distance", "rival"])
    winners = winners.drop_duplicates("key")
    return pd.DataFrame({"key": winners["key"].to_numpy(), "kind": rivals["kind"].to_numpy()[winners["rival"]]})


def nearest_in_group(points: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of (x, y, group): the distance to the nearest point of the group, and the first that is so near."""
    apart = np.array([1, 1, 4 * MAX_REACH])  # the group is a third axis, too long for any search to cross
    tree = KDTree(points * apart)
    distance, nearest = tree.query(asked * apart, k=2)
    tied = np.flatnonzero(distance[:, 1] - distance[:, 0] < 1e-6)
    nearest[tied, 0] = [min(near) for near in tree.query_ball_point(asked[tied] * apart, distance[tied, 0] + 1e-6)]
    return distance[:, 0], nearest[:, 0]
