"""A real two-node Ray cluster, in a network namespace that has only loopback."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from waiting import wait_until

pytestmark = pytest.mark.slow
PLUGIN = """
    import os, pathlib, signal, time
    from reprogate import scenario

    SHARED = pathlib.Path(os.environ.get("REPROGATE_TEST_SHARED", "."))

    @scenario("waits", target=False, variants=["a", "b", "c", "d"])
    def waits(cell):
        (SHARED / f"on-{os.environ.get('NODE')}").write_text(str(os.getpid()))
        while (SHARED / "hold").exists():
            time.sleep(0.05)

    @scenario("where", target=False)
    def where(cell):
        return f"{os.environ['NODE']} {os.environ.get('CUDA_VISIBLE_DEVICES')} {os.getcwd()}"

    @scenario("crashes", target=False, variants=["itself", "launcher"])
    def crashes(cell):
        if not (SHARED / cell.variant).exists():
            (SHARED / cell.variant).touch()
            import psutil
            pid = os.getpid()
            for _ in range(3 if cell.variant == "launcher" else 0):  # up to Ray's worker
                pid = psutil.Process(pid).ppid()
            os.kill(pid, signal.SIGKILL)
            time.sleep(60)
"""


class Cluster:
    def __init__(self, folder, stack, from_zero=False):
        self.folder, self.stack = folder, stack
        self.temp = stack.enter_context(
            tempfile.TemporaryDirectory(dir="/tmp")
        )  # sockets are short
        self.shared = Path(self.temp)
        folder.environ |= {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ADDRESS": "127.0.0.1:6379",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": self.temp,
            "REPROGATE_TEST_SHARED": self.temp,
        }
        up = f"ip link set lo up && touch {self.temp}/up && exec sleep 3600"
        holder = self.spawn(["unshare", "--net", "sh", "-c", up])
        wait_until((self.shared / "up").exists)
        folder.prefix = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        links = subprocess.check_output([*folder.prefix, "ip", "-json", "link"])
        assert [link["ifname"] for link in json.loads(links)] == ["lo"]
        head = ["--head", "--port=6379", "--include-dashboard=false"]
        self.node("head", *head, *["--num-cpus=0"] * from_zero)
        if from_zero:
            return
        # This node cannot see the project, which must be sent to it. Its GPU is only a label.
        hidden = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount -t tmpfs none "$0" && exec "$@"',
            folder.path,
        ]
        self.second = self.node("second", "--address=127.0.0.1:6379", "--num-gpus=1", within=hidden)

    def node(self, name, *flags, within=()):
        ray = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"]
        sizes = ["--num-cpus=1", "--object-store-memory=80000000", "--node-ip-address=127.0.0.1"]
        log = self.shared / f"{name}.log"
        with log.open("w") as file:
            process = self.spawn(
                [*self.folder.prefix, *within, *ray, *sizes, *flags],
                env={**self.folder.environ, "NODE": name, "PYTHONUNBUFFERED": "1"},
                stdout=file,
                stderr=file,
            )
        wait_until(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    def spawn(self, command, **options):
        process = subprocess.Popen(command, cwd="/", start_new_session=True, **options)
        self.stack.callback(self.stop, process)
        return process

    def stop(self, process):
        if process.poll() is None:
            tree = psutil.Process(process.pid)
            for each in [tree, *tree.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()


@pytest.fixture
def stack(folder):
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("needs root and iproute2, for a network namespace")
    folder.write("mine.py", PLUGIN)
    folder.toy("[targets.torch]\n[targets.ort-naive]", top='plugins = ["mine.py"]')
    with contextlib.ExitStack() as made:
        yield made


@pytest.fixture
def cluster(folder, stack):
    return Cluster(folder, stack)


def test_losing_a_node_changes_no_verdict(folder, cluster):
    names = ("clean-training", "missing-label-key[]", "waits")
    flags = [word for name in names for word in ("--scenario", name)]
    local = folder.run(*flags)
    assert sorted(set(local.verdicts.values())) == ["fail", "pass"]
    (cluster.shared / "hold").touch()
    running = folder.start("run", *flags, "--executor", "ray", "--json", "-")
    wait_until((cluster.shared / "on-second").exists)
    cluster.stop(cluster.second)
    (cluster.shared / "hold").unlink()
    out, err = running.communicate(timeout=600)
    document = json.loads(out)
    assert [(c["id"], c["verdict"], c["signature"]) for c in document["cells"]] == [
        (c["id"], c["verdict"], c["signature"]) for c in local.cells.values()
    ], err
    assert running.returncode == 1 and "because its node was lost" in " ".join(document["notes"])


def test_gpus_crashes_and_interruptions(folder, cluster):
    on_ray = ["--executor", "ray"]
    ran = folder.scenario("where", "--device", "all", "--device", "cuda:1", *on_ray)
    _, gpu, absent = ran.cells.values()
    node, visible, project = gpu["message"].split()
    assert (node, visible, project != str(folder.path)) == ("second", "0", True)
    assert absent["verdict"] == "lost" and "Ray cluster" in absent["message"]
    wait_until(lambda: not Path(project).exists(), 60)

    itself, ray = folder.scenario("crashes", *on_ray).cells.values()
    assert (itself["verdict"], ray["verdict"]) == ("flaky", "error")
    assert "Ray worker" in ray["message"]

    (cluster.shared / "hold").touch()
    running = folder.start("run", "--scenario", "waits", *on_ray)
    marks = [cluster.shared / "on-head", cluster.shared / "on-second"]
    wait_until(lambda: all(mark.exists() and mark.read_text() for mark in marks))
    running.send_signal(signal.SIGTERM)
    assert "interrupted" in running.communicate(timeout=120)[0] and running.returncode == 130
    wait_until(lambda: not any(psutil.pid_exists(int(mark.read_text())) for mark in marks), 60)

    nowhere = {"RAY_ADDRESS": "127.0.0.1:9"}
    assert "no Ray cluster answers" in folder.run(*on_ray, env=nowhere).refusal()


def test_a_cluster_that_scales_from_zero(folder, stack):
    cluster = Cluster(folder, stack, from_zero=True)
    flags = ["--scenario", "where", "--device", "cpu", "--device", "cuda", "--executor", "ray"]
    # The patience for a lost node is cut to nothing, so that the test need not outwait it.
    code = "from reprogate.envs.executors import ray_cluster as r; r._GRACE_SECONDS = 0"
    folder.program = [sys.executable, "-c", f"{code}; import runpy; runpy.run_module('reprogate')"]
    running = folder.start("run", *flags, "--json", "-", env={"REPROGATE_RAY_GPUS": "1"})
    assert any("waiting for the Ray cluster" in line for line in running.stderr)
    cluster.node("late", "--address=127.0.0.1:6379", "--num-gpus=1")
    cells = json.loads(running.communicate(timeout=600)[0])["cells"]
    assert [cell["message"].split(" ")[:2] for cell in cells] == [["late", ""], ["late", "0"]]
