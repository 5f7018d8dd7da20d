"""The default matrix as plain pytest would run it, with no process or clean-up between cells."""

from functools import partial

import pytest

import reprogate_repros
from reprogate import Cell, Skip
from reprogate.api.tasks import PLAIN
from reprogate.project.plugins import load_catalogue
from reprogate.runtime.installed import is_installed
from reprogate.runtime.worker.watching import watch

CATALOGUE = load_catalogue()
OBSERVERS = {"observers": CATALOGUE.observers, "sources": CATALOGUE.sources}
TARGETS = [each for each in reprogate_repros.reprogate_targets() if each.name in ("torch", "ort")]
CELLS = [
    (scenario, variant, target)
    for scenario in reprogate_repros.reprogate_scenarios()
    for variant in scenario.variants_for(has_data=False)
    for target in (TARGETS if scenario.target else [None])
    if variant not in scenario.on_request and not scenario.model
    if not scenario.tasks or scenario.accepts(PLAIN)
    if target is None or set(scenario.needs[variant]) <= set(target.features)
]


@pytest.mark.parametrize(("scenario", "variant", "target"), CELLS)
def test_cell(scenario, variant, target, tmp_path):
    if not all(map(is_installed, scenario.requires)):
        pytest.skip("not installed")
    cell = Cell(
        variant=variant,
        device="cpu",
        scratch=tmp_path,
        target=target,
        own_rows=None,
        data=scenario.data,
        restarted=False,
        restart=lambda python: pytest.skip("needs a new interpreter"),
        suspect=lambda fault: None,
        watch=partial(watch, OBSERVERS, None),
    )
    try:
        assert scenario.function(cell)
    except Skip as skip:
        pytest.skip(str(skip))
