"""The supervisor of reruns, on shell scripts: as ourselves, and as an ordinary user."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gpuwhy.record import journal, native

NOBODY = 65534
PYTHON = "/usr/bin/python3"  # Our own may lie in a folder that another user cannot enter.


class Site:
    """A folder with a user's files, in which scripts run confined."""

    def __init__(self, root, user):
        self.root, self.data, self.user = root, root / "data", user
        (self.data / "folder").mkdir(parents=True)
        (root / "work").mkdir()
        (self.data / "input").write_text("input\n")
        (self.data / "folder/kept").write_text("kept\n")
        (self.data / "link").symlink_to("folder/kept")
        os.link(self.data / "input", self.data / "twin")
        self.supervisor = shutil.copy(native.part("rerun-supervisor"), root)
        for path in (root, *root.rglob("*")) if user else ():
            os.lchown(path, user, user)

    def files(self):
        def describe(path):
            status = path.lstat()
            content = path.read_bytes() if path.is_file() else None
            return content, status.st_mode, status.st_nlink, status.st_ctime_ns

        return {path: describe(path) for path in (self.data, *self.data.rglob("*"))}

    def run(self, script, wrapper=(), shell=("bash", "-c")):
        """Its output, once it is seen to have changed nothing."""
        before, log = self.files(), self.root / "work/log"
        command = [*wrapper, self.supervisor, "confined", str(os.getpid()), log, *shell, script]
        as_user = {"user": self.user, "group": self.user, "extra_groups": []} if self.user else {}
        done = subprocess.run(
            command, cwd=self.data, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
            env={"PATH": "/usr/bin:/bin", "TMPDIR": str(self.root)}, timeout=60, **as_user,
        )  # fmt: skip
        assert self.files() == before
        assert {p.name for p in self.root.iterdir()} == {"data", "work", "rerun-supervisor"}
        assert [path.name for path in log.parent.iterdir()] == ["log"]
        self.status = done.returncode
        self.notes = {(s.state, s.detail) for s in journal.Journal(log).all(journal.Status)}
        return done.stdout

    def python(self, script, wrapper=()):
        if not Path(PYTHON).exists():
            pytest.skip(f"needs {PYTHON}")
        return self.run(script, wrapper, (PYTHON, "-c"))


@pytest.fixture(params=[None, NOBODY], ids=["ourselves", "nobody"])
def site(request):
    if request.param and os.geteuid() != 0:
        pytest.skip("we are an ordinary user already")
    with tempfile.TemporaryDirectory() as root:
        yield Site(Path(root), request.param)


def without(call):
    """Runs the rest of a command where this system call is refused, as in a container."""
    script = """
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
number = seccomp.seccomp_syscall_resolve_name(sys.argv[1].encode())
assert seccomp.seccomp_rule_add(rules, 0x50001, number, 0) == seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
    return [PYTHON, "-c", script, call]


@pytest.mark.parametrize(
    ("script", "seen"),
    [
        ("echo new > result; cat result", "new"),
        ("echo more >> input; cat input", "input more"),
        ("echo new > input; cat input", "new"),
        ("echo x 1<> input; cat input", "x put"),
        ("truncate -s 2 input; cat input", "in"),
        ("sed -i s/in/out/ input; cat input", "output"),
        ("mv input done; cat done; test -e input || echo gone", "input gone"),
        ("mv folder moved; cat moved/kept", "kept"),
        ("rm -r folder; mkdir folder; ls folder; echo empty", "empty"),
        ("rmdir folder || cat folder/kept", "kept"),
        ("mkdir -p a/b; echo deep > a/b/c; ls a/b; cat a/b/../b/c", "c deep"),
        ("echo through > link; cat folder/kept", "through"),
        ('ln -s "$PWD/folder" new; echo through > new/kept; cat folder/kept', "through"),
        ("ln input hard; echo through > hard; cat input", "through"),
        ('d=$(mktemp -d); ln -s "$PWD" $d/l; echo through > $d/l/input; cat input', "through"),
        ("exec 3< input; echo through > /dev/fd/3; cat input", "through"),
        ("cd folder; echo through > /proc/self/cwd/kept; cat kept", "through"),
        ("chmod 0 input; touch -d yesterday folder; chown $(id -u) twin; echo done", "done"),
        ('echo result > "$TMPDIR/result"; cat "$TMPDIR/result"', "result"),
        ("cd $(mktemp -d); echo 'echo ran' > s; chmod +x s; ./s", "ran"),
        ("cat <(echo piped) > /dev/stdout | cat", "piped"),
        ("(setsid sleep 0.2; echo late > result) & echo early", "early"),
    ],
)
def test_a_program_sees_its_own_changes_and_nobody_else_does(site, script, seen):
    assert site.run(script).split() == seen.split()


def test_a_database_workers_and_shared_memory_work(site):
    name = f"gpuwhy-test-{os.getpid()}"
    script = f"""
import mmap, multiprocessing, sqlite3
from multiprocessing.shared_memory import SharedMemory
with sqlite3.connect("db") as db:
    db.execute("create table t(a)")
with open("input", "r+b") as file:
    mmap.mmap(file.fileno(), 0)[0] = 0
made = SharedMemory({name!r}, create=True, size=8)
made.buf[0], found = 7, SharedMemory({name!r})
with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
    print(manager.list(pool.map(abs, [-1])), found.buf[0], flush=True)
multiprocessing.resource_tracker.unregister("/{name}", "shared_memory")
"""
    assert site.python(script).split() == ["[1]", "7"]
    assert not Path("/dev/shm", name).exists()


@pytest.mark.parametrize("wrapper", [(), without("unshare")], ids=["namespaces", "container"])
@pytest.mark.parametrize("kind", ["tcp", "udp", "path", "abstract", "datagram"])
def test_no_server_is_reached(site, kind, wrapper):
    path = str(site.data / "server")
    family, type, address = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "path": (socket.AF_UNIX, socket.SOCK_STREAM, path),
        "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, "\0" + path),
        "datagram": (socket.AF_UNIX, socket.SOCK_DGRAM, path),
    }[kind]
    is_stream = type == socket.SOCK_STREAM
    with socket.socket(family, type | socket.SOCK_NONBLOCK) as server:
        server.bind(address)
        if is_stream:
            server.listen()
        if address == path:
            Path(path).chmod(0o777)
        reach = "connect({!r})" if is_stream else "sendto(b'x', {!r})"
        script = f"import socket; print('trying'); socket.socket({family:d}, {type:d})."
        script += reach.format(server.getsockname())
        heard = server.accept if is_stream else lambda: server.recv(1)
        assert site.python(script, wrapper) == "trying\n"
        with pytest.raises(BlockingIOError):
            heard()
        subprocess.run([sys.executable, "-c", script], check=True)
        assert heard()


def test_its_own_processes_may_talk_over_a_private_network(site):
    if subprocess.run(["unshare", "-rn", "true"], user=site.user).returncode:
        pytest.skip("needs namespaces")
    script = "import socket as s; a = s.create_server(('localhost', 0))\n"
    script += "s.create_connection(a.getsockname()); print('connected')"
    assert site.python(script) == "connected\n"


def test_another_process_gets_no_signal_and_keeps_its_pipe(site):
    os.mkfifo(site.data / "queue", 0o666)
    queue = os.open(site.data / "queue", os.O_RDWR | os.O_NONBLOCK)
    os.write(queue, b"job\n")
    with subprocess.Popen(["sleep", "60"], user=site.user) as other:
        site.run(f"kill {other.pid}; head -n 1 queue; sleep 9 & kill $!; wait $!")
        assert (other.poll(), site.status) == (None, 143)
        other.kill()
    assert os.read(queue, 9) == b"job\n"
    os.close(queue)
    assert ("refused", "open queue, which is a pipe or a device") in site.notes


def test_a_file_too_large_to_copy_is_named(site):
    with (site.data / "folder/kept").open("r+b") as file:
        file.truncate(2**30)
    site.files = lambda: (site.data / "folder/kept").stat().st_ctime_ns
    assert site.run("echo more >> link && echo added; echo x 1<> link") == "added\n"
    assert site.run("echo x 1<> link || echo failed") == "failed\n"
    assert ("refused", "change kept, which is too large to copy") in site.notes


def test_where_it_cannot_be_confined_it_does_not_run(site):
    assert site.run("echo ran; echo ran > result", without("seccomp")) == ""
    assert [state for state, _ in site.notes] == ["impossible"]


def test_a_crash_is_passed_on_and_leaves_no_core_file(site):
    site.run("ulimit -c unlimited; kill -SEGV $$")
    assert site.status == -11
