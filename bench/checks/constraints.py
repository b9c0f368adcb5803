"""Annealing under constraints, beside exact solvers and tabu search."""

import math
import time

import numpy as np
from scipy.optimize import Bounds, milp

import fastnn
from bench import constrained_problems as problems
from bench.selection import picked, seeds
from bench.timer import is_missing

# Each row: how to make it, its best known value (None: ask HiGHS), the gap that counts as reaching
# the target, and the seconds allowed.
ROWS = {
    "knapsack 5x100": (lambda: problems.knapsack("mknapcb1"), -24381, 0, 1),
    "knapsack 10x250": (lambda: problems.knapsack("mknapcb5"), -59187, 0.002, 1),
    "roster 10x14x3": (problems.roster, None, 0, 0.2),
    "portfolio 10 of 60": (problems.portfolio, -15.06824146507368, 0, 0.5),
    "assignment 5x100": (problems.assignment, 1901, 0, 1),
    "set cover 200x1000": (problems.set_cover, 519, 0, 1),
}
CP_SAT_SCALE = 1e6  # it needs whole coefficients


def run_fastnn(program, target, seconds, seed):
    limits = {"max_time": seconds, "target_energy": target}
    problem = fastnn.QUBO(program.Q)
    result = fastnn.anneal(problem, constraints=program.constraint, random_state=seed, **limits)
    return result.best_state


def run_highs(program, target, seconds, seed):
    """SciPy's `milp` cannot stop at a value, so its time includes the proof."""
    options = {"time_limit": seconds, "mip_rel_gap": 0}
    costs, rules = program.Q.diagonal(), program.constraint
    found = milp(costs, constraints=rules, integrality=1, bounds=Bounds(0, 1), options=options).x
    return None if found is None else found.round()


def cp_sat(program):
    from ortools.sat.python import cp_model

    class StopAtTarget(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self):
            if program.value(np.array([self.value(each) for each in x])) <= self.target:
                self.stop_search()

    model, rules = cp_model.CpModel(), program.constraint
    x = [model.new_bool_var("") for _ in range(rules.A.shape[1])]
    bounds = np.clip([rules.lb, rules.ub], -(2**40), 2**40).astype(int).T.tolist()
    for row, (lower, upper) in zip(rules.A.toarray().astype(int), bounds, strict=True):
        total = cp_model.LinearExpr.weighted_sum([x[i] for i in row.nonzero()[0]], row[row != 0])
        model.add_linear_constraint(total, lower, upper)
    terms, costs = list(x), program.Q.diagonal().tolist()
    if not program.is_linear:
        for i, j in zip(*np.triu_indices(len(x), 1), strict=True):
            terms.append(model.new_bool_var(""))
            model.add_multiplication_equality(terms[-1], x[i], x[j])
            costs.append(program.Q[i, j] + program.Q[j, i])
    costs = np.rint(np.multiply(costs, 1 if program.is_linear else CP_SAT_SCALE)).astype(int)
    model.minimize(cp_model.LinearExpr.weighted_sum(terms, costs.tolist()))

    def run(program, target, seconds, seed):
        solver, stop = cp_model.CpSolver(), StopAtTarget()
        solver.parameters.max_time_in_seconds, solver.parameters.random_seed = seconds, seed
        stop.target = target
        solved = solver.solve(model, stop) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
        return np.array([solver.value(each) for each in x]) if solved else None

    return run


def tabu(program):
    """On penalties with slack bits, at the strength that did best in a trial that is not timed."""
    import dimod
    from dwave.samplers import TabuSampler

    rules, n = program.constraint, program.Q.shape[0]
    Q, A = program.Q.toarray() if program.is_linear else program.Q, rules.A.toarray()

    def penalised(strength):
        bqm = dimod.BQM(Q, "BINARY")
        for number, (row, lower, upper) in enumerate(zip(A, rules.lb, rules.ub, strict=True)):
            terms = [(i, int(row[i])) for i in row.nonzero()[0].tolist()]
            weight = strength * abs(Q.diagonal()).mean() / row[row != 0].mean() ** 2
            if lower == upper:
                bqm.add_linear_equality_constraint(terms, weight, -lower)
            else:
                lower, upper = int(max(lower, 0)), int(min(upper, row.sum()))
                bqm.add_linear_inequality_constraint(
                    terms, weight, f"s{number}", lb=lower, ub=upper
                )
        return bqm

    def run_on(bqm, target, seconds, seed):
        options = {"timeout": math.ceil(1000 * seconds), "num_restarts": 10**9, "seed": seed}
        threshold = None if target is None else target - bqm.offset  # its search has no offset
        sample = TabuSampler().sample(bqm, energy_threshold=threshold, **options).first.sample
        return np.array([sample[i] for i in range(n)])

    models = map(penalised, (1, 3, 10, 30))
    best = min(models, key=lambda bqm: program.value(run_on(bqm, None, 0.05, 0)))
    return lambda program, *limits: run_on(best, *limits)


# Each gives a function to time, or None if it cannot take the problem. Building a peer's model is
# not timed.
SOLVERS = {
    "fastnn": lambda program: run_fastnn,
    "SciPy's milp": lambda program: run_highs if program.is_linear else None,
    "CP-SAT": cp_sat,
    "dwave's tabu": tabu,
}


def outcome(run, program, best, target, seconds):
    """The runs that reach the target and their median time, or else the median gap."""
    times, values = [], []
    for seed in seeds():
        started = time.perf_counter()
        state = run(program, target, seconds, seed)
        times.append(time.perf_counter() - started)
        values.append(math.inf if state is None else program.value(state))
    reached, gap = np.array(values) <= target, (np.median(values) - best) / abs(best)
    share = f"{reached.sum()} of {len(reached)}"
    if 2 * reached.sum() > len(reached):
        return f"{np.median(np.where(reached, times, np.inf)):.3f} s ({share})"
    return f"{gap:.2%} over ({share})" if gap < math.inf else f"infeasible ({share})"


def constraints():
    """seconds to the target. Target: knapsacks in 1 s, the roster in 0.2 s, twice tabu's speed."""
    yield "Problem", "Target", "Limit", *SOLVERS
    for name, (make, best, gap, seconds) in ROWS.items():
        if not picked(name):
            continue
        cells = []
        for prepare in SOLVERS.values():
            try:
                program = make()
                best = program.value(run_highs(program, None, 60, 0)) if best is None else best
                run, target = prepare(program), best + abs(best) * (gap + 1e-9)
                cells.append(outcome(run, program, best, target, seconds) if run else "cannot")
            except Exception as error:
                if not is_missing(error):
                    raise
                cells.append("skipped")
        yield name, f"within {gap:.1%}" if gap else "best known", f"{seconds} s", *cells


CHECKS = [constraints]
