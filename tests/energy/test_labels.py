import pickle

import dimod
import networkx as nx
import numpy as np
import pytest

import fastnn
from fastnn import anneal
from fastnn.problems import MaxCut

NAMES = ["b", 7, ("x", 1), "a", 0, frozenset([2])]


def model(vartype, names=NAMES):
    return dimod.generators.gnp_random_bqm(names, 0.6, vartype, random_state=0)


def assert_solves(problem, bqm):
    result = anneal(problem, random_state=0)
    assert result.best_energy == pytest.approx(dimod.ExactSolver().sample(bqm).first.energy)
    assert bqm.energy(result.best_sample) == pytest.approx(result.best_energy)
    assert bqm.energies((result.states, list(result.labels))) == pytest.approx(result.energies)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, object])
def test_dimod_models(vartype, dtype):
    bqm = dimod.BQM(model(vartype), dtype=dtype)
    assert_solves(bqm, bqm)


def test_dicts():
    Q = model("BINARY").to_qubo()[0] | {("p", "q"): -3, ("q", "p"): 1}
    assert_solves(Q, dimod.BQM.from_qubo(Q))
    h, J, _ = model("SPIN").to_ising()
    assert_solves((h | {"lone": 2}, J), dimod.BQM.from_ising(h | {"lone": 2}, J))
    assert_solves(({}, J), dimod.BQM.from_ising({}, J))
    assert anneal(([1, -1, 1], {})).best_sample == {0: -1, 1: 1, 2: -1}


def test_integer_labels_of_a_dict_index_the_state():
    result = anneal({(i, i): i % 2 - 0.5 for i in range(49, -1, -1)})
    assert result.best_state.tolist() == [1, 0] * 25


def test_starts_by_label():
    bqm = model("SPIN")
    best = dimod.ExactSolver().sample(bqm).truncate(1)
    sample = dict(reversed(list(best.first.sample.items())))
    for starts in sample, [sample, sample], best:
        assert anneal(bqm, initial_states=starts, schedule=[0]).best_sample == sample


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph])
def test_graphs(kind, tmp_path):
    graph = kind([("c", "a"), ("a", (1, 2)), ((1, 2), "c"), ("a", "a")])
    graph.add_edge("c", "a", weight=5)
    graph.add_node("lone")
    problem = MaxCut(graph)
    fastnn.save(problem, tmp_path / "cut")
    for each in problem, pickle.loads(pickle.dumps(problem)), fastnn.load(tmp_path / "cut"):
        result = anneal(each, random_state=0)
        answer = each.decode(result.best_state)
        assert result.labels == tuple(graph)
        assert answer.value == nx.cut_size(
            graph, answer.solution, set(graph) - answer.solution, "weight"
        )
        assert answer.value == 6 + graph.is_multigraph()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: anneal({}), "at least one variable"),
        (lambda: anneal({"ab": 1}), "pair of variables"),
        (lambda: anneal({(0, 1): np.nan}), "NaN"),
        (lambda: anneal({("a", "b"): 1}, initial_states={"a": 1}), "variable 'b'"),
        (lambda: anneal(dimod.CQM()), "binary quadratic model"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimod_polynomials(vartype):
    terms = {("a", "b", 7): -2, ("a",): 1, (): 3, ("d", 7): 1, ("b", "d"): -0.5}
    polynomial = dimod.BinaryPolynomial(terms, vartype)
    result = anneal(polynomial, random_state=0)
    lowest = dimod.ExactPolySolver().sample_poly(polynomial).first.energy
    assert result.best_energy == polynomial.energy(result.best_sample) == lowest
