"""Reading one scheme's types off a prediction in another."""

import numpy as np

from bfr_core.contracts.features import POI_COUNTS
from bfr_core.taxonomy.kinds import KINDS, USUAL_SHARE
from bfr_core.taxonomy.schemes import BUILT_IN, ELEVEN, FINE_CLASSES, OTHER, SEVEN, SIX, Scheme
from bfr_training.data.columns import COLUMNS, by_name

USUAL = np.array([USUAL_SHARE[kind] for kind in KINDS])
# One POI or parcel of a kind weighs this much, against 1 for all that is usual in the class.
EVIDENCE_WEIGHT = 4.0
DOUBT = 0.03  # that the POIs tell a restaurant from a shop
LARGEST_RESTAURANT = 2_000.0  # m² of footprint
NO_EVIDENCE = np.full((1, len(COLUMNS)), np.nan, np.float32)


def transition(old: Scheme, new: Scheme, columns: np.ndarray = NO_EVIDENCE) -> np.ndarray:
    """By building (or one for all), old type and new type: the share of the old that goes to the new.

    What the new scheme has no class for goes to OTHER. Where it lacks even that, a row sums to less than 1.
    """
    if old.class_of == new.class_of or not (old.class_of and new.class_of):
        types, meanings = old.types, old.label_meanings
        shares = np.array([np.isin(types, meanings.get(name, ())) for name in new.types], float).T
        shares = _divided(shares)[None]
    elif old == ELEVEN and new in BUILT_IN.values():
        shares = _by_table(new, columns)
    else:
        shares = _by_kinds(old, new, columns)
    if new.class_of and OTHER in new.types:
        shares = shares + (1 - shares.sum(axis=2, keepdims=True)).clip(0) * (np.array(new.types) == OTHER)
    return shares


def coarse_groups(scheme: Scheme) -> np.ndarray:
    """By type and type: whether `six` takes the two for one."""
    groups = [row[SIX.name] for row in FINE_CLASSES] if scheme == ELEVEN else scheme.types
    return np.equal.outer(groups, groups)


def types_of_kinds(scheme: Scheme) -> np.ndarray:
    """By kind and type: 1 where the type takes in the kind."""
    return np.array([[kind in kinds for kind in KINDS] for kinds in map(scheme.kinds_of, scheme.types)], float).T


def _by_table(new: Scheme, columns: np.ndarray) -> np.ndarray:
    """A retail building is a restaurant if most of its retail POIs serve food, unless it is a mall or as large."""
    table = np.array([[row[new.name] == name for name in new.types] for row in FINE_CLASSES], float)
    if new != SEVEN:
        return table[None]
    column = by_name(columns)
    count = {kind: column[POI_COUNTS[kind]] for kind in ELEVEN.kinds_of("retail")}
    is_mall = (column["anchor_held_mall"] > 0) | (column["area"] > LARGEST_RESTAURANT)
    restaurant = np.where((2 * count["food"] > sum(count.values())) & ~is_mall, 1 - DOUBT, DOUBT)
    shares, retail = np.tile(table, (len(columns), 1, 1)), ELEVEN.types.index("retail")
    shares[:, retail, SEVEN.types.index("restaurant")] = restaurant
    shares[:, retail, SEVEN.types.index("retail")] = 1 - restaurant
    return shares


def _by_kinds(old: Scheme, new: Scheme, columns: np.ndarray) -> np.ndarray:
    """Through the kinds that the two share. Where a class splits, the building's own POIs and parcel decide."""
    column, members = by_name(columns), types_of_kinds(old).T
    evidence = np.nan_to_num(np.column_stack([column[name] for name in POI_COUNTS.values()]))
    evidence += np.equal.outer(column["parcel_kind"], np.arange(len(KINDS)))
    weights = _divided(members * USUAL) + EVIDENCE_WEIGHT * members * evidence[:, None]
    return _divided(weights) @ _divided(types_of_kinds(new))


def _divided(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=-1, keepdims=True).clip(1e-9)
