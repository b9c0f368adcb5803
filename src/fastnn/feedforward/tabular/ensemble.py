"""What a table estimator has learnt: an encoding, and the weights of several networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..._core._kernels.rows import Rows
from ..._core.params import one_of
from ..._core.portable import reduce_to_fields
from ..._core.records import DOUBLES, SHAPE, array, record, same, saved
from ..._core.targets import outputs_suit_classes
from ..._core.threads import team_for
from ..._core.types import Array
from .._kernels.inference import Ensemble
from .._kernels.network import Network
from .encoding import TableEncoding
from .inputs import NetworkInputs


def lookup_network(inputs: NetworkInputs, sizes: Sequence[int], output: str, loss: str) -> Network:
    """A ReLU network for encoded rows, with zero weights. The `sizes` follow its inputs."""
    activations = ("relu",) * (len(sizes) - 1) + (output,)
    network = Network((len(inputs.shift), *sizes), activations, 1, loss, np.float32)
    network.set_lookup(inputs.starts, inputs.n_ramped, inputs.trend)
    return network


@saved(
    "table_ensemble",
    {
        "encoding": record(TableEncoding),
        "sizes": SHAPE,
        "output": one_of("identity", "exp", "logistic", "softmax"),
        "weights": array("f", 2),
        **dict.fromkeys(["target_shift", "target_scale"], DOUBLES),
    },
)
@dataclass(frozen=True)
class TableEnsemble:
    """The networks' output potentials are averaged, then go through the `output` function. The
    result stands for `result * target_scale + target_shift`."""

    encoding: TableEncoding
    sizes: tuple[int, ...]  # of the hidden layers and the output layer
    output: str
    weights: Array  # a compact vector for each network, on inputs that are centred but not scaled
    target_shift: Array
    target_scale: Array

    __reduce__ = reduce_to_fields

    @cached_property
    def _networks(self) -> Ensemble:
        inputs, networks = NetworkInputs(self.encoding), []
        for weights in self.weights:
            networks.append(network := lookup_network(inputs, self.sizes, self.output, "log_loss"))
            network.assign(weights)
            network.set_scaling(inputs.shift, np.ones(1))
        return Ensemble(networks)

    def outputs(self, positions: Array, n_threads: int | None) -> Array:
        """In float32, before the targets' units are restored."""
        rows, networks = Rows(positions), self._networks
        with team_for(n_threads, networks.work(rows)) as team:
            return networks(rows, team)

    @property
    def n_features(self) -> int:
        return self.encoding.n_columns

    def suits_classes(self, n_classes: int) -> bool:
        return outputs_suit_classes(self.sizes[-1], n_classes)

    def is_consistent(self) -> bool:
        sizes = len(self.encoding.shares), *self.sizes
        return (
            len(self.weights) > 0
            and self.weights.shape[1] == sum((a + 1) * b for a, b in pairwise(sizes))
            and same(self.sizes[-1], len(self.target_shift), len(self.target_scale))
        )
