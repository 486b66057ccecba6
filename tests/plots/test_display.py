import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from stagewise import BoostClassifier, plots


def test_a_display_makes_its_own_figure_or_draws_again_on_any_axes(shop):
    pyplot.switch_backend("agg")
    display = plots.LossDisplay.from_estimator(shop.regressor)
    assert display.figure_ is pyplot.gcf()
    assert display.figure_.axes == [display.ax_, display.lower_ax_]
    pyplot.close(display.figure_)

    placed = Figure().add_axes((0.5, 0.5, 0.4, 0.4))
    assert display.plot(placed).ax_ is placed
    assert display.lower_ax_.get_position().y0 == pytest.approx(0.5)
    assert placed.get_position().y1 == pytest.approx(0.9)


def test_users_text_is_drawn_as_it_is_written():
    name, level, labels = r"$\frac$ <b>", "$1-$2", np.array(["_a$b$", r"\$x$", "z\x00z"], object)
    codes = np.arange(90) % 3
    X = {name: np.array([level, "other", "third"])[codes]}
    model = BoostClassifier(n_estimators=3).fit(X, labels[codes])

    def texts(display, *arguments, **options):
        figure, picture = Figure(), io.BytesIO()
        display.from_estimator(model, *arguments, ax=figure.add_subplot(), **options)
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(picture, format="svg")
        return [
            each.text for each in ElementTree.fromstring(picture.getvalue()).findall(".//{*}text")
        ]

    assert {name, level, "_a$b$", r"\$x$", r"z\x00z"} <= set(texts(plots.EffectDisplay, X, name))
    assert name in texts(plots.ImportanceDisplay)
    assert {f"{name} = {level}", "Score for _a$b$"} <= set(texts(plots.ExplanationDisplay, X, 0))
    assert name in texts(plots.TreeDisplay)
    calibration = texts(plots.CalibrationDisplay, X, labels[codes], output="_a$b$")
    assert "Rows that were _a$b$" in calibration


def test_matplotlib_and_jinja_wait_until_they_are_used(python):
    script = """
        import sys, stagewise.plots, stagewise.model, stagewise.cli.scoring
        print({"matplotlib", "jinja2", "sklearn", "pandas"} & set(sys.modules))
    """
    assert python(script) == "set()"
