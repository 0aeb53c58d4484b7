"""What is plain to a person, but too rare among the training cities for the learners to be sure of."""

import numpy as np

from bfr_core.contracts.features import POI_COUNTS
from bfr_core.taxonomy.kinds import KINDS
from bfr_core.taxonomy.schemes import Scheme
from bfr_training.best.read_off import types_of_kinds
from bfr_training.data.columns import by_name

# A building that holds the POI of a hospital, a university or a mall is likely to be one, whatever it looks like.
DECISIVE_ANCHORS = {"hospital": "hospital", "university": "school", "mall": "shop"}  # with their kinds
# No shed or garage is three floors high, however small its footprint, unless it is a car park.
SHED_HEIGHTS, TALL_SHED_LOG_ODDS = (6.0, 9.0), (0.0, -4.0)  # metres, and what each adds


def anchor_log_odds(columns: np.ndarray, scheme: Scheme) -> np.ndarray:
    """Return, by building and type, how many kinds of decisive anchor of that type the building holds."""
    column = by_name(columns)
    held = np.column_stack([column[f"anchor_held_{anchor}"] > 0 for anchor in DECISIVE_ANCHORS])
    return held @ types_of_kinds(scheme)[[KINDS.index(kind) for kind in DECISIVE_ANCHORS.values()]]


def height_log_odds(columns: np.ndarray, scheme: Scheme) -> np.ndarray:
    column = by_name(columns)
    too_tall = np.interp(np.nan_to_num(column["height"]), SHED_HEIGHTS, TALL_SHED_LOG_ODDS)
    too_tall[column[POI_COUNTS["parking"]] > 0] = 0
    return np.outer(too_tall, types_of_kinds(scheme)[KINDS.index("garage")])


def parcel_log_odds(columns: np.ndarray, scheme: Scheme) -> np.ndarray:
    """Return, by building and type, 1 for the type of the building's parcel."""
    return np.equal.outer(by_name(columns)["parcel_kind"], np.arange(len(KINDS))) @ types_of_kinds(scheme)
