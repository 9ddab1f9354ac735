"""The collector among other libraries, forks and workers. On the mock card."""

import shutil
import subprocess
from pathlib import Path

import mock_card
import pytest
from support import cli, cli_json

import gpuwhy
from gpuwhy.record import native
from gpuwhy.record.common import COLLECTOR

# A stand-in for NVRTC, which tells by its status whether it made the program itself.
NVRTC = """
static int own;
int nvrtcCreateProgram(void** program) { *program = &own; return 0; }
int nvrtcCompileProgram(void* program, int count, char** options) { return program != &own; }
"""
CALLER = """
int nvrtcCreateProgram(void**), nvrtcCompileProgram(void*, int, char**);
int compile(void) {
  void* program;
  nvrtcCreateProgram(&program);
  return nvrtcCompileProgram(program, 0, 0);
}
"""
# malloc_stats writes to stderr with malloc's lock held.
LOCK_HOLDER = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>
static int tell, calls;
static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}
static void spin_until_stopped(void) {
  for (double last = now(), next; (next = now()) - last < 0.2;) last = next;
}
static ssize_t on_write(void* cookie, const char* text, size_t size) {
  if (calls++ == 0) write(tell, "x", 1), WAIT;
  return size;
}
void hold_lock(int pipe) {
  tell = pipe;
  stderr = fopencookie(0, "w", (cookie_io_functions_t){.write = on_write});
  setbuf(stderr, 0);
  malloc_stats();
  sleep(20);
}
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(body, *flags, status=0):
    command = ["run", "--no-counters", *flags, "--", *mock_card.script(body)]
    return cli_json(*command, env=mock_card.environment(), status=status)


def compilations():
    calls = gpuwhy.load_profile("gpuwhy-run.json.gz").program.calls
    return sum(group.count for group in calls if group.name == "nvrtcCompileProgram")


def build_caller(name, soname, version, tail_call=False):
    """A plug-in with an NVRTC of its own."""

    def link(source, *flags):
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", *flags]
        subprocess.run(command, input=source, text=True, check=True)

    Path("versions").write_text(f"{version or ''} {{ global: nvrtc*; }};")
    link(NVRTC, "-o", soname, f"-Wl,-soname,{soname},--version-script=versions")
    link(CALLER, "-O2" if tail_call else "-O0", "-o", name, soname, "-Wl,-rpath,$ORIGIN")
    return f"./{name}"


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize(
    ("soname", "version", "tail_call", "timed"),
    [
        ("libnvrtc.so.12", "libnvrtc.so.12", True, 4),
        ("libnvrtc.alt.so.13", "libnvrtc.alt.so.13", True, 4),
        ("libnvrtc-5f1c2a.so.13", "libnvrtc.so.13", False, 4),
        ("libnvrtc.so.14", "libnvrtc.so.14", True, 2),
        ("libnvrtc.so", None, True, 2),
    ],
)
def test_each_compilation_reaches_the_nvrtc_that_it_would_alone(
    soname, version, tail_call, timed, scope
):
    first = build_caller("first.so", soname, version, tail_call)
    second = build_caller("second.so", "libnvrtc.so.13", "libnvrtc.so.13", tail_call)
    # The second becomes global only after the first has been bound.
    _, said = run(f"""
        callers = [ctypes.CDLL({first!r}), ctypes.CDLL({second!r}, ctypes.{scope})]
        statuses = [caller.compile() for caller in callers]
        work()
        print(statuses + [caller.compile() for caller in callers])
    """)
    assert "[0, 0, 0, 0]" in said
    assert compilations() == timed


@pytest.mark.parametrize("library", ["libnvrtc.so.13", "libnvrtc.alt.so.13"])
def test_the_real_nvrtc_compiles_and_is_timed(library):
    path = Path(shutil.which("nvcc") or "/").resolve().parents[0] / ".." / "lib64" / library
    if not path.exists():
        pytest.skip(f"needs the toolkit's {library}")
    source = CALLER.replace("(void**)", "(void**, char*, char*, int, void*, void*)").replace(
        "(&program)", '(&program, "__global__ void k() {}", "k.cu", 0, 0, 0)'
    )
    # Its cache would need a real driver.
    source = source.replace("(program, 0, 0)", '(program, 1, (char*[]){"-no-cache"})')
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", path, f"-Wl,-rpath,{path.parent}"]
    subprocess.run([*command, "-o", "caller.so"], input=source, text=True, check=True)
    _, said = run("print('status', ctypes.CDLL('./caller.so').compile()); work()")
    assert "status 0" in said
    assert compilations() == 1


def test_a_program_without_nvrtc_does_not_find_one():
    _, said = run("work(); print('found', hasattr(ctypes.CDLL(None), 'nvrtcCompileProgram'))")
    assert "found False" in said


def test_the_collector_exports_only_what_it_must():
    listed = subprocess.run(["nm", "-D", "--defined-only", native.part(COLLECTOR)], text=True,
                            capture_output=True, check=True).stdout  # fmt: skip
    rows = [line.split() for line in listed.splitlines()]
    assert {name.partition("@")[0] for _, kind, name in rows if kind != "A"} == {
        *("InitializeInjection", "InitializeInjectionNvtx2", "gpuwhyCheckMachine"),
        *("nvrtcCompileProgram", "cuptiSubscribe", "sigaction", "signal", "_exit"),
    }


@pytest.mark.parametrize("before", ["cuda.mockRange(b'all')", "ctypes.CDLL('./a.so').compile()"])
def test_a_child_that_is_forked_before_cuda_starts_is_traced(before):
    build_caller("a.so", "libnvrtc.so.13", "libnvrtc.so.13")
    result, said = run(f"""
        {before}
        print("threads", len(os.listdir("/proc/self/task")), flush=True)
        if os.fork() == 0:
            cuda.mockRange(b"child")
            work()
            cuda.mockRange(None)
            sys.exit()
        os.wait()
    """)
    assert (result["complete"], result["kernels"][0]["launches"]) == (True, 20)
    assert [entry["name"] for entry in result["ranges"]] == ["child"]
    assert "threads 1" in said


def test_every_form_of_nvtx_range_is_traced_from_before_cuda_starts():
    result, _ = run("cuda.mockRange(b'all'); cuda.mockOtherRanges(); work(); cuda.mockRange(None)")
    seconds = {entry["name"]: sum(entry["ledger"].values()) for entry in result["ranges"]}
    assert set(seconds) == {"all", "wide é", "registered", "outlasts its neighbour"}
    assert seconds["all"] > seconds["outlasts its neighbour"] >= 0.05
    assert seconds["outlasts its neighbour"] >= 0.05 + seconds["registered"] - seconds["wide é"]


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.kill(os.getpid(), 15); time.sleep(9)"])
def test_a_worker_that_ends_without_exit_handlers_loses_nothing(ending):
    result, said = run(f"""
        if os.fork() == 0:
            work(50)
            {ending}
        print("status", os.wait()[1])
    """)
    assert (result["complete"], result["kernels"][0]["launches"]) == (True, 50)
    assert f"status {15 if 'kill' in ending else 0}\n" in said


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_is_traced_whole_and_passes_the_gate_against_itself(method):
    result, _ = run(f"""
        import multiprocessing
        with multiprocessing.get_context({method!r}).Pool(4) as pool:
            pool.map(work, [50] * 4, chunksize=1)
    """)
    assert (result["complete"], result["kernels"][0]["launches"]) == (True, 200)
    assert cli("compare", *["gpuwhy-run.json.gz"] * 2, "--fail-slower", "5%").returncode == 0


def terminate_inside_malloc(waiting):
    """A worker gets SIGTERM while it holds malloc's lock, and waits there in the given way."""
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "holder.so", f"-DWAIT={waiting}"]
    subprocess.run(command, input=LOCK_HOLDER, text=True, check=True)
    result, said = run("""
        ready, tell = os.pipe()
        if (worker := os.fork()) == 0:
            work(50)
            ctypes.CDLL("./holder.so").hold_lock(tell)
        os.read(ready, 1)
        time.sleep(0.02)
        os.kill(worker, 15)
        print("status", os.wait()[1])
    """)
    assert "status 15" in said
    return result


def test_a_worker_that_is_ended_inside_malloc_keeps_its_trace():
    result = terminate_inside_malloc("spin_until_stopped()")
    assert (result["complete"], result["kernels"][0]["launches"]) == (True, 50)


@pytest.mark.parametrize("waiting", ["sleep(20)", "raise(SIGTERM)"])
def test_a_worker_never_gets_past_a_call_that_the_signal_ends(waiting):
    terminate_inside_malloc(f'{waiting}, creat("went-on", 0600)')
    assert not Path("went-on").exists()


def test_the_program_never_sees_our_handler_of_sigterm():
    _, said = run("""
        work()
        libc, action = ctypes.CDLL(None), (ctypes.c_size_t * 32)()
        libc.sigaction(15, None, action)
        print("handlers", action[0], libc.signal(15, 1), "takes details", action[17] & 4)
        os.kill(os.getpid(), 15)
    """)
    assert "handlers 0 0 takes details 0" in said


def test_one_kernel_that_many_lines_launch_in_turn_is_counted_on_each():
    launches = [
        f"    cuda.mockLaunch(function, 4000, {microseconds}, ctypes.c_longlong(WIDE))"
        for microseconds in (100, 200, 300, 400)
    ]
    opening = 'start(); function = load("float")\nfor _ in range(100):\n'
    Path("lines.py").write_text(opening + "\n".join(launches) + "\ncuda.cuCtxSynchronize()")
    result, _ = run("exec(compile(open('lines.py').read(), 'lines.py', 'exec'))")
    shares = {line["line"]: line["share"] for line in result["lines"]}
    assert shares == pytest.approx({3: 0.1, 4: 0.2, 5: 0.3, 6: 0.4}, abs=0.02)


def test_the_pointers_of_a_stretch_of_launches_are_kept_as_numbers():
    run("""
        start()
        function = load("float")
        for _ in range(5000):
            launch(function, 4, 2)
        cuda.cuCtxSynchronize()
    """)
    uses = gpuwhy.load_profile("gpuwhy-run.json.gz").program.job.memory_uses
    assert 1000 < len(uses) <= 2048
    assert {(use.kernel, use.blocks, use.buffers[0]) for use in uses} == {("k1", 4, 0)}


def test_a_kernel_that_gets_an_unloaded_ones_handle_keeps_its_own_name():
    result, _ = run(
        """
        start()
        function = load("float", name="first")
        for name, launches in ((b"first", 20), (b"second", 30)):
            load("double")
            cuda.mockReuseHandle(function, name)
            for _ in range(launches):
                launch(function, 4000, 100)
        cuda.cuCtxSynchronize()
        """
    )
    assert {k["name"]: k["launches"] for k in result["kernels"]} == {"first": 20, "second": 30}


@pytest.mark.parametrize(("call", "is_compiling"), [("", False), ("convert_frame.convert()", True)])
def test_importing_pytorchs_compiler_is_not_compiling(call, is_compiling):
    stand_in = Path("site-packages/torch/_dynamo/convert_frame.py")
    stand_in.parent.mkdir(parents=True)
    stand_in.write_text("import time\ntime.sleep(0.3)\ndef convert(): time.sleep(0.3)\n")
    run(f"""
        work()
        sys.path.insert(0, {str(Path("site-packages").resolve())!r})
        from torch._dynamo import convert_frame
        work()
        {call}
        work()
    """)
    calls = gpuwhy.load_profile("gpuwhy-run.json.gz").program.calls
    seconds = sum(group.seconds for group in calls if group.name == "torch.compile")
    assert (seconds > 0) == is_compiling
