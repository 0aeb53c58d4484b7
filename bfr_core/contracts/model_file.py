"""A model on disk: NumPy's zip of plain arrays, one of which is a JSON description. Reading it runs no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from typing import Any

import numpy as np

from bfr_core.contracts.earlier_models import in_present_format
from bfr_core.contracts.features import FEATURE_VERSION
from bfr_core.errors import InputError
from bfr_core.limits import MAX_MODEL_BYTES
from bfr_core.settings import GraphSettings
from bfr_core.store.storage import Arrays, Location
from bfr_core.taxonomy.schemes import Scheme

MODEL_FORMAT = 3
MODEL_FILE = "model.npz"
FLOORS = "floors/"  # begins the names of the floors model's arrays, which a model may lack
NO_MODEL = "none"
CHANCE_MATCHES = 3  # so many footprints of another city may have the fingerprints of a model's own by chance


def shipped_model() -> Location:
    return Location.of(str(files("bfr_core") / "data" / MODEL_FILE))


@contextmanager
def whole_model(file: Location) -> Iterator[None]:
    """While a model is taken apart: a part that is absent or of the wrong form raises InputError."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged: a part of the model is missing. Copy it again, or remake it.") from error


@dataclass(frozen=True)
class ModelFile:
    scheme: Scheme
    description: dict[str, Any]
    arrays: Arrays

    @property
    def graph_settings(self) -> GraphSettings:
        """Those that shaped the inputs that it was trained on."""
        return GraphSettings(**self.description["graph"])

    @property
    def floors(self) -> Arrays:
        """The floors model's arrays, or none."""
        return arrays_under(self.arrays, FLOORS)

    def with_floors(self, floors: Arrays) -> "ModelFile":
        """The same model for the types, with these arrays for the floors."""
        for_types = {name: array for name, array in self.arrays.items() if not name.startswith(FLOORS)}
        return replace(self, arrays=for_types | {FLOORS + name: array for name, array in floors.items()})

    def save(self, file: Location) -> None:
        header = {"product": "bfr", "format_version": MODEL_FORMAT, "feature_version": FEATURE_VERSION}
        header |= {"scheme": asdict(self.scheme.portable), "description": self.description}
        file.write_arrays({"header": np.array(json.dumps(header).encode()), **self.arrays})

    @classmethod
    def load(cls, file: Location) -> "ModelFile":
        header, arrays = cls.header_of(file)
        with whole_model(file):
            if header["format_version"] > MODEL_FORMAT:
                raise InputError(f"{file} was written by a later version of bfr. Upgrade bfr.")
            if header["feature_version"] != FEATURE_VERSION:
                raise InputError(f"{file} was trained on other features than this bfr computes. Make it again.")
            header, arrays = in_present_format(header, arrays)
            GraphSettings(**header["description"]["graph"])
            if lacking := {"fingerprints", "city_profiles", "calibration"} - arrays.keys():
                raise KeyError(lacking)
            return cls(Scheme.from_json(header["scheme"]), header["description"], arrays)

    @staticmethod
    def header_of(file: Location) -> tuple[dict[str, Any], Arrays]:
        """Of a model of any version, with its other arrays."""
        if not file.exists() or file.is_folder():
            raise InputError(
                f"{file} is no file. --model takes a run's {MODEL_FILE}, one from `bfr pretrain`, or none."
            )
        try:
            arrays = file.read_arrays(MAX_MODEL_BYTES)
            header = json.loads(arrays.pop("header").item())
            if header["product"] == "bfr":
                return header, arrays
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError(f"{file} is not a model of bfr's, is damaged, or unpacks to over {MAX_MODEL_BYTES:,} bytes.")


def arrays_under(arrays: Arrays, prefix: str) -> Arrays:
    """Return the arrays whose names begin with the prefix, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def numbered_parts(arrays: Arrays, name: str, separator: str = "/") -> list[Arrays]:
    """Return the arrays under `name0/`, `name1/` and so on."""
    parts: list[Arrays] = []
    while part := arrays_under(arrays, f"{name}{len(parts)}{separator}"):
        parts.append(part)
    return parts
