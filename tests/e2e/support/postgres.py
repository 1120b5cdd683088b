"""Databases on a throwaway PostgreSQL server, and links to them that can be cut."""

import contextlib
import glob
import os
import select
import shutil
import socket
import subprocess
import tempfile
import threading
import uuid

from support.paths import TOP
from support.require import require

PASSWORD = "s3cret-of-the-database"
SOCKET = ".s.PGSQL.5432"
PSQL = shutil.which("psql", path=":".join([*glob.glob("/usr/lib/postgresql/*/bin"), "/usr/bin"]))


@contextlib.contextmanager
def server():
    """Gives the folder of its socket."""
    require(PSQL and shutil.which("initdb", path=os.path.dirname(PSQL)), "PostgreSQL is missing")
    command = [TOP / "tools/with-postgres.sh", "sh", "-c", 'echo "$TEST_POSTGRES"; cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        folder = process.stdout.readline().decode().strip()
        assert folder, "PostgreSQL did not start"
        yield folder


class Database:
    """An empty one, whose owner has a password and no other privilege."""

    def __init__(self, folder):
        self.folder = folder
        self.name = f"test_{uuid.uuid4().hex[:12]}"
        self.sql(f"CREATE ROLE {self.name} LOGIN PASSWORD '{PASSWORD}';"
                 f"CREATE DATABASE {self.name} OWNER {self.name};", database="postgres")

    def url(self, folder=None):
        return f"postgresql://{self.name}:{PASSWORD}@/{self.name}?host={folder or self.folder}"

    def control_server(self, action):
        """`restart` also starts one that was stopped."""
        owner = os.stat(self.folder)
        subprocess.run([f"{os.path.dirname(PSQL)}/pg_ctl", action, "--silent", "-mfast", "-t300",
                        "-Ddata", "-llog"], cwd=self.folder, user=owner.st_uid, check=True,
                       stdin=subprocess.DEVNULL)

    def sql(self, text, database=None):
        """The rows, as lists of texts."""
        command = [PSQL, "-XqAt", "-F\t", "-vON_ERROR_STOP=1", "-h", self.folder, "-p5432",
                   "-Upostgres", database or self.name]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [line.split("\t") for line in done.stdout.splitlines()]


class Link:
    """One machine's way to the server. While it is cut, bytes wait, as on a silent network."""

    def __init__(self, database):
        self.server = f"{database.folder}/{SOCKET}"
        self.folder = tempfile.mkdtemp(prefix="sconverge-link.", dir="/tmp")
        self.url = database.url(self.folder)
        self.up = threading.Event()
        self.up.set()
        self.listener = socket.create_server(f"{self.folder}/{SOCKET}", family=socket.AF_UNIX)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self.forward, args=(client,), daemon=True).start()

    def forward(self, client):
        with contextlib.suppress(OSError), client, socket.socket(socket.AF_UNIX) as upstream:
            self.up.wait()
            upstream.connect(self.server)
            other = {client.fileno(): (client, upstream), upstream.fileno(): (upstream, client)}
            watched = select.poll()
            for number in other:
                watched.register(number, select.POLLIN)
            while True:
                source, sink = other[watched.poll()[0][0]]
                self.up.wait()
                if not (data := source.recv(1 << 16)):
                    return
                sink.sendall(data)

    def close(self):
        self.up.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        shutil.rmtree(self.folder)
