"""Real servers on loopback, each in a process group of its own."""

import contextlib
import http.client
import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

from tests.support import require, require_module, require_posix

ACCESS_KEY, SECRET_KEY = "test-access-key", "test/secret-key-0123456789"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


class Mock(http.server.BaseHTTPRequestHandler):
    """The base of stand-ins, for faults and services that no real server here offers."""

    def log_message(self, *arguments):
        pass

    def answer(self, status, body=b"", headers=None, *, cut=False):
        """Honours a Range. With `cut`, the connection ends halfway through the body."""
        headers = dict(headers or {})
        if status == 200 and (wanted := self.headers["Range"]):
            first, last = wanted.removeprefix("bytes=").split("-")
            status, size, body = 206, len(body), body[int(first) : int(last or len(body)) + 1]
            headers["Content-Range"] = f"bytes {first}-{int(first) + len(body) - 1}/{size}"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body), "Connection": "close"}).items():
            self.send_header(name, value)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body[: len(body) // 2 if cut else None])


@contextlib.contextmanager
def serving(handler, **state):
    """A web server on a thread, with `url` and `state` as attributes."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, url=f"http://127.0.0.1:{server.server_port}")
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Server:
    def __init__(self, command, folder, **environment):
        require_posix()
        self.folder = folder
        self._log = folder / f"server-{time.monotonic_ns()}.out"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*map(str, command)],
                cwd=folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def kill(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def wait_until(self, answers):
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline and self.process.poll() is None:
            with contextlib.suppress(Exception):
                return answers()
            time.sleep(0.1)
        raise RuntimeError(f"the server did not start:\n{self._log.read_text(errors='replace')[-3000:]}")


@contextlib.contextmanager
def seaweed(folder):
    """An S3 server with the bucket `lab`. Its `fs` is a client that shares nothing with tbbridge's."""
    require(shutil.which("weed"), "SeaweedFS's `weed` on PATH")
    require_module("s3fs")
    import s3fs

    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identities = [{"name": "lab", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    arguments = [
        *("server", "-s3", "-dir=.", "-s3.config=s3.json", "-ip=127.0.0.1", "-s3.port.iceberg=0"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=64"),
    ]
    with _weed(folder, arguments, ["master.port", "volume.port", "filer.port", "s3.port"]) as server:
        server.fs = s3fs.S3FileSystem(
            endpoint_url=server.endpoint,
            key=ACCESS_KEY,
            secret=SECRET_KEY,
            client_kwargs={"region_name": "us-east-1"},
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        server.wait_until(lambda: server.fs.exists("lab") or server.fs.mkdir("lab"))
        server.wait_until(lambda: server.fs.pipe_file("lab/ready", bytes(1 << 20)))
        yield server


def gateway(store):
    """A second S3 server for the same objects. A test may kill it, and then ask `store` what arrived."""
    filer = f"127.0.0.1:{store.ports['filer.port']}.{store.ports['filer.port.grpc']}"
    return _weed(store.folder, ["s3", f"-filer={filer}", "-config=s3.json", "-port.iceberg=0"], ["port"])


@contextlib.contextmanager
def _weed(folder, arguments, port_flags):
    """The last flag is that of the S3 port."""
    flags = [flag + kind for flag in port_flags for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = ["weed", *arguments, "-ip.bind=127.0.0.1", *(f"-{flag}={port}" for flag, port in ports.items())]
    with contextlib.ExitStack() as stack:
        stack.callback(_remove_sockets, ports.values())
        # A new server waits 15 s before it makes a second volume, and by default the first upload waits for seven.
        server = stack.enter_context(Server(command, folder, WEED_MASTER_VOLUME_GROWTH_COPY_1="1"))
        server.ports, server.endpoint = ports, f"http://127.0.0.1:{ports[port_flags[-1]]}"
        server.wait_until(lambda: socket.create_connection(("127.0.0.1", ports[port_flags[-1]])).close())
        yield server


def _remove_sockets(ports):
    """SeaweedFS keeps them in /tmp, whatever its own folder."""
    for port in ports:
        for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            path.unlink()


def put_quickly(store, objects):
    """Straight into the store behind the S3 server, which takes a tenth of an S3 client's time."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", store.ports["filer.port"], timeout=60)) as filer:
        for name, content in objects.items():
            filer.request("PUT", f"/buckets/{name}", content)
            with filer.getresponse() as response:
                assert (response.status, bool(response.read())) == (201, True)


def objects_in(fs, prefix):
    return {name.removeprefix(prefix + "/"): fs.cat_file(name) for name in fs.find(prefix)}


def s3_environment(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


@contextlib.contextmanager
def mlflow_server(folder):
    (port,) = free_ports(1)
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", "1"),
        *("--backend-store-uri", f"sqlite:///{folder / 'server.db'}"),
    ]
    with Server(command, folder, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as server:
        server.uri = f"http://127.0.0.1:{port}"
        server.wait_until(lambda: urllib.request.urlopen(f"{server.uri}/health", timeout=5).close())
        yield server


_DASK = (sys.executable, "-m", "dask")
_ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextlib.contextmanager
def dask_scheduler(folder):
    require_module("distributed")
    from distributed import Client

    (port,) = free_ports(1)
    with Server([*_DASK, "scheduler", "--port", port, *_ON_LOOPBACK], folder) as server:
        server.address = f"tcp://127.0.0.1:{port}"
        server.wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close())
        with Client(server.address, set_as_default=False) as server.client:
            yield server


@contextlib.contextmanager
def dask_workers(scheduler, *options):
    """A worker for each list of options. Each is one process, in another folder, with today's environment."""
    command = [*_DASK, "worker", scheduler.address, "--no-nanny", "--nthreads", "1", *_ON_LOOPBACK]
    with contextlib.ExitStack() as stack:
        workers = {
            port: stack.enter_context(Server([*command, "--worker-port", port, *own], scheduler.folder))
            for port, own in zip(free_ports(len(options)), options, strict=True)
        }
        for port, worker in workers.items():
            worker.wait_until(lambda port=port: scheduler.client.nthreads()[f"tcp://127.0.0.1:{port}"])
        yield list(workers.values())
