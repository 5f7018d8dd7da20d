"""Cells in real containers. `.ci/docker-engine` provides an engine and a base image."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from waiting import wait_until

pytestmark = pytest.mark.slow
DOCKER = Path(__file__).parents[2] / "docker"
PLUGIN = """
    import os, pathlib, subprocess, sys, time
    import reprogate
    from reprogate import scenario

    @scenario("sealed", target=False)
    def sealed(cell):
        assert sorted(os.listdir("/sys/class/net")) == ["lo"]
        for folder in (".", os.path.dirname(reprogate.__file__)):
            assert os.statvfs(folder).f_flag & os.ST_RDONLY
        assert "MY_TOKEN" not in os.environ and os.getuid() == os.stat("mine.py").st_uid
        (cell.scratch / "output").touch()
        return sys.executable

    @scenario("greedy", target=False, variants=["itself", "child", "modest"])
    def greedy(cell):
        code = f"b'x' * {(150 if cell.variant == 'modest' else 900) << 20}"
        with cell.under_test():
            if cell.variant == "child":
                subprocess.run([sys.executable, "-c", code], check=True)
            eval(code)

    @scenario("endless", target=False)
    def endless(cell):
        time.sleep(3600)
"""


def docker(*arguments):
    return subprocess.run(
        ["docker", *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def containers():
    return docker("ps", "--all", "--quiet", "--filter", "label=reprogate").split()


@pytest.fixture(scope="module")
def base():
    if not os.environ.get("REPROGATE_BASE_IMAGE"):
        pytest.skip("needs a Docker engine and REPROGATE_BASE_IMAGE: see docs/contributing.md")
    return os.environ["REPROGATE_BASE_IMAGE"]


def build(kind, base, folder):
    context = shutil.copytree(DOCKER, folder / "docker")
    download = [
        "download",
        "-q",
        "-d",
        context / "wheels",
        "-r",
        context / f"{kind}.requirements.txt",
    ]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    arguments = [
        "--build-arg",
        f"BASE={base}",
        "--build-arg",
        "PIP_NO_INDEX=1",
        "--network",
        "none",
    ]
    docker("build", *arguments, "-f", context / f"{kind}.Dockerfile", "-t", f"test-{kind}", context)
    shutil.rmtree(context)
    return f"test-{kind}"


@pytest.fixture(scope="module")
def image(base, tmp_path_factory):
    return build("cpu", base, tmp_path_factory.mktemp("build"))


@pytest.fixture
def project(folder, base):
    folder.write("mine.py", PLUGIN)
    env = f'[envs.box]\nimage = "{base}"\nmemory = "256m"'
    return folder.toy(env, top='plugins = ["mine.py"]')


@pytest.mark.large
def test_the_cpu_image_runs_the_default_matrix(folder, image):
    folder.write("reprogate.toml", f'[envs.box]\nimage = "{image}"')
    ran = folder.run()
    assert ran.code == 0, ran.err
    assert ran.document["notes"] == ["box serves torch and ort"]
    crash = folder.scenario("missing-label-key[]", "--target", "ort-naive").cell
    assert (crash["signature"], containers()) == ("signal: killed by SIGSEGV", [])
    assert docker("run", "--rm", "--network", "none", image, "id", "-u") == "10001\n"


@pytest.mark.large
def test_doctor_inspects_and_probes_the_image(folder, image):
    ran = folder.cli("doctor", "--image", image, "--probe", "--json", "-")
    assert ran.code == 0 and "torch computed on cpu" in ran.err and "/opt/venv" in ran.err
    ran = folder.cli("doctor", "--image", image, "--require", "cuda", "--json", "-")
    faults = {finding["fault"] for finding in ran.document["findings"]}
    assert (ran.code, faults, containers()) == (1, {"cpu-only-build", "cuda-driver"}, [])


def test_a_cell_is_sealed_in(project):
    ran = project.scenario(
        "sealed", "--scenario", "clean-training", env={"MY_TOKEN": "s3cret-value"}
    )
    assert ran.code == 0, ran.err
    assert ran.cells["sealed/-/box/cpu"]["message"] == "/usr/bin/python3"


def test_an_out_of_memory_kill_is_reported_as_that(project):
    itself, child, modest = project.scenario("greedy", "--jobs", "3").cells.values()
    for cell in (itself, child):
        assert (cell["verdict"], cell["fault"]) == ("fail", "out-of-memory")
        assert "256m" in cell["message"]
    assert modest["verdict"] == "pass"


def test_a_timeout_leaves_no_container(project):
    ran = project.scenario("endless", "--timeout", "1")
    assert (ran.cell["fault"], containers()) == ("hang", [])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_container(project, stop):
    running = project.start("run", "--scenario", "endless")
    wait_until(lambda: docker("ps", "--quiet", "--filter", "label=reprogate"))
    running.send_signal(stop)
    running.communicate()
    if stop == signal.SIGINT:
        assert (running.returncode, containers()) == (130, [])
    wait_until(lambda: not containers(), 30)


def test_no_such_image_and_no_such_python(project, base):
    envs = f'[envs.a]\nimage = "absent:1"\n[envs.b]\nimage = "{base}"\ninterpreter = "python9"'
    project.toy(envs)
    absent, wrong = project.scenario("clean-training").cells.values()
    assert (absent["verdict"], wrong["verdict"], containers()) == ("error", "error", [])
    assert "docker pull absent:1" in absent["message"]
    assert "python9" in wrong["message"] and "`interpreter`" in wrong["message"]
    assert "docker pull absent:1" in project.cli("doctor", "--image", "absent:1").refusal()


def test_a_gpu_is_asked_of_the_engine(project, base, mock_cuda):
    """The driver is a mock, and the engine has no NVIDIA runtime: its refusal shows the request."""
    project.toy(f'[envs.box]\nimage = "{base}"', command="python3 train.py {train} {device}")
    cell = project.scenario("clean-training", "--device", "cuda:1", env=mock_cuda).cell
    assert "[[gpu]]" in cell["message"] and "NVIDIA Container Toolkit" in cell["message"]
    assert (cell["verdict"], containers()) == ("error", [])


def test_the_compose_file_names_both_dockerfiles():
    services = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
    named = {DOCKER / service["build"]["dockerfile"] for service in services.values()}
    assert named == set(DOCKER.glob("*.Dockerfile")) and len(named) == 2


def test_the_cuda_image_lacks_only_the_driver(folder, base, large):
    image = build("cuda", base, folder.path)
    ran = folder.cli("doctor", "--image", image, "--require", "cuda", "--json", "-")
    docker("rmi", image)
    errors = [each for each in ran.document["findings"] if each["severity"] == "error"]
    assert {each["fault"] for each in errors} <= {"cuda-driver"}, errors
    assert "torch" in ran.err and "CUDA 13" in ran.err
