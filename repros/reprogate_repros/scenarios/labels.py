"""Labels that are missing, unseen, misread or mapped to the wrong ids."""

from __future__ import annotations

from collections.abc import Sequence

from reprogate import Cell, Row, Trial, scenario
from reprogate_repros.standalone import script
from reprogate_repros.targets import EVERY_TASK, PIPELINE, READY, TORCH_LOOP, WITH_CLASSES, provoke


@scenario(
    "missing-label-key",
    faults=[
        "label-out-of-range",
        "missing-label-as-class",
        "labels-became-floats",
        "missing-label-among-names",
    ],
    variants=[None, "nan"],
    standalone={None: script("missing_label_key"), "nan": script("missing_label_key")},
    environments=READY,
    tasks=EVERY_TASK,
    as_is=True,
)
def missing_label_key(cell: Cell) -> str:
    """Training rows whose label is blank, or NaN.

    ``Target 4294967295 is out of bounds``. From
    https://github.com/dotnet/machinelearning-modelbuilder/issues/2369. A missing label maps to key
    0, and the trainer subtracts 1 in uint32. Other stacks learn the blank as a class ``nan``. A
    target should drop such rows, or refuse them by number.
    """
    label = "NaN" if cell.variant == "nan" else None
    # Enough rows for a small model to learn a phantom class from, if it is going to.
    return cell.judge(cell.trial().poisoned(lambda row: Row(row.text, label), rows=64))


@scenario(
    "unseen-label",
    faults=["label-out-of-range"],
    standalone={None: script("unseen_label")},
    environments=READY,
    tasks=WITH_CLASSES,
    as_is=True,
)
def unseen_label(cell: Cell) -> str:
    """Evaluation rows with a label that training never saw.

    The second way to key 0 in https://github.com/dotnet/machinelearning-modelbuilder/issues/2369: a
    random split leaves a rare class out of training. A target should still predict for those rows,
    or refuse them by number.
    """
    return cell.judge(cell.trial().poisoned(lambda row: Row(row.text, "unseen"), file="eval"))


@scenario(
    "null-like-label",
    faults=["label-read-as-missing", "label-out-of-range"],
    standalone={None: script("null_like_label")},
    environments=READY,
    as_is=True,
)
def null_like_label(cell: Cell) -> str:
    """A real class named None.

    Intent data sets have one, and pandas reads it as missing. ``dropna()`` then deletes the class
    without a word, and without it the rows reach the loss with no label. This is valid data: a
    target must learn the class.
    """
    trial = cell.trial()
    renamed = "None" if "None" in trial.classes else trial.classes[0]

    def rename(rows: Sequence[Row]) -> list[Row]:
        return [Row(row.text, "None") if row.label == renamed else row for row in rows]

    return cell.judge(Trial(rename(trial.train), rename(trial.eval)))


@scenario(
    "float-labels",
    faults=["labels-became-floats"],
    needs=[TORCH_LOOP],
    data="generated",
    environments=READY,
)
def float_labels(cell: Cell) -> str:
    """Integer labels, of which a few are blank.

    pandas reads such a column as floats, and it stays so after ``dropna()``. Scripts in the style
    of transformers' ``run_glue.py`` take float labels for scores, and train a regression without a
    word. On your own target, ``missing-label-key`` shows this if its labels are integers.
    """
    provoke("label_type")
    trial = cell.trial()
    ids = {label: str(id) for id, label in enumerate(trial.classes)}

    def numbered(rows: Sequence[Row]) -> list[Row]:
        return [Row(row.text, ids[str(row.label)]) for row in rows]

    integers = Trial(numbered(trial.train), numbered(trial.eval))
    return cell.judge(integers.poisoned(lambda row: Row(row.text, None)))


@scenario("unsorted-classes", faults=["classes-swapped"], environments=READY, tasks=WITH_CLASSES)
def unsorted_classes(cell: Cell) -> str:
    """Classes that arrive unsorted, and one that no evaluation row has.

    Ids given in sorted order, in order of appearance, by frequency, or anew for each file all agree
    on tidy data. Here they differ, so a program that mixes two of them names the wrong classes.
    """
    provoke("one_mapping")
    trial, task = cell.trial(), cell.task
    first, *others = task.classes(trial.train)

    def led_by(rows: Sequence[Row], classes: Sequence[str]) -> list[Row]:
        """Move one row of each of these classes to the front, in this order."""
        firsts = {
            name: at for at, row in reversed([*enumerate(rows)]) for name in task.names(row.label)
        }
        leaders = dict.fromkeys(firsts[name] for name in classes if name in firsts)
        return [rows[at] for at in leaders] + [r for at, r in enumerate(rows) if at not in leaders]

    # One row fewer of the first class, so that it is not the most frequent either.
    spare = [at for at, row in enumerate(trial.train) if first in task.names(row.label)][1:][-1:]
    train = led_by([row for at, row in enumerate(trial.train) if at not in spare], [*others, first])
    kept = [row for row in trial.eval if first not in task.names(row.label)]
    if len(task.classes(kept)) < 2:  # many metrics are undefined on a single class
        return cell.judge(Trial(train, led_by(trial.eval, [first])))
    return cell.judge(Trial(train, led_by(kept, others[::-1])))


_INTEGERS = "integer-targets"


@scenario(
    "several-labels",
    faults=["one-label-of-several", "label-type"],
    variants=[None, _INTEGERS],
    needs={_INTEGERS: [PIPELINE]},
    data="generated",
    environments=READY,
    tasks=["multi-label"],
)
def several_labels(cell: Cell) -> str:
    """Evaluation rows of which nearly all have two or three classes.

    A softmax makes the classes compete, so no row gets two of them, and nothing raises. The variant
    is the reference's own: it gives the loss its targets as integers, which both libraries refuse.
    """
    provoke("float_targets" if cell.variant else "sigmoid")
    trial = cell.trial()
    alone = [row for row in trial.eval if len(cell.task.names(row.label)) == 1]
    several = [row for row in trial.eval if row not in alone]
    return cell.judge(Trial(trial.train, [*several, *alone[:12]]))
