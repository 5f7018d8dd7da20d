"""``triage``: finding the known faults that a log shows."""
