"""What an estimator's `loss` parameter stands for."""

from dataclasses import replace
from typing import Any

from stagewise import losses
from stagewise.losses.base import Loss
from stagewise.losses.classification import Log, Softmax, TwoClass
from stagewise.losses.names import CLASSES, NAMES


def resolve(loss: Any, task: str, n_classes: int = 0) -> Loss:
    """The loss for None, a name, a `Loss` or a function `(y, f)`."""
    loss = NAMES[task][0] if loss is None else loss
    if isinstance(loss, str) and loss in CLASSES[task]:
        found = getattr(losses, CLASSES[task][loss])()
    elif callable(loss) and not isinstance(loss, type):
        found = losses.Custom(loss)
    else:
        found = loss
    if not isinstance(found, Loss) or task not in found.tasks:
        names = ", ".join(map(repr, NAMES[task]))
        others = "" if task == "ranking" else ", a function (y, f)"
        raise ValueError(
            f"for {task}, loss must be one of {names}{others} or an object of stagewise.losses "
            f"for that task, not {loss!r}"
        )
    if isinstance(found, Log | Softmax):
        return Log() if n_classes == 2 else Softmax(n_classes or None)
    if isinstance(found, TwoClass) and n_classes > 2:
        raise ValueError(f"the loss {loss!r} is for two classes, but there are {n_classes}")
    if task == "classification" and isinstance(found, losses.Custom):
        n_scores = n_classes if n_classes > 2 else 1
        if found.n_scores not in (1, n_scores):
            raise ValueError(f"n_scores must be {n_scores} for {n_classes} classes")
        return replace(found, n_scores=n_scores)
    return found
