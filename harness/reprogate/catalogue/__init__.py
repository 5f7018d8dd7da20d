"""Everything that plugins declare: faults, scenarios, targets, checks, executors and reporters."""
