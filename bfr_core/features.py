"""The columns of the graph's node table, declared once for its writer and its readers."""

from bfr_core.kinds import KINDS

# Raise it when a feature keeps its name and changes its meaning.
FEATURE_VERSION = 1

SHAPE_FEATURES = ("radius", "orientation", "rectangle_area", "compactness", "complexity", "shape")
FOOTPRINT_FEATURES = ("height", *SHAPE_FEATURES, "density")
POI_COUNTS = {kind: f"poi_{kind}" for kind in KINDS}
