"""Converting the files of earlier releases as they load. Nothing here writes a file.

Those releases stored signatures in full, private words included. Each is turned into the masked
form, whose checksum still matches the same failure and no other.
"""

from reprogate.output.privacy.door import Door
from reprogate.output.privacy.private_rows import is_plain_text
from reprogate.project.stored import signatures
from reprogate.project.stored.baseline import Baseline, Recorded
from reprogate.project.stored.results import CellResult, Results


def upgrade_baseline(baseline: Baseline) -> None:
    if baseline.schema_version == 1:
        for cell in baseline.cells.values():
            _mask_signature(cell)
        baseline.schema_version = 2


def upgrade_results(results: Results) -> None:
    if "shows_private" not in results.model_fields_set:  # only earlier releases leave it out
        for cell in results.cells:
            _mask_signature(cell)


def _mask_signature(cell: Recorded | CellResult) -> None:
    full = cell.signature
    if not full or signatures.is_hashed(full):
        return
    if cell.data and not is_plain_text(full):  # the user's own rows get the stricter test
        cell.signature = signatures.masked(full, f"{signatures.heading(full)} <data>")
    elif not signatures.is_masked(full):
        cell.signature = signatures.masked(full, Door().hide(full))
