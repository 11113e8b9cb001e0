"""A Flink session cluster on loopback: a job manager, and task managers that each have a Python worker pool.

A task manager and its pool stand for one machine. They have a home and a temporary folder of their own, and for that
task manager `localhost` is an address on which only its own pool listens.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import requests

from tests.stores import LOOPBACK, free_port

PATIENCE_S = 900
POOL_PORT = 50000
_JAVA_PACKAGES = ("lang", "util", "nio", "net", "io", "time", "util.concurrent", "util.concurrent.atomic")
_SETTINGS = {
    "jobmanager.rpc.address": LOOPBACK,
    "jobmanager.bind-host": LOOPBACK,
    "rest.address": LOOPBACK,
    "rest.bind-address": LOOPBACK,
    "taskmanager.host": LOOPBACK,
    "taskmanager.bind-host": LOOPBACK,
    # A job of parallelism 2 runs on both task managers, and still fits on one.
    "taskmanager.numberOfTaskSlots": 2,
    "taskmanager.load-balance.mode": "SLOTS",
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": 5,
    "restart-strategy.fixed-delay.delay": "3 s",
    # A dead process is noticed by its closed port, so a busy machine can be given much time.
    "heartbeat.interval": "1 s",
    "heartbeat.timeout": "10 min",
    "pekko.ask.timeout": "10 min",
    "web.timeout": 600_000,
    "web.refresh-interval": 200,
    # Flink's start scripts would work these out.
    "taskmanager.cpu.cores": 1,
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.task.heap.size": "384m",
    "taskmanager.memory.task.off-heap.size": "0m",
    "taskmanager.memory.managed.size": "128m",
    "taskmanager.memory.network.min": "256m",
    "taskmanager.memory.network.max": "256m",
    "taskmanager.memory.jvm-metaspace.size": "256m",
    "taskmanager.memory.jvm-overhead.min": "192m",
    "taskmanager.memory.jvm-overhead.max": "192m",
}


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.3)
    return value


def _listens(host, port):
    with contextlib.suppress(ConnectionRefusedError), socket.create_connection((host, port)):
        return True
    return False


class Machine:
    """Processes that share a folder, and die together."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        folder.mkdir()

    def start(self, name, *command):
        # In the working folder, the cache's `motionshards` folder would hide the package from a restarted worker.
        own = {"HOME": str(self.folder), "TMPDIR": str(self.folder), "XDG_CACHE_HOME": str(self.folder / "cache")}
        # The worker pool starts a bare `python`.
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=os.environ | own | {"PATH": path},
                start_new_session=True,
            )
        self.processes.append(process)

    def check(self):
        for process in self.processes:
            assert process.poll() is None, f"a server has ended; see the logs in {self.folder}"

    def kill(self):
        while self.processes:
            process = self.processes.pop()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Cluster(contextlib.AbstractContextManager):
    def __init__(self, jars, folder):
        self.folder, self.address, self.machines = folder, f"{LOOPBACK}:{free_port()}", {}
        self._settings = _SETTINGS | {"rest.port": self.address.partition(":")[2], "jobmanager.rpc.port": free_port()}
        beams = sorted(Path(jars).resolve().glob("beam-*.jar"))
        self._class_path = ":".join(str(jar) for jar in sorted(Path(jars).resolve().glob("*.jar")) if jar not in beams)
        # In place of Beam's job server jar. Flink puts what a job's jar has under lib/ on that job's class path.
        self.job_jar = folder / "beam.jar"
        with zipfile.ZipFile(self.job_jar, "w") as job_jar:
            for jar in beams:
                job_jar.write(jar, f"lib/{jar.name}")

    def __exit__(self, *error):
        for machine in self.machines.values():
            machine.kill()

    def _start_java(self, name, main_class, address):
        machine = self.machines[name] = Machine(self.folder / name)
        (machine.folder / "hosts").write_text(f"{address} localhost\n{LOOPBACK} {socket.gethostname()}\n")
        settings = self._settings | {"taskmanager.resource-id": name}
        (machine.folder / "config.yaml").write_text(json.dumps(settings, indent=1))
        machine.start(
            "flink",
            *("java", "-Xmx512m", "-XX:MaxDirectMemorySize=512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
            *(f"-Djava.io.tmpdir={machine.folder}", "-Djdk.net.hosts.file=hosts"),
            *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in _JAVA_PACKAGES),
            *("-cp", self._class_path, f"org.apache.flink.runtime.{main_class}", "--configDir", "."),
        )
        return machine

    def start(self):
        self._start_java("jobmanager", "entrypoint.StandaloneSessionClusterEntrypoint", LOOPBACK)
        hosts = {"first": "127.0.0.2", "second": "127.0.0.3"}
        for name, host in hosts.items():
            machine = self._start_java(name, "taskexecutor.TaskManagerRunner", host)
            machine.start("pool", sys.executable, Path(__file__).with_name("worker_pool.py"), f"{host}:{POOL_PORT}")

        def is_up():
            for machine in self.machines.values():
                machine.check()
            ports = [self.address.split(":"), *((host, POOL_PORT) for host in hosts.values())]
            return all(_listens(*port) for port in ports) and self.ask("overview").get("taskmanagers") == len(hosts)

        wait_until(is_up, "the cluster to start")

    def ask(self, path):
        return requests.get(f"http://{self.address}/v1/{path}", timeout=PATIENCE_S).json()

    def jobs(self):
        """Oldest first."""
        return sorted(self.ask("jobs/overview")["jobs"], key=lambda job: job["start-time"])
