"""The one engine that names causes: from a log or a recording to findings."""
