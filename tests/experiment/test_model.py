import numpy as np
import pytest

from optviz.errors import InputError
from optviz.experiment.model import Experiment
from optviz.experiment.reading import from_text
from optviz.experiment.run import Run, colours, labels

TEXT = """
parameters = { "μ" = { value = 1, max = 5 } }
problem = { objective = "x^2 + y^2", start = { x = 1, y = 2 } }
run = [{ method = "gd", step = 0.5 }]
"""


def test_an_edit_is_a_copy_and_none_restores_the_default():
    experiment = from_text(TEXT)
    edited = experiment.edited({("run", 0, "step"): None, ("view", "log_x"): True})
    assert (experiment.run[0].step, experiment.view.log_x) == (0.5, False)
    assert (edited.run[0].step, edited.view.log_x, edited.original_text) == ("auto", True, TEXT)
    assert experiment.edited({("run", 0): None}).run == ()


def test_equality_sees_the_order_of_variables_but_not_the_text():
    experiment = from_text(TEXT)
    assert experiment == Experiment.of(experiment.content()) == from_text("seed = 0" + TEXT)
    assert experiment != experiment.edited({("problem", "start"): {"y": 2, "x": 1}})
    assert experiment != experiment.edited({("run", 0, "step"): 0.25})


def test_numpy_values_are_taken_as_plain_numbers():
    start = {"x": np.arange(2), "y": np.float32(0.5)}
    content = from_text(TEXT).edited({("problem", "start"): start}).content()
    assert repr(content["problem"]["start"]) == "{'x': [0, 1], 'y': 0.5}"


def test_a_parameter_is_set_under_any_spelling_of_its_name():
    parameter = from_text(TEXT).with_parameters({"\N{MICRO SIGN}": 3}).parameters["μ"]
    assert (parameter.value, parameter.max) == (3, 5)
    with pytest.raises(InputError, match="unknown parameter 'm'; did you mean 'μ'"):
        from_text(TEXT).with_parameters({"m": 3})


@pytest.mark.parametrize(
    ("typed", "method"),
    [("SPSA", "spsa"), ("Robbins–Monro", "robbins-monro"), ("Kiefer Wolfowitz", "fdsa")],
)
def test_method_names_ignore_case_and_dashes(typed, method):
    assert Run(method=typed).method == method


def test_labels_are_unique_and_given_ones_are_kept():
    runs = [Run(method="gd", label=label) for label in ("", "", "gd 2", " gd ")]
    assert labels(runs) == ["gd", "gd 3", "gd 2", "gd 4"]


def test_free_colours_go_around_the_chosen_ones():
    assert colours([Run(method="gd", colour=place) for place in (None, 1, None)]) == [2, 1, 3]
