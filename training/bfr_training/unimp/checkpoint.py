"""The state of a fit, in a form that outlives a kill: plain arrays, and no pickle."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.optim import Optimizer

from bfr_core.store.storage import Location


@dataclass
class Checkpoint:
    modules: Module  # every set of weights that the fit keeps
    optimiser: Optimizer
    rng: np.random.Generator  # draws the batches
    generators: dict[str, torch.Generator]  # draw dropout and noise, by the type of their device
    step: int = 0
    curve: list[dict[str, Any]] = field(default_factory=list)

    @property
    def best_step(self) -> int:
        """The step with the lowest validation loss, and the latest of equals."""
        if not self.curve:
            return self.step
        return min(reversed(self.curve), key=lambda point: point["validation_loss"])["step"]

    def save(self, file: Location) -> None:
        tensors = {f"modules/{name}": weights for name, weights in self.modules.state_dict().items()}
        tensors |= {f"generators/{name}": generator.get_state() for name, generator in self.generators.items()}
        for parameter, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{parameter}/{name}": moment for name, moment in moments.items()}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        plain = json.dumps({"step": self.step, "curve": self.curve, "rng": self.rng.bit_generator.state})
        file.write_arrays(arrays | {"plain": np.array(plain)})

    def restore(self, file: Location) -> None:
        """The file may come from another type of device, whose generator then stays as it is."""
        arrays = file.read_arrays()
        plain = json.loads(arrays.pop("plain").item())
        self.step, self.curve, self.rng.bit_generator.state = plain["step"], plain["curve"], plain["rng"]
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, array in arrays.items():
            part, name = key.split("/")
            parts[part][name] = torch.tensor(array)
        self.modules.load_state_dict(parts.pop("modules"))
        for name, state in parts.pop("generators").items():
            if name in self.generators:
                self.generators[name].set_state(state)
        moments = {int(parameter): part for parameter, part in parts.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
