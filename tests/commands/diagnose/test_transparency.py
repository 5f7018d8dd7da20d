"""Under plain `diagnose`, a program runs as it would alone."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from waiting import wait_until

SAVES = """
    import os, signal, sys, time
    got = []
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        signal.signal(each, lambda number, _: got.append(number))
    open("started", "w").write(str(os.getpid()))
    while not got:
        time.sleep(0.01)
    print("saving", flush=True)
    with open("checkpoint", "w") as file:
        for _ in range(int(sys.argv[1])):
            print("weights", file=file, flush=True)
            time.sleep(0.1)
        print(*got, file=file)
"""


def start(folder, *words):
    running = folder.start("diagnose", "--", *words, start_new_session=True)
    wait_until(lambda: (folder.path / "started").exists() and (folder.path / "started").read_text())
    return running


def saved(folder):
    return (folder.path / "checkpoint").read_text().split()


@pytest.mark.parametrize(
    ("send", "number", "tenths", "code"),
    [
        (os.killpg, signal.SIGINT, 70, 130),
        (os.killpg, signal.SIGTERM, 8, 130),
        (os.kill, signal.SIGTERM, 8, 130),
        (os.kill, signal.SIGUSR1, 8, 3),
    ],
)
def test_it_gets_each_signal_once_and_all_the_time_to_save(folder, send, number, tenths, code):
    folder.write("train.py", SAVES)
    running = start(folder, sys.executable, "train.py", tenths)
    send(running.pid, number)
    running.communicate()
    assert (running.returncode, saved(folder)) == (code, ["weights"] * tenths + [str(int(number))])


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_wrapper_that_ends_first_does_not_cut_off_the_saving(folder, send):
    folder.write("train.py", SAVES)
    running = start(folder, "sh", "-c", f"{sys.executable} train.py 15; true")
    send(running.pid, signal.SIGTERM)
    running.communicate()
    assert saved(folder) == ["weights"] * 15 + [str(int(signal.SIGTERM))]


def test_it_is_asked_to_stop_even_if_reprogate_is_killed(folder):
    folder.write("train.py", SAVES)
    running = start(folder, sys.executable, "train.py", 3)
    family = psutil.Process(running.pid).children(recursive=True)
    running.kill()
    running.communicate()
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family), 60)
    assert saved(folder)[-1] == str(int(signal.SIGTERM))


def test_a_daemon_is_not_left_running(folder):
    folder.diagnose("--", "sh", "-c", "setsid sleep 600 & echo $! > pid")
    assert not psutil.pid_exists(int((folder.path / "pid").read_text()))


def test_it_keeps_the_files_that_the_shell_opened_for_it(folder):
    script = f"{sys.executable} -m reprogate diagnose -- cat <(echo rows)"
    ran = subprocess.run(["bash", "-c", script], cwd=folder.path, capture_output=True, text=True)
    assert ran.stdout.startswith("rows\n")


@pytest.mark.parametrize("filled", ["true", "(cat /dev/zero > $TMPDIR/filler; true) 2> /dev/null"])
def test_a_full_disk_does_not_stop_the_training(folder, filled):
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    folder.environ["TMPDIR"] = str(folder.write("tmp/.keep", "").parent)
    mount = f'mount -t tmpfs -o size=256k tmpfs $TMPDIR && {filled} && exec "$@"'
    folder.prefix = ["unshare", "-Urm", "sh", "-c", mount, "sh"]
    folder.write("train.py", "print('loss 0.1\\n' * 10**6)\nopen('model', 'w').write('x')\n1 / 0")
    ran = folder.diagnose("--", sys.executable, "train.py")
    assert (folder.path / "model").read_text() == "x"
    assert ran.document["failure"]["error"] == "ZeroDivisionError: division by zero"
