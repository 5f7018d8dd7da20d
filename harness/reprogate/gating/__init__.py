"""From outcomes and a baseline to verdicts and an exit code."""
