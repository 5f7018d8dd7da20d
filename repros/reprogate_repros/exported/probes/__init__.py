"""The probes. Each gets the cell and one model, and yields what it sees."""
