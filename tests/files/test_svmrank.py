import io

import numpy as np
from sklearn.datasets import load_svmlight_file

from ctxrank.context.session import context_at
from ctxrank.features.catalog import catalog
from ctxrank.features.feature import Evidence, matrix
from ctxrank.files.svmrank import svmrank_lines


def test_rows_hold_the_labels_and_features_of_searches_with_a_preference(read, line):
    ids = ["a", "b\n1 qid:9", "c"]
    graded = [{"id": "a", "grade": 0}, {"id": "x"}, {"id": "c", "grade": 3}]
    session = read(
        [
            line("jaguar", ids, clicks=[{"id": "c"}]),
            line("nothing clicked", ids, second=30),
            line("big cat", second=60, results=graded),
        ]
    )
    text = b"".join(svmrank_lines(session))
    names = [row.split()[2] for row in text.decode().splitlines() if row.startswith("#")]
    rows, labels, qids = load_svmlight_file(
        io.BytesIO(text), n_features=len(names), zero_based=False, query_id=True
    )
    assert (labels.tolist(), qids.tolist()) == ([0, 0, 1, 0, 3], [1, 1, 1, 2, 2])
    features = [catalog([])[name] for name in names]
    served = matrix(features, Evidence(context_at(session, 2), session[2]))
    np.testing.assert_allclose(rows.toarray()[3:], served[[0, 2]], rtol=1e-6)
    assert rows[4, names.index("clicked_session")] == 1
