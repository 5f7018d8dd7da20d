"""Splitting a plan into shards, and checking that saved shards are of one plan and one commit."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reprogate.errors import UsageError
from reprogate.gate.planning.plan import Plan
from reprogate.project.stored.results import CodeState, Results, Shards

_MOST_NAMED = 10


def take_shard(
    plan: Plan, index: int, count: int, inputs: object, baseline: object, code: CodeState | None
) -> Plan:
    """Keep every ``count``-th cell. ``inputs`` is JSON of all else that decides the outcomes."""
    ids = {key.id: key.data for key in plan.cells}
    digest, baselines = _digest([list(ids), inputs]), [_digest(baseline)]
    shards = Shards(
        held=[index], count=count, plan=digest, baselines=baselines, code=code, cells=ids
    )
    return replace(plan, cells=dict(list(plan.cells.items())[index - 1 :: count]), shards=shards)


def join_shards(files: Sequence[tuple[Path, Results]]) -> Shards | None:
    """Say which shards the files have together, or refuse them. ``None`` if none is a shard."""
    first, plan = next(((path, part.shards) for path, part in files if part.shards), (None, None))
    if plan is None:
        return None
    file_of: dict[int, Path] = {}
    for path, part in files:
        if part.shards is None or (part.shards.plan, part.shards.count) != (plan.plan, plan.count):
            raise UsageError(
                f"{path} is from another plan than {first}: {_difference(plan, part.shards)}. "
                "Run every shard with the same config, flags, data and release of reprogate."
            )
        if part.shards.code != plan.code:
            raise UsageError(
                f"{path} ran {part.shards.code or 'unrecorded code'}, and {first} ran "
                f"{plan.code or 'unrecorded code'}. Run every shard on the same state of your code."
            )
        for index in part.shards.held:
            if index in file_of:
                raise UsageError(
                    f"shard {index}/{plan.count} is in both {file_of[index]} and {path}. "
                    "Give each shard only once."
                )
            file_of[index] = path
        own = [id for at, id in enumerate(plan.cells) if at % plan.count + 1 in part.shards.held]
        if sorted(own) != sorted(cell.id for cell in part.cells if cell.planned):
            raise UsageError(
                f"{path} does not hold the cells of shard {part.shards}. Run it again."
            )
    baselines = {each for _, part in files if part.shards for each in part.shards.baselines}
    return plan.model_copy(update={"held": sorted(file_of), "baselines": sorted(baselines)})


def absence(shards: Shards) -> str | None:
    """Return a message that names the missing shards, or ``None`` if all are there."""
    absent = [index for index in range(1, shards.count + 1) if index not in shards.held]
    named = ", ".join(f"{index}/{shards.count}" for index in absent[:_MOST_NAMED])
    more = ", ..." if absent[_MOST_NAMED:] else ""
    return f"shard {named}{more} is absent, so its cells were not judged" if absent else None


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _difference(plan: Shards, other: Shards | None) -> str:
    if other is None:
        return "it is no shard"
    if other.count != plan.count:
        return f"it is one of {other.count} shards, not of {plan.count}"
    odd = min(plan.cells.keys() ^ other.cells.keys(), default=None)
    return f"only one has the cell {odd}" if odd else "their config, flags or data differ"
