"""Everyday submit files, and what running one leaves behind. `record.py` runs them on a real pool."""

import os
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

RECORDED = Path(__file__).with_name("recorded.json")

# Both pools read this.
POLICY = """
NUM_CPUS = 16
MEMORY = 8192
Colour = "teal"
STARTD_ATTRS = Colour
PERIODIC_EXPR_INTERVAL = 1
MachineMaxVacateTime = 30
SYSTEM_PERIODIC_HOLD = Forbidden =?= true && JobStatus == 2 && time() - JobCurrentStartDate > 3
SYSTEM_PERIODIC_HOLD_REASON = "not here"
SYSTEM_PERIODIC_HOLD_SUBCODE = 7
MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {100})
POLLING_INTERVAL = 1
use POLICY : Hold_If_Memory_Exceeded
"""
_COMMON = "executable = job.sh\nlog = job.log\nrequest_memory = 64\nrequest_disk = 10MB\n"
_TRANSFER = "should_transfer_files = YES\n"
# The job says that it has started, and waits. Its first argument is the folder of the submit file.
_WAIT = 'touch "$1/.started"; sleep 600 & wait'
_USE_250_MB = "dd if=/dev/zero bs=250M count=1 | sleep 600"
_COUNT = "n=$(($(cat count 2>/dev/null || echo 0) + 1)); echo $n > count"


class Case(NamedTuple):
    submit: str
    script: str
    files: dict = {}  # noqa: RUF012
    command: str | None = None  # "vacate", "hold" or "rm", which the user runs once the job has started


CASES = {
    "plain": Case(
        "arguments = \"one 'two words'\"\ninput = in\noutput = out\nerror = err\nqueue",
        'cat; echo "$2"; echo oops >&2; echo made > made; exit 3',
        {"in": "input\n"},
    ),
    "signal": Case("output = out\nqueue", "echo before; kill -9 $$"),
    "sweep-with-remaps": Case(
        f"{_TRANSFER}arguments = $(Process)\ntransfer_output_files = result.txt\n"
        'transfer_output_remaps = "result.txt = result.$(Process).txt"\nqueue 3',
        'echo "result of $1" > result.txt; echo junk > junk',
    ),
    "new-files": Case(
        f"{_TRANSFER}transfer_input_files = same, changed\noutput = logs/out\nerror = logs/err\nqueue",
        "ls same changed; ls unsent; sleep 1; echo more >> changed; echo new > new; echo dot > .dot\n"
        "mkdir folder; echo deep > folder/deep; echo temporary > $TMPDIR/temporary; ln -s new link",
        {"same": "same\n", "changed": "changed\n", "unsent": "unsent\n", "logs/keep": ""},
    ),
    "input-folders": Case(
        f"{_TRANSFER}transfer_input_files = data, flat/, deep/er/file\ninput = deep/in\noutput = out\nqueue",
        "cat data/a data/sub/b c file -",
        {"data/a": "a\n", "data/sub/b": "b\n", "flat/c": "c\n", "deep/er/file": "d\n", "deep/in": "e\n"},
    ),
    "output-folders": Case(
        f"{_TRANSFER}transfer_output_files = results, flat/, deep/file\nqueue",
        "mkdir -p results/sub flat deep; echo a > results/sub/a; echo b > flat/b; echo c > deep/file",
        {"results/old": "old\n"},
    ),
    "relative-paths": Case(
        f"{_TRANSFER}preserve_relative_paths = true\ntransfer_input_files = deep/er/file\n"
        "transfer_output_files = made/here/file\nqueue",
        "mkdir -p made/here; cp deep/er/file made/here",
        {"deep/er/file": "d\n"},
    ),
    "remap-into-folders": Case(
        f"{_TRANSFER}transfer_output_files = a, deep/b, tree\n"
        'transfer_output_remaps = "a = there/a.txt; b = new/b.txt; tree = there/wood"\nqueue',
        "mkdir deep tree; echo a > a; echo b > deep/b; echo c > tree/c",
        {"there/keep": ""},
    ),
    "remapped-streams": Case(
        f"{_TRANSFER}output = out\nerror = logs/err\n"
        'transfer_output_remaps = "out = there/said; logs/err = there/complained"\nqueue',
        "echo said; echo oops >&2",
        {"there/keep": "", "logs/keep": ""},
    ),
    "output-directory": Case(
        f"{_TRANSFER}output_directory = runs/$(Process)\noutput = out\nerror = logs/err\n"
        'transfer_output_remaps = "b = deep/c"\nqueue 2',
        "echo a > a; echo b > b; echo said; echo oops >&2",
        {"logs/keep": ""},
    ),
    "signal-for-removal": Case(
        "arguments = $ENV(HERE)\nkill_sig = SIGUSR1\nremove_kill_sig = SIGUSR2\nqueue",
        f"trap 'echo usr2 > got; exit' USR2; {_WAIT}",
        command="rm",
    ),
    "signal-for-a-hold": Case(
        "arguments = $ENV(HERE)\nhold_kill_sig = SIGUSR2\nqueue",
        f"trap 'echo usr2 > got; exit' USR2; {_WAIT}",
        command="hold",
    ),
    "no-outputs": Case(
        f'{_TRANSFER}transfer_output_files = ""\noutput = out\nqueue', "echo a > a; echo said"
    ),
    "initialdir": Case(
        f"{_TRANSFER}initialdir = run$(Process)\nlog = ../job.log\ntransfer_input_files = in\n"
        "output = both\nerror = both\nqueue 2",
        "cat in > copy; echo one; echo two >&2",
        {"run0/in": "zero\n", "run1/in": "one\n"},
    ),
    "missing-output": Case(
        f"{_TRANSFER}transfer_output_files = there, absent\noutput = out\nqueue", "echo a > there; echo said"
    ),
    "missing-input": Case(f'{_TRANSFER}+TransferInput = "absent"\nqueue', "true"),
    "if-needed": Case(
        'transfer_input_files = deep/in\ntransfer_output_files = a\ntransfer_output_remaps = "a = b"\nqueue',
        "ls deep > a",
        {"deep/in": ""},
    ),
    "failure-with-outputs": Case(f"{_TRANSFER}output = out\nqueue", "echo a > a; echo said; exit 1"),
    "signal-with-outputs": Case(f"{_TRANSFER}output = out\nqueue", "echo a > a; echo said; kill -9 $$"),
    "on-success": Case(
        f"{_TRANSFER}when_to_transfer_output = ON_SUCCESS\nsuccess_exit_code = 0\nmax_retries = 0\n"
        "arguments = $(Process)\ntransfer_output_files = a$(Process)\noutput = out$(Process)\nqueue 2",
        "echo a > a$1; echo said; exit $1",
    ),
    "checkpoint": Case(
        "checkpoint_exit_code = 85\noutput = out\nqueue", f"{_COUNT}; echo run $n; [ $n = 3 ] || exit 85"
    ),
    "checkpoint-in-a-sandbox": Case(
        f"{_TRANSFER}checkpoint_exit_code = 85\noutput = out\nqueue",
        f"{_COUNT}; echo run $n; [ $n = 3 ] || exit 85",
    ),
    "checkpoint-then-evicted": Case(
        f"{_TRANSFER}checkpoint_exit_code = 85\ntransfer_checkpoint_files = count\n"
        "transfer_output_files = seen\narguments = $ENV(HERE)\noutput = out\nqueue",
        f"{_COUNT}; echo run $n; echo $n >> seen; [ $n = 1 ] && exit 85\n"
        f'[ -e "$1/.started" ] && exit\n{_WAIT}',
        command="vacate",
    ),
    "exit-or-evict": Case(
        "when_to_transfer_output = ON_EXIT_OR_EVICT\narguments = $ENV(HERE)\noutput = out\nqueue",
        f"{_COUNT}; echo run $n; [ $n = 2 ] && exec mv state seen\n"
        f"trap 'echo saved > state; exit 1' TERM; {_WAIT}",
        command="vacate",
    ),
    "evicted": Case(
        f"{_TRANSFER}arguments = $ENV(HERE)\noutput = out\nqueue",
        f'{_COUNT}; echo run $n; [ -e "$1/.started" ] && exit; echo lost > lost; {_WAIT}',
        command="vacate",
    ),
    "held": Case(
        f"{_TRANSFER}arguments = $ENV(HERE)\noutput = out\nqueue", f"echo a > a; {_WAIT}", command="hold"
    ),
    "removed": Case("arguments = $ENV(HERE)\nqueue", f"echo a > a; {_WAIT}", command="rm"),
    "streamed": Case(
        f"{_TRANSFER}arguments = $ENV(HERE)\noutput = out\nstream_output = true\nqueue",
        f"echo said; {_WAIT}",
        command="rm",
    ),
    "retries": Case("max_retries = 3\nqueue", f"{_COUNT}; [ $n = 3 ]"),
    "on-exit-hold": Case(
        'on_exit_hold = ExitCode == 2\non_exit_hold_reason = "bad data"\non_exit_hold_subcode = 5\nqueue',
        "exit 2",
    ),
    "hold-and-release": Case(
        "on_exit_hold = ExitCode != 0\nperiodic_release = NumJobStarts < 2\nqueue", f"{_COUNT}; [ $n = 2 ]"
    ),
    "submitted-on-hold": Case("hold = true\nqueue", "true"),
    "periodic-remove": Case("requirements = false\nperiodic_remove = true\nqueue", "true"),
    "system-hold": Case("+Forbidden = true\nqueue", "sleep 600"),
    "periodic-hold": Case("periodic_hold = JobStatus == 2 && MemoryUsage > 0\nqueue", "sleep 600"),
    "periodic-remove-while-running": Case(
        "periodic_remove = JobStatus == 2 && MemoryUsage > 0\nqueue", "sleep 600"
    ),
    "too-long": Case("allowed_execute_duration = 2\nqueue", "sleep 600"),
    "too-much-memory": Case("queue", _USE_250_MB),
    "more-memory": Case(
        "retry_request_memory = 110, 300\nrequest_memory = 20\narguments = $$(Memory)\nqueue",
        f"echo $1 >> sizes; [ $1 = 300 ] || {_USE_250_MB}",
    ),
    "from-the-slot": Case(
        "arguments = $$(Colour) $$(Absent:none) $$(Memory) $$([Cpus+1]) $$([MY.ProcId+7])\n"
        'environment = "SHADE=$$(Colour)"\noutput = out.$$(Colour)\nqueue',
        'echo "$@" $SHADE',
    ),
    "not-in-the-slot": Case("arguments = $$(Absent)\nqueue", "true"),
    "bad-interpreter": Case("executable = other\nqueue", "", {"other": "#!/no/such/shell\n"}),
    "system-program": Case(
        f"{_TRANSFER}executable = /bin/cp\ntransfer_executable = false\narguments = in copy\n"
        "transfer_input_files = in\nqueue",
        "",
        {"in": "input\n"},
    ),
}


def prepare(case, folder):
    """Write the case's files, for any user to use."""
    files = {
        "job.sub": _COMMON + case.submit.replace("$ENV(HERE)", str(folder)) + "\n",
        "job.sh": f"#!/bin/sh\n{case.script}\n",
    }
    for name, text in (files | case.files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o777)


def outcome(folder):
    """The files in the folder, and each job's events as HTCondor's own reader sees them."""
    import htcondor2

    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.stem != "job")
    events = defaultdict(list)
    for event in htcondor2.JobEventLog(os.fspath(folder / "job.log")).events(stop_after=0):
        if event.type != htcondor2.JobEventType.IMAGE_SIZE:  # how many there are depends on timing
            events[str(event.proc)].append(_summary(event))
    return {
        "files": {str(path.relative_to(folder)): path.read_text() for path in paths},
        "events": {proc: _without_races(events[proc]) for proc in sorted(events)},
    }


def _without_races(events):
    """A real pool logs the end of the input transfer before or after the start, and a hold at times twice."""
    finished = "FILE_TRANSFER Type=3"
    text = "\n".join(each for event, run in groupby(events) for each in ([event] if "HELD" in event else run))
    return text.replace(f"EXECUTE\n{finished}", f"{finished}\nEXECUTE").split("\n")


def _summary(event):
    facts = ["Type", "ReturnValue", "TerminatedBySignal", "TerminatedAndRequeued"]
    facts += ["HoldReasonCode", "HoldReasonSubCode"] if event.type.name == "JOB_HELD" else []
    shown = [f"{name}={event[name]}" for name in facts if name in event]
    return " ".join([event.type.name, *shown])
