"""Training on rows with no fault added: generated ones, or the user's own."""

from __future__ import annotations

from reprogate import Cell, Row, Trial, scenario
from reprogate_repros.targets import EVERY_TASK, READY, TORCH_LOOP, provoke


@scenario(
    "clean-training",
    faults=["fails-on-clean-data", "not-learning", "training-rows-ignored", "non-finite-loss"],
    environments=READY,
    tasks=EVERY_TASK,
)
def clean_training(cell: Cell) -> str:
    """Nothing is wrong with the data: the model must learn.

    This is the control. If a target fails it, its other outcomes mean nothing.
    """
    return cell.judge_learning()


@scenario("own-run", data="generated", tasks=EVERY_TASK, as_is=True)
def own_run(cell: Cell) -> str:
    """Your command, run once as it is, on its own files.

    It fails on any error that `diagnose` would find, and regresses when rows that were right go
    wrong beyond chance.
    """
    return cell.judge_own_run()


_GUARDS = {
    "gradients-not-cleared": "zero_grad",
    "parameters-not-updated": "all_parameters",
    "dropout-in-evaluation": "steady_dropout",
    "training-in-eval-mode": "train_mode",
    "log-softmax-missing": "log_softmax",
    "softmax-before-loss": "logits",
    "padding-not-masked": "padding_mask",
}
_NOT_FINITE = "non-finite-loss"
_FAULTS = [*_GUARDS, _NOT_FINITE]


@scenario(
    "training-health",
    faults=_FAULTS,
    variants=[None, *_FAULTS],
    on_request=_FAULTS,
    needs={fault: [TORCH_LOOP] for fault in _FAULTS},
    environments=READY,
    tasks=EVERY_TASK,
)
def training_health(cell: Cell) -> str:
    """Valid rows, with training in torch watched for silent faults.

    Bugs of the training loop that raise nothing, and that easy data hides. The program runs
    unmodified, under the observer. The variants are the reference's own: each has the naive target
    make one of the mistakes.
    """
    trial = cell.trial()
    if cell.variant == _NOT_FINITE:
        trial = trial.poisoned(lambda row: Row(" ", row.label))
    elif cell.variant:
        provoke(_GUARDS[cell.variant])
    return cell.judge_health(trial)


_NULL_LIKE = {"None", "NA", "N/A", "null"}
_LONG_WORDS = 128
_LEAK_WORTH_SAYING = 0.1


@scenario("dataset", data="whole", tasks=EVERY_TASK)
def dataset(cell: Cell) -> str:
    """Trains and evaluates on the --data file.

    The file is unchanged, to show any fault that its rows cause. A seeded fifth of each class is
    held out. Rows with no label or no text all go to training, so the target meets each of them.
    """
    trial = cell.trial()
    suspect = _likeliest_fault(trial)
    if suspect:
        cell.suspect(suspect)
    verdict = cell.judge(trial)
    if cell.training is None:
        return f"{verdict} (its row numbers are of the shuffled split; `check` gives your file's)"
    if len({str(label) for label in cell.training.predictions or ()}) == 1:
        verdict += ", predicting one class for every row"

    if cell.task.metric in cell.metrics:
        trivial = cell.metrics[f"trivial_{cell.task.metric}"] = cell.trivial_score(trial)
        verdict += f" (trivial: {trivial:.2f}, by {cell.task.trivial_rule})"

    # A command does not say what it dropped, so for it these are the file's unusable rows.
    reported = cell.training.rows_dropped
    dropped = len(trial.train_poison) if reported is None else reported
    used = len(trial.train) + len(trial.eval) + len(trial.train_poison) - dropped
    cell.metrics.update(rows_used=used, rows_dropped=dropped)
    if reported is None and dropped:
        verdict += f", {dropped:,} rows have no label or no text"
    return f"{verdict}, used {used:,} rows{_leak(trial)}"


def _likeliest_fault(trial: Trial) -> str | None:
    if any((row.label or "").strip() in ("", "NaN", "nan") for row in trial.train_poison):
        return "label-out-of-range"
    if trial.train_poison:
        return "empty-text"
    if _NULL_LIKE.intersection(trial.classes):
        return "label-read-as-missing"
    if any(len(str(row.text).split()) > _LONG_WORDS for row in (*trial.train, *trial.eval)):
        return "sequence-too-long"
    return None


def _leak(trial: Trial) -> str:
    seen = {row.text for row in trial.train}
    share = sum(row.text in seen for row in trial.eval) / len(trial.eval)
    if share < _LEAK_WORTH_SAYING:
        return ""
    return f"; {share:.0%} of the held-out texts are also in training, which flatters the score"
