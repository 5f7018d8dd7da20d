"""The processes that run cells, in any interpreter."""
