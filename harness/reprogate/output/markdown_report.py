"""Results as Markdown, for a pull request or a job's summary."""

from reprogate.output import markdown
from reprogate.output.results_report import ResultsReport
from reprogate.project.stored.results import Results


def render(results: Results) -> str:
    return markdown.render(ResultsReport(results))
