"""Put the sections together as one file that needs nothing else."""

import os
from dataclasses import replace

import jinja2

from stagewise.files import atomic_write
from stagewise.report.case import Case, Seen, Task
from stagewise.report.drivers import drivers
from stagewise.report.facts import facts
from stagewise.report.misses import misses
from stagewise.report.promises import promises
from stagewise.report.quality import quality
from stagewise.theory import checks
from stagewise.wording import counted, printable, shortened

_WARNINGS = {
    Seen.IN_TRAINING: (
        "These are training rows.",
        "Some or all of them were used to build the model, so every score on this page flatters "
        "it. To see how it does on new rows, make the report from rows that it has never seen.",
    ),
    Seen.IN_STOPPING: (
        "These rows chose when training stopped.",
        "The scores on this page therefore flatter the model a little.",
    ),
}


def write_page(
    path: str | os.PathLike[str],
    case: Case,
    title: str | None,
    show_values: bool,
    delta: float,
    family_size: int,
) -> None:
    delta = checks.failure_probability(delta)
    family_size = checks.whole_number("family_size", family_size, 1)
    scores, promise = quality(case), promises(case, delta, family_size)
    sections = [
        # The guarantee comes straight after the verdict, and before the detail of the scores.
        replace(scores, tiles=[*scores.tiles, *promise.tiles], grids=(), charts=()),
        replace(promise, tiles=()),
        replace(scores, heading="The scores in detail", lead="", paragraphs=(), tiles=()),
        drivers(case),
        misses(case, show_values),
        facts(case),
    ]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stagewise.report", "template"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        title=printable(str(title or _title(case))),
        summary=_summary(case),
        warning=_WARNINGS.get(case.seen),
        sections=sections,
    )
    with atomic_write(path) as file:
        file.write(page.encode())


def _title(case: Case) -> str:
    return f"Predicting “{shortened(case.target, 60)}”" if case.target else "Model report"


def _summary(case: Case) -> str:
    if case.task is Task.CLASSES:
        *others, last = (f"“{shortened(label)}”" for label in case.labels[:-1])
        listed = f"{', '.join(others)} or {last}"
        job = f"answers {listed if len(others) < 5 else f'one of {len(others) + 1:,} classes'}"
    else:
        jobs = {Task.QUANTILES: "quantiles of a number", Task.SURVIVAL: "the risk of an event"}
        job = f"predicts {jobs.get(case.task, 'a number')}"
    columns, rows = counted(case.model.n_features_in_, "column"), counted(case.n_rows, "row")
    return f"This model reads {columns} and {job}. It is judged here on {rows}."
