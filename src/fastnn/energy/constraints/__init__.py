"""Annealing under constraints.

model.py      a problem as it was posed, which judges the answers
linear.py     that model, from `anneal`'s problem and SciPy's constraints
presolve.py   the bounds, groups and permutations that its rows imply
layout.py     the arrays that the kernel reads
space.py      the moves and temperatures, for the annealing driver
"""
