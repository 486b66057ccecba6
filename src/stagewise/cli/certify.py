"""``stagewise certify``."""

from typing import Annotated

from stagewise.cli.commands import Option
from stagewise.cli.options import DataFile, Delta, FileOptions, ModelFile, Target, Weight
from stagewise.cli.terminal import note, say_lines


def certify(
    model: ModelFile,
    data: DataFile,
    *,
    target: Target = None,
    delta: Delta = 0.05,
    margin: Annotated[
        float | None, Option(help="Count normalised margins up to this level as failures.")
    ] = None,
    method: Annotated[str, Option(help="binomial, kl or hoeffding.")] = "binomial",
    family_size: Annotated[
        int, Option(min=1, help="The number of models that you compared on this file.")
    ] = 1,
    weight: Weight = None,
    weight_cap: Annotated[
        float | None,
        Option(help="Bound the weighted error: the largest weight that a row could have."),
    ] = None,
    file_options: FileOptions,
) -> None:
    """Bound a classifier's error on new rows, from a file of rows that it never saw."""
    from stagewise.cli.labelled import read_labelled
    from stagewise.cli.serving import ServedModel
    from stagewise.model.holdout import ClassCodes

    if weight is not None and weight_cap is None:
        raise ValueError("--weight needs --weight-cap, the largest weight that a row could have.")
    served = ServedModel(model)
    if served.classes is None:
        raise ValueError(f"Only a classifier can be certified, but {model} predicts numbers.")
    inputs, truth, weights, _ = read_labelled(served, data, file_options, target, weight)
    if weight_cap is None and weights is not None:
        note("Without --weight-cap, the bound is on the unweighted error.")
        weights = None
    elif weight_cap is not None and weights is None:
        raise ValueError("--weight-cap needs the rows' weights; name their column with --weight.")
    terms, labels = (delta, margin, method, family_size), ClassCodes(truth)
    certificate = served.model.certify(
        inputs, labels, *terms, sample_weight=weights, weight_cap=weight_cap
    )
    say_lines(str(certificate))
