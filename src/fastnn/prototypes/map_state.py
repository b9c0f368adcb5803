"""What a map has learnt, as it is saved."""

from dataclasses import dataclass

from .._core.records import (
    record,
    saved,
)
from .codebook import Prototypes
from .grid import Grid
from .metric import (
    SCALING,
    Scaling,
    suits_features,
)
from .schedules import TrainingProgress

MAP_FIELDS = {
    "prototypes": record(Prototypes),
    "grid": record(Grid),
    "progress": record(TrainingProgress),
    "scaling": SCALING,
}


@saved("map", MAP_FIELDS, added={"scaling": None}, stored_as={"progress": "course"})
@dataclass(frozen=True)
class MapState:
    prototypes: Prototypes
    grid: Grid
    progress: TrainingProgress
    scaling: Scaling

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def is_consistent(self) -> bool:
        return len(self.prototypes) == self.grid.n_units and suits_features(
            self.scaling, self.n_features
        )
