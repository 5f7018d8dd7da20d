"""Converting the files of earlier releases as they load. Nothing here writes a file.

Those releases stored signatures in full, private words included. Each is turned into the masked
form, whose checksum still matches the same failure and no other.
"""

from collections.abc import Callable
from dataclasses import dataclass

from reprogate.project.stored import signatures
from reprogate.project.stored.baseline import Baseline, Recorded
from reprogate.project.stored.results import CellResult, Results


@dataclass(frozen=True)
class Migration:
    """Upgrades a document in place. The caller supplies the rules on private words."""

    hide: Callable[[str], str]  # replaces each word that is not public
    is_plain: Callable[[str], bool]  # the stricter test, for a cell on the user's own rows

    def upgrade_baseline(self, baseline: Baseline) -> None:
        if baseline.schema_version == 1:
            for cell in baseline.cells.values():
                self._mask_signature(cell)
            baseline.schema_version = 2

    def upgrade_results(self, results: Results) -> None:
        if "shows_private" not in results.model_fields_set:  # only earlier releases leave it out
            for cell in results.cells:
                self._mask_signature(cell)

    def _mask_signature(self, cell: Recorded | CellResult) -> None:
        full = cell.signature
        if not full or signatures.is_hashed(full):
            return
        if cell.data and not self.is_plain(full):
            cell.signature = signatures.masked(full, f"{signatures.heading(full)} <data>")
        elif not signatures.is_masked(full):
            cell.signature = signatures.masked(full, self.hide(full))
