"""What a run gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    folder: Path
    record: dict[str, Any]  # as in run.json

    def summary(self) -> str:
        record = self.record
        lines = [f"Method {record['method']}, scheme {record['scheme']['name']}."]
        for table, counts in record["results"].items():
            lines += [
                f"{sum(counts['source'].values()):,} {'POIs' if table == 'pois' else table}",
                f"  by type    {_counts(counts['type'])}",
                f"  by source  {_counts(counts['source'])}",
            ]
        if score := (record["training"] or {}).get("held_out"):
            lines.append(
                f"On {score['count']:,} held-out labels: accuracy {score['accuracy']:.3f}, "
                f"macro-F1 {score['macro_f1']:.3f}."
            )
        for layer, rows in record["rows"].items():
            if rows["rejected"]:
                lines.append(f"Rejected {rows['rejected']:,} of {rows['in']:,} {layer}: {_counts(rows['reasons'])}.")
        return "\n".join([*lines, *(f"Note: {note}" for note in record["notes"]), f"Results are in {self.folder}"])


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name or '(none)'} {count:,}" for name, count in counts.items())
