"""The adapters for torch: ``hooks`` watches the training step, and ``following`` the whole run."""
