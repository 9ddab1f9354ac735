"""A program's signals, children and exit status are those of one plain run. On the mock card."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import mock_card
import psutil
import pytest
from support import GPUWHY, cli, wait_until

# It counts a signal for a second after the first, for longer than any copy of it would take.
COUNTS = """
    import signal
    reader, writer = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(writer)
    signal.signal({number}, lambda *_: Path("signalled").touch())
    work()
    {before}
    Path("ready").touch()
    while not Path("signalled").exists():
        time.sleep(0.01)
    time.sleep({seconds})
    Path("count").write_text(str(len(os.read(reader, 99))))
    sys.exit({status})
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counting(number, seconds=1, status=0, before=""):
    body = COUNTS.format(number=int(number), seconds=seconds, status=status, before=before)
    return mock_card.script(body)


def start(command, *flags):
    tool = subprocess.Popen(
        [*GPUWHY, "run", "--json", "result.json", *flags, "--", *command], text=True,
        env=mock_card.environment(), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE,
        start_new_session=True,
    )  # fmt: skip
    wait_until(Path("ready").exists)
    return tool


def to_every_process(pid, number):
    """As a batch system does."""
    for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
        process.send_signal(number)


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 3),
        (to_every_process, signal.SIGTERM, 3),
        (os.kill, signal.SIGHUP, 3),
        (os.kill, signal.SIGQUIT, 3),
        (os.kill, signal.SIGUSR1, 3),
        (os.killpg, signal.SIGUSR2, 3),
    ],
)
def test_a_signal_arrives_once_and_the_program_decides_how_it_ends(send, number, status):
    tool = start(counting(number, status=3))
    send(tool.pid, number)
    said = tool.communicate()[1]
    assert (Path("count").read_text(), tool.returncode) == ("1", status), said
    complete = json.loads(Path("result.json").read_text())["complete"]
    assert complete == (number in (signal.SIGUSR1, signal.SIGUSR2))


def test_a_program_that_was_signalled_is_not_run_again():
    tool = start(counting(signal.SIGUSR1, seconds=0))
    tool.send_signal(signal.SIGUSR1)
    said = tool.communicate()[1]
    assert (tool.returncode, mock_card.later_runs(said)) == (0, [])


def test_a_program_that_leads_its_own_group_still_gets_the_groups_signal():
    tool = start(counting(signal.SIGINT, before="os.setpgid(0, 0)"))
    os.killpg(tool.pid, signal.SIGINT)
    tool.communicate()
    assert Path("count").read_text() == "1"


def test_ctrl_c_at_a_terminal_lets_a_slow_checkpoint_finish():
    pid, terminal = pty.fork()
    if pid == 0:
        command = [*GPUWHY, "run", "--", *counting(signal.SIGINT, seconds=4)]
        os.execve(sys.executable, command, mock_card.environment())
    wait_until(Path("ready").exists)
    os.write(terminal, b"\3")
    with subprocess.Popen(["cat"], stdin=terminal, stdout=subprocess.PIPE) as screen:
        assert b"another Ctrl-C kills it" in screen.stdout.read()
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert Path("count").read_text() == "1"


def test_a_second_ctrl_c_kills_the_program_and_keeps_its_trace():
    tool = start(counting(signal.SIGINT, seconds=100))
    os.killpg(tool.pid, signal.SIGINT)
    while "another Ctrl-C" not in tool.stderr.readline():
        assert tool.poll() is None
    os.killpg(tool.pid, signal.SIGINT)
    tool.communicate()
    assert (tool.returncode, Path("count").exists()) == (130, False)
    assert json.loads(Path("result.json").read_text())["kernels"][0]["launches"] == 20


def test_at_a_timeout_a_program_may_save_its_state():
    tool = start(counting(signal.SIGTERM, seconds=3), "--timeout", "3")
    tool.communicate()
    assert (tool.returncode, Path("count").read_text()) == (124, "1")


def test_a_signal_that_kills_the_program_gives_the_shells_status():
    tool = start(mock_card.script("work(); Path('ready').touch(); time.sleep(100)"))
    tool.terminate()
    tool.communicate()
    assert tool.returncode == 143


def test_what_a_failing_program_leaves_running_is_left_alone():
    body = "work(); os.system('(sleep 2; touch uploaded) > /dev/null 2>&1 &'); sys.exit(5)"
    assert cli("run", "--", *mock_card.script(body), env=mock_card.environment()).returncode == 5
    wait_until(Path("uploaded").exists)


def test_an_orphan_that_has_ended_is_gone():
    script = (
        "pid=$(sleep 0.1 > /dev/null & echo $!); while kill -0 $pid; do sleep 0.05; done; exit 7"
    )
    assert cli("run", "--no-counters", "--timeout", "30", "--", "sh", "-c", script).returncode == 7


def test_the_locale_is_the_users_own():
    environment = {"PATH": os.environ["PATH"]}
    done = cli("run", "--no-counters", "--", "sh", "-c", 'echo "[$LC_CTYPE]"', env=environment)
    assert done.stdout == "[]\n"
