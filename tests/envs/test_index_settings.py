"""Settings that pip or uv accept, on an index that these tests serve on loopback."""

import base64
import functools
import http.server
import os
import ssl
import subprocess
import threading
from urllib.parse import urlsplit

import pytest

from reprogate.envs.indexes import find_indexes, local_path

PASSWORD = "Basic " + base64.b64encode(b"me:opensesame").decode()


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.do_HEAD(with_body=True)

    def do_HEAD(self, with_body=False):
        self.path = urlsplit(self.path).path  # a proxy is given the whole URL
        if self.server.refusal and self.headers["Authorization"] != PASSWORD:
            self.send_error(self.server.refusal)
        else:
            (super().do_GET if with_body else super().do_HEAD)()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(folder, index):
    index.add("lib", "1.0")
    index.add("lib", "1.1", "raise ValueError")
    handler = functools.partial(Handler, directory=index.path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as made:
        made.refusal, made.url = None, f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        for name in [name for name in folder.environ if "proxy" in name.lower()]:
            del folder.environ[name]
        yield made
        made.shutdown()


def bisect(folder, **environ):
    flags = ["--good", "1.0", "--bad", "1.1", "--json", "-", "--", "python", "-c", "import lib"]
    return folder.cli("bisect", "lib", *flags, env=environ)


def assert_found(ran):
    assert ran.code == 0 and ran.document["first_bad"] == "1.1", ran.err


def test_a_named_index_with_its_credentials_and_a_patch_level_python(folder, server):
    server.refusal = 401
    folder.write(
        "pyproject.toml", '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.11.1"'
    )
    secrets = {"UV_INDEX_CORP_USERNAME": "me", "UV_INDEX_CORP_PASSWORD": "opensesame"}
    assert_found(bisect(folder, UV_DEFAULT_INDEX=f"corp={server.url}", **secrets))


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_not_a_missing_package(folder, server, status):
    server.refusal = status
    said = bisect(folder, PIP_INDEX_URL=server.url).refusal()
    assert str(status) in said and "credentials" in said and "has no package" not in said


def test_pips_proxy(folder, server):
    assert_found(bisect(folder, PIP_INDEX_URL="http://index.invalid", PIP_PROXY=server.url))


@pytest.mark.parametrize("variable", ["PIP_CERT", "CURL_CA_BUNDLE", "SSL_CERT_DIR"])
def test_a_company_authority(folder, server, variable):
    def openssl(words):
        subprocess.run(
            ["openssl", *words.split()], cwd=folder.path, check=True, capture_output=True
        )

    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    (folder.path / "trusted").mkdir()
    openssl(f"{new} -subj /CN=company -keyout ca.key -out trusted/ca.pem")
    openssl("rehash trusted")
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    openssl(f"{new} -subj /CN=index {leaf} -CA trusted/ca.pem -CAkey ca.key -keyout key -out cert")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder.path / "cert", folder.path / "key")
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        folder.environ.pop(name, None)
    trusted = folder.path / ("trusted" if variable.endswith("DIR") else "trusted/ca.pem")
    url = server.url.replace("http", "https")
    assert_found(bisect(folder, PIP_INDEX_URL=url, **{variable: str(trusted)}))


@pytest.fixture
def settings(folder, index, monkeypatch):
    def read(uv_toml="", **variables):
        folder.write("uv.toml", uv_toml)
        monkeypatch.setattr(os, "environ", {**folder.environ, "UV_NO_CONFIG": "0", **variables})
        return find_indexes(folder.path)

    return read


def test_pips_index_is_used_unless_uv_has_a_default_one(settings, index):
    own = '[[index]]\nurl = "file:///own"\n'
    assert settings().for_uv["UV_DEFAULT_INDEX"] == index.url
    assert settings(own).for_uv["UV_DEFAULT_INDEX"] == index.url
    assert "UV_DEFAULT_INDEX" not in settings(own + "default = true").for_uv
    assert "UV_DEFAULT_INDEX" not in settings('[pip]\nindex-url = "file:///own"').for_uv
    assert "UV_DEFAULT_INDEX" not in settings(UV_INDEX_URL="file:///own").for_uv


def test_uvs_folder_of_wheels_replaces_pips(folder, index, settings):
    wheels = folder.write("my wheels/x", "").parent
    found = settings('find-links = ["my wheels"]', PIP_FIND_LINKS=str(index.path))
    assert (found.wheel_folders, "UV_FIND_LINKS" in found.for_uv) == ([str(wheels)], False)


def test_the_cache_key_follows_what_is_resolved_and_not_how_it_is_fetched(settings):
    plain = settings().steering
    assert settings(UV_OFFLINE="1", UV_INDEX_CORP_PASSWORD="new").steering == plain
    assert settings(UV_RESOLUTION="lowest").steering != plain
    assert settings(PIP_INDEX_URL="file:///other").steering != plain
    assert settings('exclude-newer = "2025-01-01"').steering != plain


def test_reading_uvs_settings_leaves_its_output_file_alone(folder, settings):
    own = folder.write("requirements.txt", "mine")
    settings('[pip]\noutput-file = "requirements.txt"')
    assert own.read_text() == "mine"


@pytest.mark.parametrize("url", ["file:///a%20b", "file://localhost/a%20b", "file:/a%20b", "/a b"])
def test_a_file_url_becomes_a_path(url):
    assert local_path(url) == "/a b"
