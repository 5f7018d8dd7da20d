"""``verify``: probing an exported model, by the scenarios that a ``model`` target runs."""
