"""``pytest --reprogate``. Every pytest run loads this file, so it only declares the flags."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("reprogate")
    group.addoption("--reprogate", action="store_true", help="Collect reprogate's cells as tests.")
    group.addoption("--reprogate-config", metavar="FILE", help="As reprogate run --config.")
    group.addoption("--reprogate-baseline", metavar="FILE", help="As reprogate run --baseline.")
    group.addoption(
        "--reprogate-show-private", action="store_true", help="As reprogate run --show-private."
    )


def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(f"reprogate{flag}") for flag in ("", "_config", "_baseline")):
        from reprogate.pytest_plugin.cells import CellCollection

        config.pluginmanager.register(CellCollection(config), "reprogate-cells")
