"""``stagewise report``."""

from pathlib import Path
from typing import Annotated

from stagewise.cli.commands import Option
from stagewise.cli.options import DataFile, Delta, FileOptions, ModelFile, Target, Weight
from stagewise.cli.outputs import check_output
from stagewise.cli.terminal import note, say
from stagewise.wording import counted


def report(
    model: ModelFile,
    data: DataFile,
    *,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    show_values: Annotated[
        bool, Option("--show-values", help="Show the inputs of the worst rows.")
    ] = False,
    target: Target = None,
    weight: Weight = None,
    delta: Delta = 0.05,
    family_size: Annotated[
        int, Option(min=1, help="The number of models that you compared on this file.")
    ] = 1,
    file_options: FileOptions,
) -> None:
    """Write one HTML page on how good a model is, from a file that has the true values."""
    from dataclasses import replace

    from stagewise.cli.labelled import read_labelled
    from stagewise.cli.numbered import NumberingModel
    from stagewise.model.holdout import ClassCodes
    from stagewise.report.case import Case, Seen
    from stagewise.report.page import write_page

    check_output(output, model, data)
    served = NumberingModel(model)
    state = served.model._fitted
    is_one_column = state.classes is not None or state.link in ("sorted", "mean_and_scale")
    if state.is_ranking:
        raise ValueError("A ranker has no report; evaluate scores it within its queries.")
    if state.is_survival or (len(state.ensemble.base) > 1 and not is_one_column):
        raise ValueError(
            "The model's target has several columns; call its report method in Python."
        )
    rows = read_labelled(served, data, file_options, target, weight)
    inputs, numbers = served.split(rows.inputs)
    y = rows.truth if served.classes is None else ClassCodes(rows.truth)
    case = Case.of(
        served.model, inputs, y, target or served.record.target, None, rows.weights, None
    )
    write_page(output, replace(case, row_numbers=numbers), title, show_values, delta, family_size)
    if case.seen is Seen.IN_TRAINING:
        note("The model was trained on some or all of these rows, and the report says so.")
    say(f"Wrote {output}, from {counted(case.n_rows, 'row')}.")
