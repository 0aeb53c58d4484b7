"""Every setting and its default.

These are plain dataclasses so that the trainer can read them on a bare GPU image. The command line checks
them with pydantic, which takes its bounds from each field's metadata.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

Method = Literal["best", "beijing", "nanjing"]
Until = Literal["ingest", "pois", "rules", "graph", "train"]
SPATIAL_LAYERS = ("buildings", "pois", "parcels", "roads")
LAYERS = (*SPATIAL_LAYERS, "labels")


def bounded(default: float, **bounds: float) -> Any:
    return field(default=default, metadata=bounds)


class Section:
    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False, "coerce_numbers_to_str": True}  # noqa: RUF012


@dataclass(frozen=True)
class LayerSettings(Section):
    path: str
    crs: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class NameSettings(Section):
    # The paper asks for more than 0.85 of a library that rounds to two decimals first.
    min_similarity: float = bounded(0.855, gt=0, le=1)
    prefix_weight: float = bounded(0.1, ge=0, lt=0.25)


@dataclass(frozen=True)
class RuleSettings(Section):
    parcel_share: float = bounded(0.5, ge=0, lt=1)
    max_buffer: float = bounded(100.0, ge=0, le=1000)


@dataclass(frozen=True)
class GraphSettings(Section):
    density_radius: float = bounded(100.0, gt=0, le=2000)
    poi_distance: float = bounded(10.0, ge=0, le=1000)
    poi_reach: float = bounded(1000.0, gt=0)
    floor_height: float = bounded(3.0, gt=0)


@dataclass(frozen=True)
class TileSettings(Section):
    size: float = bounded(2000.0, ge=10)
    margin: float = bounded(300.0, ge=0)


@dataclass(frozen=True)
class TrainingSettings(Section):
    seed: int = bounded(0, ge=0, lt=2**32)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    layers: int = bounded(2, ge=1, le=4)
    heads: int = bounded(4, ge=1)
    head_width: int = bounded(16, ge=1)
    dropout: float = bounded(0.1, ge=0, lt=1)
    learning_rate: float = bounded(0.001, gt=0)
    max_steps: int = bounded(2000, ge=1)
    validate_every: int = bounded(10, ge=1)
    patience: int = bounded(500, ge=1)
    hidden_share: float = bounded(0.3, gt=0, le=1)
    tiles_per_step: int = bounded(4, ge=1)
    labels_per_step: int = bounded(192, ge=1)
    class_weight_power: float = bounded(0.5, ge=0, le=1)
    validation_share: float = bounded(0.1, ge=0, le=0.4)
    test_share: float = bounded(0.1, ge=0, le=0.4)


@dataclass(frozen=True)
class Settings(Section):
    out: str
    buildings: LayerSettings | None = None
    pois: LayerSettings | None = None
    parcels: LayerSettings | None = None
    roads: LayerSettings | None = None
    labels: LayerSettings | None = None
    scheme: str | None = None
    method: Method = "best"
    until: Until | None = None
    names: NameSettings = NameSettings()
    rules: RuleSettings = RuleSettings()
    graph: GraphSettings = GraphSettings()
    tiles: TileSettings = TileSettings()
    training: TrainingSettings = TrainingSettings()
    spark: dict[str, str | bool] = field(default_factory=dict)
