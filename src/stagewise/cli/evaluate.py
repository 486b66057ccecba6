"""``stagewise evaluate``."""

from typing import Annotated

from stagewise.cli.options import DataFile, FileOptions, ModelFile, column_option
from stagewise.cli.terminal import counted, say


def evaluate(
    model: ModelFile,
    data: DataFile,
    *,
    target: Annotated[
        str | None, column_option(help="The true values, if not in the column used in training.")
    ] = None,
    weight: Annotated[
        str | None, column_option(help="The rows' weights, if not in the column used in training.")
    ] = None,
    file_options: FileOptions,
) -> None:
    """Score a model on a file that has the true values, beside a trivial baseline."""
    import numpy as np

    from stagewise.cli.labelled import read_labelled
    from stagewise.cli.scoring import best_constant, show_scores
    from stagewise.cli.serving import ServedModel

    served = ServedModel(model)
    inputs, truth, weights = read_labelled(served, data, file_options, target, weight)
    prediction = served.predict(inputs)
    n_classes = None if served.classes is None else len(served.classes)
    baseline = np.array(served.record.baseline)
    if not len(baseline):
        baseline = best_constant(truth, weights, n_classes)

    say(f"Scores on {counted(len(truth), 'row')}:")
    show_scores(truth, prediction, weights, baseline)
    origin = "the training file" if served.record.baseline else "this file"
    guess = "mean" if n_classes is None else "class shares"
    say(f"The baseline gives every row the {guess} of {origin}.")
