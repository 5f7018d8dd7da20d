"""Whether a child forked from this process would behave as a new process does."""

from __future__ import annotations

import os
import sys

from reprogate.system.process_tree import ProcessTree, has_threads


def why_not_fork() -> str | None:
    """Say what the imports so far have done that a fork does not survive, if anything."""
    if has_threads():
        return "its imports start threads"
    if _cuda_is_lost_by_forking():
        return "its imports ask for CUDA, as torch.cuda.is_available() does, and a fork loses that"
    return None


def reseed() -> None:
    """Give a forked child the fresh random state that torch and NumPy draw when imported.

    Python reseeds its own ``random`` at a fork.
    """
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    if generator is not None:
        generator.seed()


def _cuda_is_lost_by_forking() -> bool:
    """Ask torch in a child: it marks the children of a process that has asked for CUDA."""
    is_lost = getattr(sys.modules.get("torch.cuda"), "_is_in_bad_fork", None)
    if is_lost is None:
        return False
    return ProcessTree.fork(lambda: os._exit(int(is_lost()))).wait() != 0
