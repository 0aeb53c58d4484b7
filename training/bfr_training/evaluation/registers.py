"""What to expect of the buildings that no label speaks for: the scores on registers that cover nearly every building.

A model may carry a record for each register, with its `name`, the `layers` that it has of POIs and parcels, and the
`accuracy` and the `accuracy_by_floor_area` with no labels, and the `accuracy_with_labels` with a random fifth of them.
"""

from collections.abc import Sequence
from typing import Any

from bfr_core.store.work import Summary

FIGURES = ("accuracy", "accuracy_by_floor_area", "accuracy_with_labels")


def on_like_registers(registers: Sequence[dict[str, Any]], layers: Sequence[str]) -> Summary | None:
    """Return the lowest and the highest of each figure, among the registers that have or lack POIs as the run does."""
    alike = [register for register in registers if ("pois" in register["layers"]) == ("pois" in layers)]
    if not alike:
        return None
    ranges = {name: [extreme(register[name] for register in alike) for extreme in (min, max)] for name in FIGURES}
    return {"count": len(alike), "with_pois": "pois" in layers, **ranges}
