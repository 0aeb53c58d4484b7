"""Learning from the buildings that nobody labelled: a teacher that sees every layer labels them for the student.

The student sees only their footprints. It thus meets the ordinary buildings that mappers pass over, which are most of
those that it will be asked about.
"""

import numpy as np

from bfr_training.best.trees import Trees
from bfr_training.data.inputs import INPUTS, model_inputs
from bfr_training.data.known_labels import KnownLabels
from bfr_training.evaluation.calibration import missing_layers
from bfr_training.pretrain.training_set import LabelledCity

MAX_PSEUDO_LABELS, MIN_PSEUDO_LABELS = 1_000, 20  # of one city
TEACHER_EFFORT = 0.3


def pseudo_labelled(city: LabelledCity, teacher: Trees, rng: np.random.Generator) -> LabelledCity | None:
    """Label the city's unlabelled buildings that POIs or parcels reach, or return None if they are few.

    Each class is drawn from the teacher's probabilities, so that its doubt is taught too.
    """
    if not city.unlabelled:
        return None
    buildings = city.unlabelled.take(np.flatnonzero(~missing_layers(city.unlabelled).all(axis=1)))
    if len(buildings.nodes) < MIN_PSEUDO_LABELS:
        return None
    logits = teacher.logits(model_inputs(buildings.columns, INPUTS))
    classes = np.eye(logits.shape[1], dtype=bool)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    labels = KnownLabels(buildings.places, classes, buildings.nodes, np.ones(len(classes), bool))
    return LabelledCity(buildings, labels, is_pseudo_labelled=True)
