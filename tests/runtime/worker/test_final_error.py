import pytest

from reprogate.runtime.final_error import final_error
from reprogate.runtime.output import NanWatch

TRACE = 'Traceback (most recent call last):\n  File "t.py", line 332, in <module>\n    fit()\n'
CASES = {
    "python": (TRACE + "ValueError: row 7\n", "ValueError: row 7"),
    "no message": (TRACE + "MemoryError\n", "MemoryError"),
    "several lines": (TRACE + "ValueError: a\nb\n\nadvice\n", "ValueError: a\nb"),
    "chained": (
        f"{TRACE}KeyError: 1\n\nDuring handling of the above exception:\n\n{TRACE}m.DataError: x\n",
        "m.DataError: x",
    ),
    "progress bar after": (TRACE + "OSError: x\n\r 5%|▌  | 1/20 [00:01<00:19]\n", "OSError: x"),
    "shutdown noise": (
        f"{TRACE}OSError: x\nException ignored in: <function f>\n{TRACE}TypeError: y\n",
        "OSError: x",
    ),
    "survived traceback": (TRACE + "KeyError: 1\nretrying\nDataError: x\n", "DataError: x"),
    "torchrun": ("".join(f"[rank0]: {line}\n" for line in (TRACE + "E: x").split("\n")), "E: x"),
    "colour": (TRACE + "\x1b[1;35mValueError\x1b[0m: x\n", "ValueError: x"),
    "dotnet": (
        "Unhandled exception. System.IO.InvalidDataException: row 7\n   at P.M() in P.cs:line 9\n",
        "System.IO.InvalidDataException: row 7",
    ),
    "java": (
        'Exception in thread "main" java.lang.IllegalStateException: x\n\tat A.main(A.java:3)\n',
        "java.lang.IllegalStateException: x",
    ),
    "node": (
        "/a.js:1\nthrow e\n^\n\nTypeError: x\n    at f (/a.js:1:7)\n\nNode.js v20\n",
        "TypeError: x",
    ),
    "rust": (
        "thread 'main' panicked at src/main.rs:2:5:\nno label\nnote: run with `X=1`\n",
        "no label",
    ),
    "sys.exit": ("t.py:3: UserWarning: old\n  warn()\ncannot use cuda:0\n", "cannot use cuda:0"),
    "warning after": (
        "no label in row 7\nt.py:3: ResourceWarning: open\n  f()\n",
        "no label in row 7",
    ),
    "logged and survived": (
        f"ERROR:root:no apex\n{TRACE}ImportError: apex\nlabels are odd\n",
        "labels are odd",
    ),
    "printed and survived": (
        f"{TRACE}KeyError: 1\nINFO loading\nfatal: diverged\n",
        "fatal: diverged",
    ),
    "logged and fatal": (f"ERROR:root:stopping\n{TRACE}KeyError: 1\n", "KeyError: 1"),
    "node survived": ("Error: optional\n    at f (/a.js:1:7)\nrow 7 is blank\n", "row 7 is blank"),
    "launcher": (f"{TRACE}KeyError: 1\n{TRACE}subprocess.CalledProcessError: x\n", "KeyError: 1"),
    "torchrun's summary": (
        f"{TRACE}KeyError: 1\nE1225 12:17:32.1 7 api.py:8] failed (exitcode: 1)\n"
        f"{TRACE}torch.distributed.errors.ChildFailedError: \n=====\ntrain.py FAILED\n",
        "KeyError: 1",
    ),
    "tracker": (TRACE + "KeyError: 1\nwandb: View run fluffy-cat-91\n", "KeyError: 1"),
    "hint": ("loading\nerror: row 7\nremove it\n", "error: row 7\nremove it"),
    "advice": ("loading\nrow 7 is blank\nhint: remove it\n", "row 7 is blank\nhint: remove it"),
    "make": ("no label in row 7\nmake: *** [train] Error 1\n", "no label in row 7"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_final_message(case):
    stderr, message = CASES[case]
    assert final_error(stderr, "epoch 1\n").message == message


def test_standard_output_serves_when_standard_error_says_nothing():
    assert final_error("x.py:1: FutureWarning: y\n", "a\nDataError: x\n").message == "DataError: x"
    assert final_error("", "") is None


@pytest.mark.parametrize(
    ("line", "seen"),
    [
        ("{'loss': nan, 'epoch': 1}", True),
        ("train_loss=inf", True),
        ("Loss is NaN", True),
        ("loss: tensor(nan, grad_fn=<Nll>)", True),
        (f"loss: {float('nan'):>7f}  [   64/60000]", True),
        ("lr:  0.000000 avg.loss:      -nan ETA:   0h 0m 0s", True),
        (f"| ms/batch 12.00 | loss {float('inf'):8.2f} | ppl", True),
        ("loss      =   np.float32(nan)", True),
        ("loss:     0.25   inf_steps: 3", False),
        ("best_val_loss=nan", False),
        ("before the loss: NaN labels dropped", False),
        ("loss: 0.3 info", False),
    ],
)
def test_a_nan_loss_is_seen_however_the_output_is_cut(line, seen):
    watch = NanWatch()
    for start in range(0, len(line), 3):
        watch.add(line[start : start + 3].encode())
    assert watch.seen is seen
