"""The source of a delimited file, by which ``init`` finds the separator."""

from reprogate.data.formats.delimited import _Source

DelimitedSource = _Source
