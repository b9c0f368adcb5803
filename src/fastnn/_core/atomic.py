"""Replacing a fitted model in one step, so that other threads see the old one or the new, whole.

An estimator's state is its `__dict__`. A method that fits runs on a private draft, whose `__dict__`
then takes the place of the estimator's. Any other method runs on a view, which keeps the `__dict__`
that it began with. Neither takes a lock.
"""

from collections.abc import Callable
from functools import wraps
from operator import is_
from types import FunctionType
from typing import Any, TypeVar, cast

from .records import duplicate

Method = TypeVar("Method", bound=Callable[..., Any])
Model = TypeVar("Model")

_ABSENT = object()


def view_of(estimator: Model) -> Model:
    """The estimator as it is now, out of the reach of later fits."""
    view = object.__new__(type(estimator))
    view.__dict__ = estimator.__dict__
    return view


def mark_atomic(wrapper: Any) -> Any:
    """Tell `guard_methods` that this function needs no further wrapper."""
    wrapper._atomic = wrapper  # not True, which `wraps` would hand on to an outer wrapper
    return wrapper


def reads(method: Method) -> Method:
    """Run the method on a view."""

    @wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        view = view_of(self)
        state = view.__dict__
        result = method(view, *args, **kwargs)
        if view.__dict__ is not state:  # it called a method that fits
            self.__dict__ = view.__dict__
        return self if result is view else result

    return cast(Method, mark_atomic(wrapper))


def fits(method: Method) -> Method:
    """Run the method on a draft, and publish the state that it leaves."""

    @wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if hasattr(self, "_original"):  # already a draft
            return method(self, *args, **kwargs)
        draft = object.__new__(type(self))
        draft._original = original = _Original(self)
        draft.__dict__ = original.seen.copy()
        try:
            result = method(draft, *args, **kwargs)
        finally:
            original.hand_edits_to(draft)
            self.__dict__ = draft.__dict__
        return self if result is draft else result

    return cast(Method, mark_atomic(wrapper))


class _Original:
    """The user's estimator, as its draft knows it."""

    __slots__ = "estimator", "seen", "state"

    def __init__(self, estimator: Any) -> None:
        self.estimator, self.state = estimator, estimator.__dict__
        self.seen = self.state.copy()

    def hand_edits_to(self, draft: Any) -> None:
        """Keep what was set during the fit, such as a parameter, unless the fit has set it too."""
        state, seen = self.state.copy(), self.seen
        if len(state) != len(seen) or not all(map(is_, state.values(), seen.values())):
            for name, value in state.items():
                if vars(draft).get(name, _ABSENT) is seen.get(name, _ABSENT):
                    vars(draft)[name] = value
            self.seen = state


def call_back(estimator: Any) -> Any:
    """Publish a copy of the fit so far, and give the user's own estimator to the callback."""
    shown = estimator
    if original := getattr(estimator, "_original", None):
        original.hand_edits_to(estimator)
        shown, original.seen = original.estimator, _settled_state(estimator)
        shown.__dict__ = original.state = original.seen.copy()
    model = shown._model
    answer = estimator.callback(shown)
    if shown._model is not model:
        raise ValueError("A callback cannot change the model; use warm_start between fits.")
    if original:
        original.hand_edits_to(estimator)
    return answer


def _settled_state(estimator: Any) -> dict[str, Any]:
    """Its state, with copies of the weights and curves that training goes on editing."""
    state: dict[str, Any] = vars(estimator).copy()
    state["_model"] = duplicate(state["_model"], _settled)
    return state


def _settled(estimator: Any) -> Any:
    twin = object.__new__(type(estimator))
    twin.__dict__ = _settled_state(estimator)
    return twin


def guard_methods(kind: type) -> None:
    """Wrap the public methods and properties that one of fastnn's own classes defines.

    A method with the word "fit" in its name `fits`, and all else `reads`. Under another
    descriptor, such as `available_if`, a method needs its decorator written out.
    """
    if not kind.__module__.startswith("fastnn."):  # users' methods get the user's own object
        return
    for name, member in list(vars(kind).items()):
        if name.startswith("_"):
            continue
        if type(member) is property and member.fget and not _is_atomic(member.fget):
            setattr(kind, name, member.getter(reads(member.fget)))
        elif isinstance(member, FunctionType) and not _is_atomic(member):
            setattr(kind, name, (fits if "fit" in name.split("_") else reads)(member))


def _is_atomic(function: Any) -> bool:
    return getattr(function, "_atomic", None) is function
