"""One module or folder for each command that is not a run of the gate."""
