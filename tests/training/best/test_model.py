import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from bfr_core.contracts.model_file import ModelFile, shipped_model
from bfr_core.errors import InputError
from bfr_core.store.storage import Location
from bfr_core.taxonomy.schemes import ELEVEN
from bfr_training.best.model import Model
from tests.support.graphs import QUICK_BEST


def loaded(file):
    return Model.load(file, QUICK_BEST, torch.device("cpu"))


def test_a_model_knows_its_training_buildings_and_holds_no_id_or_coordinate(abroad, model):
    assert abroad.trained(abroad.labels[:0], "best", model=model).summary["buildings_known_to_model"] == 1500
    stored = b"".join(array.tobytes() for array in ModelFile.load(model).arrays.values())
    for name in ("node", "x", "y"):
        values = abroad.nodes[name].to_numpy()[:50]
        assert not any(value.tobytes() in stored or str(value).encode() in stored for value in values)
        assert sum(np.float32(value).tobytes() in stored for value in values) < 3  # four bytes may match by chance


def test_the_shipped_model_is_small_credited_and_has_held_out_cities():
    shipped = loaded(shipped_model())
    assert len(shipped_model().read_bytes()) < 25e6
    assert shipped.scheme == ELEVEN
    assert "OpenStreetMap" in shipped.credits[0]
    assert len(shipped.city_profiles) == len(np.unique(shipped.unseen["city"])) > 140
    assert {"pois" in register["layers"] for register in shipped.registers} == {True, False}


def test_applying_a_model_imports_none_of_the_slow_libraries():
    slow = {"lightgbm", "sklearn"}
    program = f"import sys, bfr_training.job; print(*{slow} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format_version": 99}, "later version"),
        ({"feature_version": 0}, "other features"),
        ({"description": {"inputs": ["colour"], "graph": {}}}, "other features"),
        ({"product": "other"}, "not a model"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(model, tmp_path, change, complaint):
    arrays, file = model.read_arrays(), Location.of(str(tmp_path / "model.npz"))
    file.write_arrays(arrays | {"header": np.array(json.dumps(json.loads(arrays["header"].item()) | change).encode())})
    with pytest.raises(InputError, match=complaint):
        loaded(file)


def test_a_damaged_model_or_one_with_a_pickle_is_refused(model, tmp_path):
    np.savez(tmp_path / "pickled.npz", **model.read_arrays(), extra=np.array([{}], object))
    (tmp_path / "cut.npz").write_bytes(model.read_bytes()[:-500])
    (tmp_path / "empty.npz").touch()
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="not a model"):
            loaded(Location.of(str(file)))
