import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optviz.errors import InputError
from optviz.experiment.model import Experiment
from optviz.experiment.reading import from_text, read
from optviz.experiment.writing import save, to_text

TABLES = """\
# heads the file

format = 1
title = 'A race'  # beside the title
notes = '''
Mind $\\alpha$ and = [ { " signs.
'''

[parameters]  # beside a header
# above k
k = 10   # beside k
a = { value = 2e-1, min = 1e-3, max = 10 }

[define]
bowl = "x^2 + k*y^2"

# above the problem
[problem]
objective = "bowl/2"
start = { x = 10, y = 1 }  # beside the start

# heads the runs

# run: above gd
[[run]]
method = "GD"  # run: beside gd
step = "exact"
# run: below gd

# run: above spsa
[[run]]
label = "SPSA"
method = "spsa"
iterations = 2e3

[view]
log_x = true
"""
INLINE = """\
parameters = { k = 10, a.value = 0.2, a.min = 0, "θ" = { value = 1 } } # beside parameters
problem = { objective = "x^2", start = { x = [1, # in a list
   2], y = 1 }, mean = "x" }
view = {}
run = [  # opens the runs
  # run: above gd
  { method = "gd" },  # run: beside gd
  { method = "spsa", label = "S" }
  # closes the runs
]"""
DOTTED = """\
problem . objective = "x^2" # beside the objective
parameters.k = 10
problem.start.x = 1 # beside x
view.x_range = [
  0, # low
  1 # high
  ,
]
parameters.a.value = 1
problem.start."y" = 2
run = [{method="gd"},{method="sgd"}]
parameters.a.max = 3 # beside max
[parameters.b] # beside b
value = 2
# ends the file"""
SCATTERED = """\
# above the first header
[[run]]
  method = "gd"
[parameters.a]
  value = 1 # beside a
[ problem . start ]
  x = 1 # beside x
  # above y
  y = 2
[[ run ]]
  method = "newton"
[parameters.k] # beside k
  value = 2
[problem]
  objective = 'x^2'
[view]
[parameters]
  b = 3
"""
STYLES = [TABLES, INLINE, DOTTED, SCATTERED, "\ufeff" + TABLES.replace("\n", "\r\n"), ""]


def opened(text):
    if text:
        return from_text(text)
    return Experiment.of({"problem": {"objective": "x^2", "start": {"x": 1}}})


def comments(text):
    return set(re.findall(r"# [a-z: ]+[a-z]", text))


names = st.sampled_from(["x", "y", "z", "k", "a", "b", "θ", "value", "start", "method", "bowl"])
texts = st.text("ab \"'\\\n\r\t#θ\x00\x7f\u2028😀", max_size=8)
numbers = st.integers(-9, 9) | st.floats(allow_nan=False, allow_infinity=False)
runs = st.fixed_dictionaries(
    {"method": st.sampled_from(["gd", "spsa", "fdsa"])},
    optional={"label": texts, "step": numbers | texts, "hidden": st.booleans()},
)
NAMED = {
    ("parameters",): numbers | st.fixed_dictionaries({"value": numbers, "log": st.just(False)}),
    ("define",): texts,
    ("problem", "start"): numbers | texts | st.lists(numbers, min_size=1, max_size=3),
    ("problem", "scale"): numbers,
}
KEYS = {
    ("title",): texts,
    ("notes",): texts,
    ("seed",): numbers,
    ("format",): st.none(),
    ("problem", "noise"): numbers,
    ("problem", "objective"): texts,
    ("problem", "mean"): st.lists(texts, min_size=1, max_size=2),
    ("view",): st.just({}),
    ("view", "log_x"): st.booleans(),
    ("view", "x_range"): st.sampled_from([[0, 2], [-1.5, 1]]),
    ("parameters", "a", "value"): numbers,
    ("parameters", "k", "min"): numbers,
}


def draw_change(draw, content):
    kind = draw(st.sampled_from(["key", "names", "runs"]))
    if kind == "key":
        key = draw(st.sampled_from(list(KEYS)))
        return {key: draw(KEYS[key] | st.none())}
    if kind == "names":
        key = draw(st.sampled_from(list(NAMED)))
        table = content.get(key[0], {}) if len(key) == 1 else content[key[0]].get(key[1], {})
        items = list(table.items())
        new = st.tuples(names, NAMED[key])
    else:
        key, items, new = ("run",), content.get("run", []), runs
    place = draw(st.integers(0, len(items)))
    match draw(
        st.sampled_from(["add", "remove", "replace", "rename", "duplicate", "shuffle", "clear"])
    ):
        case "add":
            items.insert(place, draw(new))
        case "remove":
            del items[place : place + 1]
        case "replace":
            items[place : place + 1] = [draw(new)]
        case "rename" if place < len(items):
            old = items[place]
            items[place] = old | {"label": draw(texts)} if kind == "runs" else (draw(names), old[1])
        case "duplicate":
            items[place : place + 1] *= 2
        case "shuffle":
            items = draw(st.permutations(items))
        case "clear":
            items = []
    return {key: items if kind == "runs" else dict(items)}


@pytest.mark.parametrize("original", STYLES, ids=range(len(STYLES)))
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(data=st.data())
def test_any_edits_read_back_equal_and_keep_comments(original, data):
    experiment = opened(original)
    for _ in range(data.draw(st.integers(1, 8))):
        try:
            experiment = experiment.edited(draw_change(data.draw, experiment.content()))
        except InputError:
            continue
        text = to_text(experiment)
        reopened = from_text(text)
        assert reopened == experiment
        assert to_text(reopened) == text
        assert {c for c in comments(original) if "run:" not in c} <= comments(text)
        if data.draw(st.booleans()):
            experiment = reopened


@pytest.mark.parametrize(
    ("change", "was", "now"),
    [
        ({}, "", ""),
        ({("parameters", "k", "value"): 3}, "k = 10   #", "k = 3   #"),
        ({("parameters", "k", "max"): 20}, "k = 10 ", "k = { value = 10, max = 20 } "),
        ({("parameters", "a", "value"): 0.5}, "value = 2e-1", "value = 0.5"),
        ({("parameters", "c"): 2}, "max = 10 }\n", "max = 10 }\nc = 2\n"),
        ({("problem", "start"): {"y": 1, "x": 10}}, "x = 10, y = 1", "y = 1, x = 10"),
        ({("problem", "start"): {"θ": 10, "y": 1}}, "{ x = 10", '{ "θ" = 10'),
        ({("run", 0, "method"): "bfgs"}, '"GD"', '"bfgs"'),
        ({("run", 1, "step"): 0.1}, "2e3\n", "2e3\nstep = 0.1\n"),
        ({("view", "log_x"): None}, "\n[view]\nlog_x = true\n", ""),
        ({("title",): r"$\beta$"}, "'A race'", r"'$\beta$'"),
    ],
)
def test_an_edit_changes_only_its_own_text(change, was, now):
    assert to_text(from_text(TABLES).edited(change)) == TABLES.replace(was, now)


def test_a_comment_outlives_its_key():
    text = to_text(from_text(TABLES).edited({("title",): None}))
    assert text.endswith("\n\n# beside the title\n")


def test_comments_follow_their_runs():
    experiment = from_text(TABLES)
    gd, spsa = experiment.content()["run"]
    spsa_text = TABLES[TABLES.index("# run: above spsa") : TABLES.index("[view]")]
    gd_text = TABLES[TABLES.index("[[run]]") : TABLES.index("# run: above spsa")]
    for order in ([spsa, gd], [spsa], [gd], [{"method": "newton"}, gd, spsa], [gd, gd, spsa]):
        text = to_text(experiment.edited({("run",): order}))
        assert (spsa_text in text, gd_text in text) == (spsa in order, gd in order), text
        assert ("above spsa" in text, "beside gd" in text) == (spsa in order, gd in order), text


def test_an_experiment_with_no_text_is_laid_out_as_in_the_manual():
    changes = {("run",): [{"method": "gd"}], ("parameters", "k"): 2, ("notes",): "a\nb"}
    assert to_text(opened("").edited(changes)) == (
        'format = 1\nnotes = """a\nb"""\n\n[parameters]\nk = 2\n\n'
        '[problem]\nobjective = "x^2"\nstart = { x = 1 }\n\n[[run]]\nmethod = "gd"\n'
    )


def test_windows_line_ends_are_kept(tmp_path):
    path = tmp_path / "race.toml"
    path.write_bytes(STYLES[4].encode())
    save(read(path).edited({("notes",): "one\ntwo"}), path)
    assert not re.search(b"[^\r]\n", path.read_bytes())
    assert read(path).notes == "one\ntwo"


def test_text_that_no_file_can_hold_is_refused_when_it_is_set():
    with pytest.raises(InputError, match="notes: holds half of a character"):
        opened("").edited({("notes",): json.loads('"\\ud83d"')})
