"""``reduce``: the fewest rows on which a command fails in the same way, with nothing private."""
