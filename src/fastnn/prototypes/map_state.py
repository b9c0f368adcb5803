"""What a map has learnt, as it is saved."""

from dataclasses import dataclass, field

from .._core.params import NONE
from .._core.records import (
    MATRIX,
    record,
    saved,
)
from .._core.types import Array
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
    "tally": NONE | MATRIX,
}


@saved("map", MAP_FIELDS, added={"scaling": None, "tally": None}, stored_as={"progress": "course"})
@dataclass(frozen=True)
class MapState:
    prototypes: Prototypes
    grid: Grid
    progress: TrainingProgress
    scaling: Scaling
    tally: Array | None = field(default=None, kw_only=True)  # see `unit_spreads`

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def is_consistent(self) -> bool:
        n_units, tally = self.grid.n_units, self.tally
        return (
            len(self.prototypes) == n_units
            and suits_features(self.scaling, self.n_features)
            and (tally is None or (tally.shape == (n_units, 2) and tally[:, 0].min() >= 0))
        )
