"""Piecing a run together from its recording, for the detectors that follow the rows.

Start at ``run``. ``rows`` knows which text each row came from, ``files`` finds it in the data,
``models`` follows the weights, ``evaluations`` gathers predictions, and ``claims`` reads the scores
that the program reported.
"""
