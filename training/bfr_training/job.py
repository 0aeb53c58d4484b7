"""Train UniMP on the graph in a run folder, and predict every building."""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import torch

from bfr_core.accuracy import assess, confusion_matrix
from bfr_core.errors import InputError
from bfr_core.settings import TrainingSettings
from bfr_core.storage import Location
from bfr_core.training_job import TrainingJob
from bfr_core.work import Summary
from bfr_training.encoding import Encoder
from bfr_training.fit import class_weights, fit
from bfr_training.graph_tables import GraphTables
from bfr_training.patches import Patches
from bfr_training.predict import held_out, write_predictions
from bfr_training.split import Role, Split
from bfr_training.unimp import UniMP


def train(job: TrainingJob, out: Location) -> Summary:
    settings, classes = job.settings, job.scheme.classes
    device = _repeatable_device(settings)
    graph = GraphTables(job.graph.folder)
    split = Split.of((job.labels / "labels").dataset().to_table(), classes, settings)
    weights = class_weights(split.labels[split.roles == Role.TRAIN], len(classes), settings.class_weight_power)

    encoder = Encoder(job.scheme, graph)

    with TemporaryDirectory(prefix="bfr-patches-") as scratch:
        patches = Patches(graph, encoder, split, settings.layers, Path(scratch))
        first = patches.load(0)
        model = UniMP(first.features.shape[1], first.edge_features.shape[1], len(classes), settings).to(device)
        history = fit(model, patches, weights.to(device), encoder.measures, settings)
        write_predictions(model, patches, classes, out / "verdicts" / "part-0.parquet")
        tested = held_out(model, patches, classes)

    (out / "held_out.parquet").write_table(tested)
    predicted, true = (pc.index_in(tested[name], pa.array(classes)).to_numpy() for name in ("type", "label"))
    return {
        "device": device.type,
        "labels": {role.name.lower(): int((split.roles == role).sum()) for role in Role if role},
        "held_out": assess(confusion_matrix(predicted, true, len(classes)), classes) if len(tested) else None,
        **history,
    }


def _repeatable_device(settings: TrainingSettings) -> torch.device:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS is repeatable only with this
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(settings.seed)
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("training.device is cuda, but PyTorch finds no GPU on this machine.")
    return torch.device("cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bfr_training", description=__doc__)
    parser.add_argument("folder", help="a run folder that `bfr run --until graph` has written")
    try:
        job = TrainingJob.load(Location.of(parser.parse_args().folder) / "work")
        if not job.output.done:
            job.output.run(lambda out: train(job, out))
    except InputError as error:
        print(f"bfr: {error}", file=sys.stderr)
        return 2
    return 0
