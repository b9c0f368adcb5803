"""The curves of training."""

from collections.abc import Iterable
from typing import Any

from .._core.records import LIST, saved


class Curve:
    """A list that only grows. A copy shares its storage, yet neither sees what the other appends.

    A stream copies its curve at every step, which must not take longer as the stream goes on.
    """

    __slots__ = "_length", "_values"

    def __init__(self, values: list[float], length: int) -> None:
        self._values, self._length = values, length

    def append(self, value: float) -> None:
        self._values.append(value)
        self._length += 1
        if len(self._values) != self._length:  # a copy got there first
            self._values = [*self._values[: self._length - 1], value]

    def copy(self) -> "Curve":
        return Curve(self._values, self._length)

    def tolist(self) -> list[float]:
        return self._values[: self._length]


def _fields(history: "History") -> dict[str, Any]:
    return {**vars(history), "loss": history.loss.tolist()}


@saved(
    "history",
    dict.fromkeys(["loss", "validation_loss", "validation_score"], LIST),
    to_fields=_fields,
)
class History:
    """The loss and the validation results of each epoch."""

    def __init__(
        self,
        loss: Iterable[float] = (),
        validation_loss: Iterable[float] = (),
        validation_score: Iterable[float] = (),
    ) -> None:
        self.loss = Curve(values := [*loss], len(values))
        self.validation_loss, self.validation_score = [*validation_loss], [*validation_score]

    def __reduce__(self) -> tuple[Any, ...]:
        return History, tuple(_fields(self).values())

    def successor(self) -> "History":
        twin = History((), self.validation_loss, self.validation_score)
        twin.loss = self.loss.copy()
        return twin


def loss_curve(estimator: Any) -> list[float]:
    """The loss of each epoch."""
    history: History = estimator._fitted().history
    return history.loss.tolist()
