"""A worker in a container, with the pipes of a local process."""

import contextlib
import json
import os
import re
import secrets
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from reprogate.envs.relocation import places, relocate
from reprogate.errors import Unavailable
from reprogate.runtime.protocol import BOOT_IN_PACKAGE, Boot

LABEL = "reprogate"
_HOME = "/reprogate"
_KILLED = 137


class Container:
    """Runs ``boot.py`` in an image, with no network, and nothing of this machine to write to.

    The engine removes it once its input closes, so it does not outlive even a killed controller.
    """

    def __init__(self, launch: Boot, environ: Mapping[str, str], gpus: Sequence[str] = ()) -> None:
        self._env = launch["env"]
        self._api = _connect()
        self._status: int | None = None
        self._killed = False
        # Named here, so that it can be removed even if Ctrl-C cuts off the engine's answer.
        self._id = f"reprogate-{secrets.token_hex(6)}"
        try:
            self._api.create_container(name=self._id, **self._settings(launch, environ, gpus))
            streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            self._attached = self._api.attach_socket(self._id, streams)
            self._socket = getattr(self._attached, "_sock", self._attached)
            self._socket.settimeout(None)
            self._api.start(self._id)
        except BaseException as error:
            self.kill()
            raise (self._explain(error) if isinstance(error, Exception) else error) from None
        (out, into_out), (err, into_err) = os.pipe(), os.pipe()
        self.stdout, self.stderr = os.fdopen(out, "rb"), os.fdopen(err, "rb")
        self._waiter = threading.Thread(target=self._await_exit, daemon=True)
        self._waiter.start()
        threading.Thread(target=self._split, args=(into_out, into_err), daemon=True).start()

    def send(self, content: bytes) -> None:
        self._socket.sendall(content)

    def stop(self) -> None:
        self.kill()

    def kill(self) -> None:
        self._killed = True
        with contextlib.suppress(Exception):  # it is gone already, or the engine is
            self._api.remove_container(self._id, v=True, force=True)

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(Exception):
            self._api.wait(self._id, seconds, "removed")

    def cause_of_death(self) -> str | None:
        self._waiter.join(5)
        if self._status != _KILLED or self._killed:
            return None
        return f"its container was killed, most likely out of memory at {self._env['memory']}"

    def _settings(
        self, launch: Boot, environ: Mapping[str, str], gpus: Sequence[str]
    ) -> dict[str, Any]:
        from docker.types import DeviceRequest, LogConfig, Mount

        mounted = {path: f"{_HOME}/{name}" for name, path in places(launch).items()}
        inside = relocate(launch, mounted)
        boot = os.path.join(os.path.dirname(inside["sources"]["reprogate"]), BOOT_IN_PACKAGE)
        # A rootless engine maps root to the user, and any other id to nobody's.
        rootless = "name=rootless" in (self._api.info().get("SecurityOptions") or ())
        wanted = DeviceRequest(device_ids=list(gpus), capabilities=[["gpu"]])
        if "podman" in str(self._api.version().get("Components")).lower():  # it knows only CDI
            wanted = DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={g}" for g in gpus])
        # By UUID, the container numbers its GPUs as the host does.
        numbering = {"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus else {}
        # The image's passwd knows no user but root, and torch asks for a name and a home.
        identity = {"HOME": "/tmp", "USER": "reprogate"} if os.getuid() and not rootless else {}
        return {
            "image": self._env["image"],
            "entrypoint": [self._env["python"]],
            "command": ["-B", boot, json.dumps(inside)],
            "user": "0:0" if rootless else f"{os.getuid()}:{os.getgid()}",
            "environment": {**environ, **numbering, **identity},
            "stdin_open": True,
            "labels": [LABEL],
            "healthcheck": {"test": ["NONE"]},
            "use_config_proxy": False,
            "host_config": self._api.create_host_config(
                mounts=[Mount(to, path, "bind", read_only=True) for path, to in mounted.items()],
                network_mode="none",
                mem_limit=self._env["memory"],
                memswap_limit=self._env["memory"],
                shm_size=self._env["memory"],
                device_requests=[wanted] if gpus else None,
                log_config=LogConfig(type="none"),  # its output holds the user's rows
                security_opt=["no-new-privileges"],
                auto_remove=True,
                init=True,
            ),
        }

    def _explain(self, error: Exception) -> Unavailable:
        said, image = str(getattr(error, "explanation", None) or error), self._env["image"]
        if re.search("no such image|image not known", said, re.IGNORECASE):
            return Unavailable(f"there is no image {image} here. Build it, or: docker pull {image}")
        advice = {
            "device driver": "Install the NVIDIA Container Toolkit.",
            "CDI": "Install the NVIDIA Container Toolkit, and run: nvidia-ctk cdi generate",
            "nvidia-container": "Check the NVIDIA driver and the NVIDIA Container Toolkit.",
            "bind source path": "The engine must run on this machine, and see this folder.",
        }
        known = next((text for sign, text in advice.items() if sign in said), "Check `image`.")
        return Unavailable(f"cannot start the image {image}: {said.rstrip('.')}. {known}")

    def _await_exit(self) -> None:
        with contextlib.suppress(Exception):
            self._status = self._api.wait(self._id)["StatusCode"]

    def _split(self, out: int, err: int) -> None:
        from docker.utils.socket import STDOUT, SocketError, frames_iter

        quiet = contextlib.suppress(OSError, ValueError, SocketError)
        with quiet, open(out, "wb") as answers, open(err, "wb") as log, self._socket:
            for stream, content in frames_iter(self._attached, tty=False):
                pipe = answers if stream == STDOUT else log
                pipe.write(content)
                pipe.flush()


def _connect() -> Any:
    try:
        import docker
    except ImportError:
        raise Unavailable(
            "an `image` needs reprogate's `docker` extra, which is: pip install docker"
        ) from None
    try:
        return docker.from_env().api
    except Exception as error:
        where = os.environ.get("DOCKER_HOST") or "its usual socket"
        if "Permission" in str(error):
            raise Unavailable(
                f"you may not use the Docker engine at {where}. Join the group `docker`."
            ) from None
        raise Unavailable(
            f"no Docker engine answers at {where}. Start one, or set DOCKER_HOST."
        ) from None
