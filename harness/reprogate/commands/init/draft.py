"""From an observed run to a target's table, with a question for whatever is in doubt."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reprogate.api.intake import INTEGERS, NAMES, is_integer
from reprogate.commands.init.inputs import Inputs, format_keys
from reprogate.commands.init.observation import Observation, is_notebook
from reprogate.commands.init.outputs import Answers, find_accuracy, find_answers
from reprogate.commands.init.variables import Variables
from reprogate.output.privacy.door import Door
from reprogate.project.config.targets import TargetConfig
from reprogate.runtime.command_words import FILES, INPUTS, SCRATCH, STDOUT
from reprogate.runtime.redaction import redact
from reprogate.runtime.worker.targets.input_files import default_name
from reprogate.text import one_line

_DATE = re.compile(r"\d[\d_:T.-]{4,}\d")
_FROM_THE_RUN = (*FILES, "accuracy")  # keys whose words the program gave


@dataclass
class Draft:
    """A config in the making. ``labels`` lists the values of that key that are worth proving."""

    name: str
    variables: Variables
    keys: dict[str, object] = field(default_factory=dict)
    questions: list[str] = field(default_factory=list)
    interpreter: str | None = None
    labels: list[object] = field(default_factory=list)
    data: dict[str, object] = field(default_factory=dict)  # the user's rows, as a [data] table
    has_predictions: bool = False

    def toml(self, labels: object = NAMES, own_rows: bool = False) -> str:
        lines = ["# Written by `reprogate init`. Paths are relative to this file.", ""]
        questions = self.variables.door.share(self.questions)
        lines += [f"# Question: {one_line(each, 600)}" for each in questions]
        keys = {**self.keys, "labels": labels}
        order = [key for key in TargetConfig.model_fields if key in keys]
        defaults = TargetConfig.model_construct()
        tables: dict[str, dict[str, object]] = {
            f"targets.{self.name}": {k: keys[k] for k in order if keys[k] != getattr(defaults, k)},
            "envs.mine": {"interpreter": self.interpreter} if self.interpreter else {},
            "data": self.data if own_rows else {},
        }
        for name, table in tables.items():
            pairs = [f"{key} = {_toml_value(self._public(key, v))}" for key, v in table.items()]
            lines += [f"[{name}]", *pairs, ""] if table else []
        return "\n".join(lines)

    def _public(self, key: str, value: object) -> object:
        return self.variables.value(key, str(value)) if key in _FROM_THE_RUN else value


def make_draft(
    seen: Observation, inputs: Inputs | None, taken_names: set[str], door: Door, doubt: str = ""
) -> Draft:
    """Describe the command as a target. With no ``labels``, it cannot run until it is edited."""
    variables = Variables(door)
    name = _program_name(seen.words)
    name = name if variables.is_public(name) else "script"
    draft = Draft(f"{name}-script" if name in taken_names else name, variables)
    replacements: dict[str, str] = {}
    layout = format_keys(inputs.train) if inputs else None
    if inputs is None:
        doubt = doubt or "No file of texts and labels was seen"
        draft.questions.append(
            f"Where does it read its training rows? {doubt}. "
            "Put {train} in the command, or set `train` to that file's path."
        )
    elif layout is None:
        draft.questions.append(
            f"Can it read another format? reprogate cannot write rows like those of "
            f"{seen.shown(inputs.train.path)}. Set `format`, and put {{train}} in the command."
        )
    else:
        draft.keys |= layout
        door.admit(*(inputs.train.table.names or ()))
        answers = _choose_answers(seen, inputs, draft)
        draft.has_predictions = answers is not None
        _place_inputs(seen, inputs, draft, replacements)
        _place_outputs(seen, answers, draft, replacements)
        _offer_labels(seen, inputs, answers, draft)
    _write_command(seen, draft, replacements)
    return draft


def _program_name(words: Sequence[str]) -> str:
    """Name the target after its script, its ``-m`` module, or else its first word."""
    script = next((w for w in words if w.endswith((".py", ".ipynb"))), words[0])
    stem = words[2] if words[2:] and words[1] == "-m" else Path(script).stem
    return re.sub(r"[^A-Za-z0-9]+", "-", stem).strip("-") or "script"


def _choose_answers(seen: Observation, inputs: Inputs, draft: Draft) -> Answers | None:
    """Find the predictions, or else a printed accuracy. This settles which file is ``eval``."""
    roles = inputs.roles
    held = [*(roles[role] for role in ("eval", "validation") if role in roles), *inputs.others]
    found = find_answers(seen, held, inputs.classes)
    best = next(iter(found), None)
    if best and best.may_be_a_copy and _holds_texts(seen, best, inputs):
        draft.questions.append(
            f"Are the labels in {seen.shown(best.file)} predictions? They are exactly those of "
            f"{seen.shown(best.eval.path)}, so it was taken for a copy. If not, set `predictions`."
        )
        best = None
    rivals = [each for each in found if best and each.rivals(best)]
    if best and rivals:
        draft.questions.append(
            f"Are the predictions {_describe(seen, best)}? They could also be "
            f"{_describe(seen, rivals[0])}: see `predictions` and `predictions_column`."
        )
    if held:
        evaluation = best.eval if best else held[0]
        if not best and evaluation in inputs.others:
            draft.questions.append(
                f"Does it train on {seen.shown(inputs.train.path)} and evaluate on "
                f"{seen.shown(evaluation.path)}? Only their sizes say so."
            )
        rest = [each for each in held if each is not evaluation]
        inputs.roles = {"train": roles["train"], "eval": evaluation}
        inputs.roles |= {"validation": rest[0]} if rest else {}
        inputs.others = rest[1:]
    draft.questions += inputs.questions
    draft.questions += [
        f"What is {seen.shown(each.path)} for? It is read as it is, in every cell."
        for each in inputs.others
    ]
    patterns = [] if best else find_accuracy(seen.recording.output)
    if patterns:
        draft.keys["accuracy"] = patterns[0]
    if patterns[1:]:
        draft.questions.append(f"Is `accuracy` the final score? It also prints {patterns[1]}")
    if not best and not patterns:
        draft.questions.append(
            "Where are its predictions? No output has one answer for each evaluation row, and no "
            "accuracy is printed, so only crashes are judged. Set `predictions` or `accuracy`."
        )
    return best


def _holds_texts(seen: Observation, answers: Answers, inputs: Inputs) -> bool:
    names = inputs.train.table.names
    text = names[inputs.train.text] if names else None
    start = seen.real(answers.file).read_bytes()[:1000].decode(errors="replace")
    return bool(text and text in start and "pred" not in answers.file.name.lower())


def _describe(seen: Observation, answers: Answers) -> str:
    where = "standard output" if answers.file == seen.stdout else seen.shown(answers.file)
    return f"in {where}" if answers.column is None else f"in column {answers.column!r} of {where}"


def _place_inputs(
    seen: Observation, inputs: Inputs, draft: Draft, replacements: dict[str, str]
) -> None:
    """Give a file that the command names its placeholder, and any other its fixed path."""
    format = str(draft.keys.get("format", "csv"))
    for role in filter(inputs.roles.__contains__, INPUTS):
        path = inputs.roles[role].path
        parts = [part for part, named in seen.named.items() if named == path]
        replacements |= dict.fromkeys(parts, f"{{{role}}}")
        if not parts:
            draft.keys[role] = seen.shown(path)
        elif path.suffix != Path(default_name(role, format)).suffix:  # programs go by the suffix
            draft.keys[role] = f"{SCRATCH}{role}{path.suffix}"


def _place_outputs(
    seen: Observation, answers: Answers | None, draft: Draft, replacements: dict[str, str]
) -> None:
    """Send each output that the command names to ``{scratch}``."""
    moved: dict[Path, str] = {}
    for part, named in seen.named.items():
        if any(file.is_relative_to(named) for file in seen.read):
            continue
        place = SCRATCH.rstrip("/") if os.path.isdir(named) else SCRATCH + named.name
        for file in seen.written:
            # A prefix, as in "-output model", stands for model.bin too.
            if file.is_relative_to(named) or file.with_suffix("") == named:
                replacements[part] = place
                moved[file] = place + str(file).removeprefix(str(named))
    if answers is None:
        return
    draft.keys |= {"predictions_format": answers.format, "predictions_column": answers.column}
    parts = [part for part, named in seen.named.items() if named == answers.file]
    replacements |= dict.fromkeys(parts, "{predictions}")
    if answers.file == seen.stdout:
        draft.keys["predictions"] = STDOUT
    elif not parts:
        draft.keys["predictions"] = _DATE.sub(
            "*", moved.get(answers.file, seen.shown(answers.file))
        )
    elif answers.file.suffix != Path(default_name("predictions", answers.format)).suffix:
        draft.keys["predictions"] = moved[answers.file]


def _offer_labels(seen: Observation, inputs: Inputs, answers: Answers | None, draft: Draft) -> None:
    """Prefer the most general labels, which let every scenario run; then the file's own."""
    classes = answers.order if answers else inputs.classes
    if all(map(is_integer, classes)):
        own = list(map(int, classes)) if answers else sorted(map(int, classes))
        draft.labels = [*[INTEGERS] * (own == list(range(len(own)))), own]
    else:
        is_public = all(map(draft.variables.is_public, classes))
        gives_ids = answers and not answers.direct
        draft.labels = [NAMES, classes] if is_public else [INTEGERS if gives_ids else NAMES]
    train = inputs.train
    draft.data = {"train": seen.shown(train.path)}
    if "eval" in inputs.roles and inputs.roles["eval"].labels:
        draft.data["eval"] = seen.shown(inputs.roles["eval"].path)
    draft.data |= {"text": train.name(train.text), "label": train.name(train.label)}


def _write_command(seen: Observation, draft: Draft, replacements: dict[str, str]) -> None:
    if is_notebook(seen.words):
        draft.keys["notebook"] = seen.words[0]
        return
    program, *rest = seen.words
    python = shutil.which(program) if re.fullmatch(r"python[\d.]*", Path(program).name) else None
    if python:
        program = "python"
        if not os.path.samefile(Path(python).absolute().parent, Path(sys.executable).parent):
            draft.interpreter = redact(seen.shown(Path(python).absolute()), home=True)
    if replacements:
        parts = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
        part = re.compile(rf"""(?<![^\s=,;'"<>|&])(?:{parts})(?![^\s,;'"<>|&])""")
        rest = [part.sub(lambda found: replacements[found[0]], word) for word in rest]
    draft.keys["command"] = draft.variables.command_line([program, *rest])
    if any(re.fullmatch(r"(?:.*=)?(?:cpu|cuda(?::\d+)?)", word) for word in rest):
        draft.questions.append("Does it take a device? Put {device} there to test GPU faults too.")


def _toml_value(value: object) -> str:
    if isinstance(value, str) and "\\" in value and re.fullmatch(r"[ -&(-~]*", value):
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False)
