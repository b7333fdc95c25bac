"""The audit as one HTML file that runs no script and asks for nothing outside itself."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from recwarden.auditing.advice import advice
from recwarden.auditing.report.chart import lay_out
from recwarden.auditing.results import Results
from recwarden.auditing.verdict import curves, depth, leak_name, percent, verdict
from recwarden.files import write_atomically
from recwarden.phrases import counted

FILE_NAME = "report.html"


def write_report(results: Results, folder: Path) -> Path:
    """Write `report.html` into `folder`, and return its path."""
    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent, counted=counted, leak_name=leak_name, thousands="{:,}".format)
    page = templates.get_template("report.html").render(
        results=results,
        verdict=verdict(results),
        curves=curves(results),
        depth=depth(results),
        chart=lay_out(results),
        advice=results.remedies and advice(results),
    )
    path = folder / FILE_NAME
    write_atomically(path, page.encode())
    return path
