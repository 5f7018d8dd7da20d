"""A row keeps its digest on its way to the model, and no other row has it."""

import numpy
import scipy.sparse

from reprogate import Digests
from reprogate.runtime.observer.rows.arrays import feature_rows

DIGESTS = Digests("key")


def test_embeddings_with_the_same_signs_are_told_apart_and_may_be_normalized():
    random = numpy.random.default_rng(0)
    rows = (random.choice([-1, 1], 48) * random.uniform(1, 1.2, (200, 48))).astype("float32")
    digests = feature_rows(rows, DIGESTS)
    assert len(set(digests)) == 200
    normalized = rows.astype(float) / numpy.linalg.norm(rows, axis=1, keepdims=True)
    assert feature_rows(normalized, DIGESTS) == digests


def test_counts_of_words_are_the_same_sparse_dense_and_weighted():
    random = numpy.random.default_rng(0)
    counts = random.poisson(0.3, (100, 60))
    digests = feature_rows(scipy.sparse.csr_matrix(counts), DIGESTS)
    assert len(set(digests)) == 100
    assert feature_rows(counts * random.uniform(1, 5, 60), DIGESTS) == digests
