"""Which rounds an annealing run makes, and the best reads that they find.

To fill a time limit, a search anneals a population from random states, and then refines it by
thermal cycling (Möbius et al., 1997): it reheats the reads part of the way, cools them again, and
keeps what is better. Rounds that bring nothing get longer, and after several it restarts.
"""

import itertools
import math
import time
import warnings
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from .._core._kernels.team import Team
from .._core.threads import team_for
from .._core.types import Array
from ._kernels.packed import PACK
from .annealer import Annealer, AnnealResult
from .reads import Reads

# These were tuned on Gset's graphs and on dense QUBOs, for the time to the best known energy.
FIRST_SWEEPS = 250  # few, since a short round may reach the target
GROWTH = 1.12  # of the sweeps, after each cycle that does not lower the best energy
REHEATS = 0.3, 0.1, 0.4, 0.2  # where on the schedule a cycle starts: no one place suits all
PATIENCE = 6  # such cycles in a row, before a restart
RESTART_COST = 2  # the time that a restart needs to be worth making, over the last one's
# With a set number of sweeps, given states are first reheated for as many again.
START_SHARE = 1 / len(REHEATS)
PASS_SWEEPS = 30  # a crossover or a descent costs about as much as this many sweeps


class Search:
    """Rounds of `annealer`, of which the best `n_kept` reads are returned. It runs once."""

    def __init__(
        self,
        annealer: Annealer,
        n_kept: int,
        deadline: float,
        executor: Executor | None = None,
        verbose: int = False,
    ) -> None:
        self._annealer, self._space, self._n_kept = annealer, annealer.space, n_kept
        self._deadline, self._executor, self._verbose = deadline, executor, verbose
        self._rng = np.random.default_rng(annealer.seed)
        self._kept: Reads | None = None
        self._next_read, self._longest, self._last_sweeps = 0, 0, 0
        self._on_target = False
        self._lowest = math.inf, math.inf
        self._bar: Any = None

    def run(
        self, starts: Array | None, n_sweeps: int | None, *, repeat: bool, reheat: bool
    ) -> AnnealResult:
        """One round of `n_sweeps`, or `repeat` it; without `n_sweeps`, fill the time.

        No read ends worse than its start. With `reheat`, starts are refined before they are melted.
        """
        if self._verbose:
            from tqdm import tqdm

            self._bar = tqdm(desc="anneal", total=None if repeat else n_sweeps, unit="sweep")
        try:
            if n_sweeps is None:
                self._fill_time(starts, reheat)
            else:
                self._anneal(starts, n_sweeps, repeat, reheat)
        finally:
            if self._bar is not None:
                self._bar.close()
        complete = not repeat and self._last_sweeps == n_sweeps
        return self._result("n_sweeps" if complete else "max_time")

    def _anneal(self, starts: Array | None, n_sweeps: int, repeat: bool, reheat: bool) -> None:
        refined = None if starts is None else self._settled(Reads.of(self._space, starts))
        if refined is not None and reheat:
            short = math.ceil(START_SHARE * n_sweeps)
            if self._bar is not None and not repeat:
                self._bar.total += len(REHEATS) * short
            for place in REHEATS:
                if not self._on_target:
                    found = self._round(refined.rows, short, place, START_SHARE)
                    refined = self._combined(found, refined)
        if refined is not None and self._on_target:
            self._keep(self._settled(refined))
            return
        while True:
            started = time.monotonic()
            found = self._round(starts, n_sweeps)
            self._keep(found if refined is None else self._settled(self._combined(found, refined)))
            refined = None
            if not repeat or self._is_over(started):
                return

    def _fill_time(self, starts: Array | None, reheat: bool) -> None:
        n_sweeps = FIRST_SWEEPS
        while True:
            restarted = started = time.monotonic()
            reads = self._population(starts, n_sweeps, reheat)
            idle, places = 0, itertools.cycle(REHEATS)
            while not (is_over := self._is_over(started)):
                started, before = time.monotonic(), reads.lowest
                if idle >= PATIENCE and self._deadline - started > RESTART_COST * (
                    started - restarted
                ):
                    break
                reads = self._combined(self._round(reads.rows, n_sweeps, next(places)), reads)
                reads = self._crossed(reads, reads.rows[self._rng.permutation(len(reads))])
                idle = 0 if reads.lowest < before else idle + 1
                if idle:
                    n_sweeps = round(GROWTH * n_sweeps)
            self._keep(self._settled(self._merged(reads)))
            if is_over or self._on_target:
                return
            # Random states would not be melted by the user's temperatures, if those suit a start.
            starts = None if reheat else starts

    def _population(self, starts: Array | None, n_sweeps: int, reheat: bool) -> Reads:
        """The reads that cycling begins with."""
        if starts is None:
            return self._round(None, n_sweeps)
        reads = self._settled(Reads.of(self._space, starts))
        return reads if reheat else self._combined(self._round(starts, n_sweeps), reads)

    def _is_over(self, started: float) -> bool:
        """Whether the target is reached, or not even half of the last round would fit in time."""
        now = time.monotonic()
        return self._on_target or self._deadline - now <= (now - started) / 2

    def _round(
        self, starts: Array | None, n_sweeps: int, place: float = 0, time_share: float = 1
    ) -> Reads:
        """Anneal from this place on the schedule, within a share of the time that is left."""
        annealer = replace(self._annealer, schedule=self._annealer.schedule.after(place))
        found, self._last_sweeps = annealer.share_round(
            self._executor,
            self._next_read,
            starts,
            n_sweeps,
            time_share * (self._deadline - time.monotonic()),
            self._show if self._verbose else None,
        )
        self._next_read += PACK * math.ceil(annealer.n_reads / PACK)
        self._longest = max(self._longest, self._last_sweeps)
        return self._noted(found)

    def _combined(self, reads: Reads, parents: Reads) -> Reads:
        """Reads that are as good as either. Ties go to the new ones, which crosses plateaus."""
        return self._crossed(reads, parents.rows).or_better(parents)

    def _crossed(self, reads: Reads, donors: Array) -> Reads:
        with self._team(len(reads)) as team:
            rows = self._space.crossover(reads.rows, donors, team)
        if rows is None:
            return reads
        return self._noted(Reads.of(self._space, rows).or_better(reads))

    def _merged(self, reads: Reads) -> Reads:
        """The reads take what they can from the best that earlier restarts found."""
        if self._kept is None:
            return reads
        return self._crossed(reads, self._kept.rows[np.arange(len(reads)) % len(self._kept)])

    def _settled(self, reads: Reads) -> Reads:
        """Local minima, which a given state or a crossover need not be."""
        with self._team(len(reads)) as team:
            rows = self._annealer.moves.descend(reads.rows.copy(), team)
        return self._noted(Reads.of(self._space, rows).or_better(reads))

    def _team(self, n_reads: int) -> Team:
        return team_for(self._annealer.n_threads, PASS_SWEEPS * n_reads * self._annealer.moves.work)

    def _noted(self, reads: Reads) -> Reads:
        self._on_target |= reads.reaches(self._annealer.target_energy)
        if self._verbose:
            self._show(0, reads)
        return reads

    def _keep(self, reads: Reads) -> None:
        self._kept = (reads if self._kept is None else self._kept.joined(reads)).best(self._n_kept)

    def _show(self, n_sweeps: int, reads: Reads | None) -> None:
        if reads is not None and reads.lowest < self._lowest:
            violation, energy = self._lowest = reads.lowest
            best = "none is feasible" if violation else f"best energy {energy:.10g}"
            self._bar.set_postfix_str(best, refresh=False)
        self._bar.update(n_sweeps)

    def _result(self, reason: str) -> AnnealResult:
        kept = self._kept
        assert kept is not None
        if kept.violations[0] > 0:
            warnings.warn(self._space.explain_infeasible(kept.rows[0]), stacklevel=4)
        return AnnealResult(
            self._space.to_states(kept.rows),
            kept.energies,
            self._annealer.schedule.ends,
            self._longest,
            "target_energy" if kept.reaches(self._annealer.target_energy) else reason,
            kept.violations == 0,
        )
