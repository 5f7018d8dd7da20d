"""The door for a run's results, whose cells differ in whose code and rows they ran on."""

from reprogate.output.privacy.door import Door, Report
from reprogate.project.stored.results import CellResult, Results


class ResultsDoor(Door):
    def __init__(self, show_private: bool = False) -> None:
        super().__init__(show_private)
        self.public_cells: set[str] = set()  # the ids of those with nothing left to hide

    @classmethod
    def for_saved(cls, results: Results, show_private: bool) -> "ResultsDoor":
        """Saved results have passed a door already, which knew the words of the code that ran."""
        door = cls(show_private)
        if not results.shows_private:
            door.public_cells = {cell.id for cell in results.cells}
            door.admit(*results.notes)
        return door

    def share(self, report: Report) -> Report:
        if isinstance(report, Results):
            self.admit(*{cell.id for cell in report.cells})
            self.admit(*(name for c in report.cells if c.confusion for name in c.confusion.classes))
            self.admit(*(name for packages in report.environments.values() for name in packages))
            report = report.model_copy(update={"shows_private": self.show_private})
        return super().share(report)

    def is_own(self, part: object) -> bool:
        return isinstance(part, CellResult) and part.id in self.public_cells
