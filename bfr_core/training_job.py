"""The hand-over to the trainer, which may run later and on another machine."""

from dataclasses import asdict, dataclass

from bfr_core.errors import InputError
from bfr_core.features import FEATURE_VERSION
from bfr_core.schemes import Scheme
from bfr_core.settings import TrainingSettings
from bfr_core.storage import Location
from bfr_core.work import Stage

JOB_FILE = "training_job.json"


@dataclass(frozen=True)
class TrainingJob:
    graph: Stage
    labels: Stage
    output: Stage
    scheme: Scheme
    settings: TrainingSettings

    def save(self, work: Location) -> None:
        # Folders go by name, because the trainer may mount the run folder elsewhere.
        stages = {name: getattr(self, name).folder.name for name in ("graph", "labels", "output")}
        job = {"stages": stages, "scheme": asdict(self.scheme), "settings": asdict(self.settings)}
        (work / JOB_FILE).write_json({"feature_version": FEATURE_VERSION, **job})

    @classmethod
    def load(cls, work: Location) -> "TrainingJob":
        if not (work / JOB_FILE).exists():
            raise InputError(f"{work.parent} has no graph to train on. Run `bfr run --until graph` with labels first.")
        job = (work / JOB_FILE).read_json()
        if job["feature_version"] != FEATURE_VERSION:
            raise InputError(f"{work.parent} was built by another version of bfr. Use one version on both machines.")
        return cls(
            **{name: Stage(work / folder) for name, folder in job["stages"].items()},
            scheme=Scheme(**{**job["scheme"], "classes": tuple(job["scheme"]["classes"])}),
            settings=TrainingSettings(**job["settings"]),
        )
