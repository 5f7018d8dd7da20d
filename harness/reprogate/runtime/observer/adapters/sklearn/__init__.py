"""The adapters for scikit-learn, and for the estimators that other libraries build on it."""
