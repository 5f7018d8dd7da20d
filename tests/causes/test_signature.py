import pytest

from reprogate.causes.signature import signature

SAME = [
    ("cannot open /tmp/tmpa1b2c3d4/model.bin", "cannot open /var/folders/x_/T/tmp9zz/model.bin"),
    ("No such file: '/home/a b/x.csv'", r"No such file: 'C:\Users\c d\x.csv'"),
    ("cannot read runs/2026-01-01/ckpt.pt", "cannot read out/7/ckpt.pt"),
    ("<Model object at 0x7f3a2c1d9e50> is frozen", "<Model object at 0x10e4b2f10> is frozen"),
    ("gave up after 12.5s", "gave up after 3 s"),
    ("2026-12-25 10:41:07.123 failed", "2027-01-02T01:02:03Z failed"),
    ("DataLoader worker (pid(s) 4121, 4122) exited", "DataLoader worker (pid(s) 77) exited"),
    ("Tried to allocate 20.00 MiB", "Tried to allocate 2 GiB"),
    ("loss is 0.693 at step 17", "loss is 1.2e-05 at step 300"),
    (
        "run 3f2b8c1e-0a4d-4e6f-9b1a-2c3d4e5f6a7b died",
        "run 00000000-1111-4222-8333-444444444444 died",
    ),
    ("run_20261225_121314 took 3m12s", "run_20270101_000001 took 1h02m"),
    ("Fri Dec 25 2026-12-25_12:17:32: 123456 bytes", "Mon Jan  4 2027-01-04_01:00:00: 9 bytes"),
    ("cannot reach 127.0.0.1:40211", "cannot reach 127.0.0.1:51876"),
    ("object 140234871236544 leaked", "object 139900000000016 leaked"),
    (
        "/src/frame.cc:171 ort::Status ort::Frame::Get(int, const ort::Node&) shape was false",
        "/b/frame.cc:173 ort::common::Status ort::Frame::Get(int) const shape was false",
    ),
]
DIFFERENT = [
    ("Target 4294967295 is out of bounds.", "Target 3 is out of bounds."),
    ("KeyError: 'labels'", "KeyError: 'input_ids'"),
    ("ValueError: bad", "TypeError: bad"),
    ("libcudnn.so.9: cannot open", "libcudnn.so.8: cannot open"),
    ("libcudart.so.11.0: cannot open", "libcudart.so.12.0: cannot open"),
    ("Current shape:{1} Requested shape:{}", "Current shape:{2} Requested shape:{}"),
    ("needs numpy 1.26.4", "needs numpy 2.0.1"),
    ("expected float32", "expected float16"),
    (
        "/src/a.cc:1 Status F::Run(int) " + "x" * 900 + " broadcast",
        "/src/a.cc:1 " + "x" * 900 + " shape",
    ),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_what_changes_between_runs_is_left_out(one, other):
    assert signature("exception", one) == signature("exception", other)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different_failures_stay_apart(one, other):
    assert signature("exception", one) != signature("exception", other)


def test_the_spelling_that_baselines_hold():
    message = "IndexError: Target 4294967295 is out of bounds."
    assert signature("exception", message) == f"exception: {message}"
