"""`bfr check`: what a run would find in its inputs, without Spark and without writing anything."""

from collections.abc import Callable

from bfr.inputs import findings
from bfr.inputs.survey import Inputs, survey
from bfr_core.run_folder import RunFolder, public_names
from bfr_core.settings import Settings
from bfr_core.storage import Location


def check_inputs(settings: Settings, say: Callable[[str], None]) -> None:
    pois_only = bool(settings.pois and not settings.buildings and not settings.osm)
    with survey(settings, pois_only=pois_only, found=lambda layer: say(findings.one_line(layer))) as inputs:
        for line in (*overview(inputs), *(f"Note: {note}" for note in inputs.notes)):
            say(line)
        if settings.out:
            RunFolder(Location.of(settings.out)).check(public_names(inputs.layers), inputs.locations)
    say("Nothing stands in the way of a run.")


def overview(inputs: Inputs) -> list[str]:
    lines = [
        f"scheme: {inputs.scheme.name} ({', '.join(inputs.scheme.classes)})",
        f"projection: {inputs.projection.crs}",
    ]
    if inputs.labels:
        lines.append("classes: " + ", ".join(f"{name} {n:,}" for name, n in inputs.labels.counts.most_common()))
    return lines
