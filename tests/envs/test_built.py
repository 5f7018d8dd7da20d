"""Environments that uv really builds, from an index of made-up packages."""

import functools
import http.server
import signal
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

from waiting import wait_until

pytestmark = pytest.mark.slow

PLUGIN = """
    import pathlib, time
    from reprogate import Fail, scenario

    @scenario("uses-lib", target=False)
    def uses_lib(cell):
        import lib
        while pathlib.Path("hold").exists():
            pathlib.Path("holding").touch()
            time.sleep(0.05)
        if lib.VERSION == "2.0":
            raise Fail("lib is broken")
        return f"{lib.VERSION} {pathlib.Path(lib.__cached__).exists()}"
"""


@pytest.fixture
def project(folder, index):
    for version in ("1.0", "1.1", "2.0"):
        index.add("lib", version)
    folder.write("mine.py", PLUGIN)

    def configure(envs):
        folder.write("reprogate.toml", f'plugins = ["mine.py"]\nscenarios = ["uses-lib"]\n{envs}')
        return folder

    return configure


def cached(folder, *arguments):
    return folder.cli("cache", *arguments, "--json", "-").document["envs"]


def test_it_is_built_once_with_bytecode(project):
    folder = project('[envs.a]\npackages = ["lib==1.0"]\n[envs.b]\npackages = ["lib==1.0"]')
    first, second = folder.run(), folder.run()
    assert [cell["message"] for cell in first.cells.values()] == ["1.0 True", "1.0 True"]
    assert (first.err.count("building"), second.err.count("building"), second.code) == (1, 0, 0)


def test_a_changed_version_is_a_regression_that_names_it(project):
    assert project('[envs.a]\npackages = ["lib==1.0"]').run("--update-baseline").code == 0
    ran = project('[envs.a]\npackages = ["lib==2.0"]').run()
    assert (ran.code, ran.cell["verdict"]) == (1, "regression")
    assert ran.cell["changes"] == [{"package": "lib", "before": "1.0", "now": "2.0"}]


def test_versions_make_an_axis_and_cells_can_be_excluded(project):
    axis = '[envs.a]\nversions = { lib = ["1.0", "1.1", "2.0"] }\n'
    folder = project(axis + '[envs.b]\npackages = ["lib<2"]')
    assert folder.run("--env", "a").verdicts == {
        "uses-lib/-/a+lib=1.0/cpu": "pass",
        "uses-lib/-/a+lib=1.1/cpu": "pass",
        "uses-lib/-/a+lib=2.0/cpu": "fail",
    }
    ran = project(axis + '[[exclude]]\nenv = "a+lib=2*"').run()
    assert (ran.code, len(ran.cells)) == (0, 2)
    ran = project(axis + '[[exclude]]\nenv = "a"').run()
    assert {(c["verdict"], c["message"]) for c in ran.cells.values()} == {
        ("lost", "the config excludes it")
    }


def test_an_exclusion_takes_only_the_cells_that_match_every_key(folder):
    top = 'scenarios = ["clean-training", "eval-output-shape"]'
    folder.toy('[[exclude]]\ntarget = "t*"\nscenario = "eval-output-shape[rows-1]"', top)
    assert [id.partition("/")[0] for id in folder.run().cells] == [
        "clean-training",
        "eval-output-shape[rows-32]",
        "eval-output-shape[rows-33]",
    ]


def test_one_that_cannot_be_built_is_an_error_and_the_others_run(project):
    folder = project('[envs.bad]\npackages = ["lib==9"]\n[envs.good]\npackages = ["lib==1.0"]')
    ran = folder.run()
    bad, good = ran.cells.values()
    assert (ran.code, bad["verdict"], good["verdict"]) == (3, "error", "pass")
    assert "no version of lib==9" in bad["message"]
    assert len(cached(folder)) == 1


def test_a_requirements_file_is_cached_by_its_content_and_that_of_its_includes(project):
    folder = project('[envs.a]\nrequirements = "deps/all.txt"')
    assert "deps/all.txt" in folder.run().cell["message"]
    folder.write("deps/all.txt", "-r more.txt  # the pins\n")
    for version in ("1.0", "1.1"):
        folder.write("deps/more.txt", f"lib=={version}\r\n".encode("utf-16"))
        assert folder.run().cell["message"] == f"{version} True"


def test_a_local_wheel_is_cached_by_its_content(project, index):
    folder = project('[envs.a]\npackages = ["./lib-3.0-py3-none-any.whl"]')
    for code, message in (("", "3.0 True"), ("VERSION = 'edited'", "edited True")):
        wheel = index.add("lib", "3.0", code)
        folder.write(wheel.name, wheel.read_bytes())
        assert folder.run().cell["message"] == message


def test_an_override_cannot_put_another_version_under_an_axis_name(project):
    folder = project('[envs.a]\nversions = { lib = ["2.0"] }')
    folder.write("override.txt", "lib==1.0")
    cell = folder.run(env={"UV_OVERRIDE": "override.txt"}).cell
    assert cell["verdict"] == "error" and "uv installed 1.0" in cell["message"]
    assert folder.run().cell["verdict"] == "fail"


@pytest.mark.parametrize("steering", ["constraint", "uv.toml", "find-links"])
def test_whatever_steers_the_resolver_is_part_of_the_cache_key(project, index, steering):
    folder = project('[envs.a]\nrequirements = "r.txt"')
    folder.write("r.txt", "--no-index\n-f ./wheels\nlib" if steering == "find-links" else "lib")
    environ = {"constraint": {"UV_CONSTRAINT": "c.txt"}, "uv.toml": {"UV_NO_CONFIG": "0"}}
    for version in ("1.0", "1.1"):
        (wheel,) = index.path.glob(f"lib/lib-{version}-*")
        folder.write(f"wheels/{wheel.name}", wheel.read_bytes())
        folder.write("c.txt", f"lib=={version}")
        folder.write("uv.toml", f'constraint-dependencies = ["lib=={version}"]')
        assert folder.run(env=environ.get(steering)).cell["message"] == f"{version} True"


@pytest.mark.parametrize("setting", ["pip.conf", "extra", "find-links", "uv", "uv.toml"])
def test_index_settings_are_respected(project, index, setting):
    folder = project('[envs.a]\npackages = ["lib==1.1"]')
    empty = (folder.path / "empty").as_uri()
    folder.write("empty/lib/index.html", "")
    folder.write("pip.conf", f"[install]\nindex_url = {index.url}")
    folder.write("uv.toml", f'[[index]]\nurl = "{index.url}"\ndefault = true')
    folder.environ["PIP_INDEX_URL"] = empty
    assert folder.run().cell["verdict"] == "error"
    environ = {
        "pip.conf": {"PIP_CONFIG_FILE": str(folder.path / "pip.conf"), "PIP_INDEX_URL": ""},
        "extra": {"PIP_EXTRA_INDEX_URL": f"{empty} {index.url}"},
        "find-links": {"PIP_FIND_LINKS": f"/nowhere {index.path / 'lib'}", "PIP_NO_INDEX": "1"},
        "uv": {"UV_DEFAULT_INDEX": index.url},
        "uv.toml": {"UV_NO_CONFIG": "0"},
    }
    assert folder.run(env=environ[setting]).cell["message"] == "1.1 True"


class Gated(http.server.SimpleHTTPRequestHandler):
    """Holds each request for a wheel until the test lets it go."""

    def do_GET(self):
        if self.path.endswith(".whl"):
            self.server.asked.set()
            self.server.gate.wait(120)
        super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(index):
    handler = functools.partial(Gated, directory=index.path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as served:
        served.asked, served.gate = threading.Event(), threading.Event()
        served.handle_error = lambda *arguments: None
        served.start = threading.Thread(target=served.serve_forever, daemon=True).start
        yield served
        served.gate.set()
        served.shutdown()


def test_pips_certificate_is_trusted_and_its_password_stays_out(project, server):
    folder = project('[envs.a]\npackages = ["lib==1.0"]')
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout {0}.key -out {0}.pem -subj /CN={0}"
    leaf = " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
    leaf += " -addext basicConstraints=CA:FALSE"
    for command in (make.format("ca"), make.format("leaf") + leaf):
        subprocess.run(command.split(), cwd=folder.path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder.path / "leaf.pem", folder.path / "leaf.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.gate.set()
    server.start()
    url = f"https://me:hunter2hunter2@127.0.0.1:{server.server_port}"
    folder.environ |= {"PIP_INDEX_URL": url, "UV_HTTP_RETRIES": "0"}
    refused = folder.run()
    message = refused.cell["message"].replace(folder.path.name, "")
    assert refused.cell["verdict"] == "error"
    assert "certificate" in message and "hunter2" not in refused.out + refused.err
    trust = {"PIP_CERT": str(folder.path / "ca.pem")}
    assert folder.run(env=trust).code == 0
    command = ["--", "python", "-c", "import lib; assert lib.VERSION < '2'"]
    assert folder.cli("bisect", "lib", "--good=1.0", "--bad=2.0", *command, env=trust).code == 0


@pytest.mark.parametrize("stop", [None, signal.SIGKILL, signal.SIGINT])
def test_a_build_survives_a_rival_and_a_kill(project, server, stop):
    folder = project('[envs.a]\npackages = ["lib==1.0"]')
    server.start()
    folder.environ["PIP_INDEX_URL"] = f"http://127.0.0.1:{server.server_port}"
    first = folder.start("run")
    assert server.asked.wait(120)
    if stop:
        first.send_signal(stop)
        assert first.wait(60) == (130 if stop == signal.SIGINT else -stop)
    second = folder.start("run")
    server.gate.set()
    said = first.communicate()[1] + second.communicate()[1]
    assert second.returncode == 0 and (stop or first.returncode == 0)
    assert said.count("building") == (2 if stop else 1)
    assert [each["packages"] for each in cached(folder)] == ["lib==1.0"]


def test_prune_spares_what_is_recent_or_in_use(project):
    folder = project('[envs.a]\npackages = ["lib==1.0"]')
    hold = folder.write("hold", "")
    running = folder.start("run")
    wait_until((folder.path / "holding").exists)
    assert [each["state"] for each in cached(folder, "prune", "--all")] == ["in use"]
    hold.unlink()
    running.communicate()
    (kept,) = cached(folder, "prune")
    assert running.returncode == 0 and Path(kept["path"], "bin/python").exists()
    assert [each["state"] for each in cached(folder, "prune", "--older-than", "0")] == ["removed"]
    assert cached(folder) == []


def test_an_interpreter_is_left_as_it_was(project, bare_python, tmp_path):
    folder = project(f'[envs.a]\ninterpreter = "{tmp_path}/venv"')
    subprocess.run([bare_python, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "lib.py").write_text("VERSION = '1.0'")
    folder.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    assert folder.run().cell["message"] == "1.0 False"


def test_a_declared_environment_without_torch_is_red_though_something_passes_there(project):
    folder = project('[envs.current]\n[envs.a]\npackages = ["lib==1.0"]\n[targets.torch]')
    folder.write(
        "mine.py",
        "from reprogate import scenario\ns = scenario('uses-lib', target=False)(lambda c: None)",
    )
    ran = folder.run("--scenario", "uses-lib", "--scenario", "clean-training")
    lost = ran.cells["clean-training/torch/a/cpu"]
    assert (ran.code, ran.verdicts["uses-lib/-/a/cpu"], lost["verdict"]) == (1, "pass", "lost")
    assert "not installed: torch" in lost["message"]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('[envs.a]\npython = 3.10\npackages = ["x"]', "put a version in quotes"),
        ('[envs.a]\npython = ["3.11", "3.12"]', "versions = { python"),
        ("[envs.a]\nversions = { lib = [] }", "at least one version"),
        ('[envs.a]\nversions = { lib = [">=1"] }', "not one exact version"),
        ('[envs.a]\npackages = ["-r x.txt"]', "Options go in `requirements`"),
        ('[envs.a]\nimage = "x"\npackages = ["y"]', "nothing is installed in an `image`"),
        ('[envs.a]\ninterpreter = "x"\nmemory = "1g"', "needs `image`"),
        ('[envs.a]\nimage = "x"\nmemory = "lots"', '"512m"'),
        ('[envs.a]\npackage = ["x"]', "Did you mean 'packages'?"),
        ('[envs.current]\npackages = ["x"]', "Leave it empty"),
        ('[envs.a]\nrequirements = "a\\u0000"', "NUL"),
        ("[[exclude]]", "give `scenario`"),
        ('[[exclude]]\ntarget = "troch"', "Did you mean 'torch'?"),
        ('[[exclude]]\nscenario = "long-txt"', "Did you mean 'long-text'?"),
        ('[[exclude]]\ndevise = "cpu"', "Did you mean 'device'?"),
    ],
)
def test_a_bad_table_is_named(project, table, said):
    assert said in project(table).run().refusal()


def test_an_image_without_an_engine_says_so(project):
    folder = project('[envs.a]\nimage = "x"')
    nowhere = {"DOCKER_HOST": f"unix://{folder.path}/none.sock"}
    ran = folder.run(env=nowhere)
    assert ran.code == 3 and "no Docker engine answers" in ran.cell["message"]
    assert "no Docker engine" in folder.cli("doctor", "--image", "x", env=nowhere).refusal()
