from typing_extensions import disjoint_base

from .online import Learner

@disjoint_base
class WinnerLearner(Learner): ...
