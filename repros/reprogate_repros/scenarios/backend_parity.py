"""Two backends, from the same weights and batches, must compute the same training run.

If they do not, a model trained in one cannot be trusted in the other. On a GPU, each is compared
with torch on the CPU.
"""

from __future__ import annotations

import importlib.util
import itertools
import os
from pathlib import Path

from reprogate import Cell, Fail, Skip, scenario
from reprogate_repros.targets import EVERY_TASK, INSTALL, READY, TORCH_PRELOAD, TORCH_REQUIRES

_STEPS = 50
_TOLERANCE = 1e-4
_GPU_TOLERANCE = 1e-2  # a GPU adds in another order, and training widens the gap


@scenario(
    "backend-parity",
    faults=["backend-divergence"],
    target=False,
    requires=TORCH_REQUIRES,
    install=INSTALL,
    preload=TORCH_PRELOAD,
    environments=READY,
    tasks=EVERY_TASK,
)
def backend_parity(cell: Cell) -> str:
    """Same weights and batches for 50 steps: torch and ORT, and CPU and GPU, must agree."""
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # ORT would round a GPU's products to 10 bits
    logits = {}
    with cell.under_test():
        sides = _sides(cell.device)
        import numpy

        from reprogate_repros.reference.encoders import ENCODERS, SEED
        from reprogate_repros.reference.guards import Guards
        from reprogate_repros.reference.pipeline import find_encoder, open_backend
        from reprogate_repros.reference.rows import read_rows

        guards, trial = Guards.from_environment(), cell.trial()
        train, evaluation = (
            read_rows(cell.write(rows), guards) for rows in (trial.train, trial.eval)
        )
        encoder = ENCODERS[cell.task.name](train, guards, find_encoder(cell.encoder))
        steps = list(itertools.islice(itertools.cycle(encoder.batches(train, SEED)), _STEPS))
        for name, device in sides:
            side = name if device == "cpu" else f"{name} on {device}"
            backend = open_backend(name, encoder.new_model(), device, guards, cell.scratch)
            cell.curves[f"{side} loss"] = [backend.train_step(batch) for batch in steps]
            outputs = [backend.eval_step(batch)["logits"] for batch in encoder.batches(evaluation)]
            logits[side] = numpy.concatenate(outputs)
            if backend.device != device:
                raise Fail(f"silent run on {backend.device}", f"{name} was asked for {device}")

    losses = numpy.array(list(cell.curves.values()))
    loss_gap = numpy.abs(losses - losses[0]).max()
    logit_gap = numpy.abs(numpy.array(list(logits.values())) - logits["torch"]).max()
    cell.metrics.update(loss_gap=float(loss_gap), logit_gap=float(logit_gap))
    gaps = f"losses differ by at most {loss_gap:.1e}, logits by {logit_gap:.1e}"
    tolerance = _TOLERANCE if cell.device == "cpu" else _GPU_TOLERANCE
    if not (loss_gap <= tolerance and logit_gap <= tolerance):  # negated so that NaN fails
        raise Fail(
            "torch and ORT disagree" if cell.device == "cpu" else "CPU and GPU disagree", gaps
        )
    return f"{', '.join(logits)}: {gaps}"


def _sides(device: str) -> list[tuple[str, str]]:
    sides = [("torch", "cpu"), *([("torch", device)] if device != "cpu" else [])]
    if importlib.util.find_spec("onnx") and importlib.util.find_spec("onnxruntime"):
        import onnxruntime

        trains = Path(onnxruntime.__file__).with_name("training").joinpath("api").is_dir()
        if device == "cpu" or "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            sides.append(("ort" if trains else "ort-inference", device))
    if len(sides) < 2:
        raise Skip(f"not installed: onnx and onnxruntime, to compare torch with. {INSTALL}")
    return sides
