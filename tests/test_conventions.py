"""Argument orders, and readings of sparse input, that users rely on across families."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastnn

POSITIONAL = {
    "Perceptron": "rule init pocket",
    "CompetitiveLearning": "n_clusters conscience",
    "SOM": "shape topology toroidal neighborhood algorithm init",
    "LVQ": "rule prototypes_per_class",
    "Hopfield": "rule binarize",
    "ART1": "vigilance binarize",
    "anneal": "problem n_reads n_sweeps random_state",
    "prune": "model X y fraction",
}


@pytest.mark.parametrize("name", POSITIONAL)
def test_leading_parameters_may_be_positional(name):
    names = POSITIONAL[name].split()
    bound = inspect.signature(getattr(fastnn, name)).bind(*names)
    assert list(bound.arguments) == names


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_true_entered_twice_in_a_sparse_matrix_is_one(layout):
    X = sparse.csr_array((np.ones(4, bool), [1, 1, 0, 0], [0, 2, 4]), (2, 2)).asformat(layout)
    dense = X.toarray()
    assert_array_equal(fastnn.ART1().fit(X).templates_, dense)
    assert fastnn.QUBO(X).energy([1, 1]) == 2
    assert_array_equal(fastnn.FuzzyART().fit(X).boxes_, fastnn.FuzzyART().fit(dense).boxes_)
    assert X.nnz == 4
