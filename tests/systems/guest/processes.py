"""Under wine: no program outlives its time, and a prune keeps out of a cache that is in use."""

import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from torchship import platforms
from torchship.core import cache, interruption, process

# The middle one ends at once, so nothing leads from the first to the last.
ORPHAN = """
import subprocess, sys, time
sleeper = "import time; time.sleep(600)"
middle = f"import subprocess as s, sys; print(s.Popen([sys.executable, '-c', {sleeper!r}]).pid)"
subprocess.run([sys.executable, "-c", middle])
time.sleep(float(sys.argv[1]))
"""


def soon(condition):
    return any(condition() or time.sleep(0.1) for _ in range(200))


if sys.argv[1:] == ["interrupted"]:

    def work():
        def on_line(line):
            print(line, flush=True)
            threading.Timer(0.5, signal.raise_signal, [signal.SIGTERM]).start()

        return process.run([sys.executable, "-c", ORPHAN, "600"], on_line=on_line).returncode

    process.mark_descendants()
    sys.exit(interruption.guard(work, end_programs=process.end_all, announce=print))

for seconds, options in (("600", {"timeout": 15}), ("0", {"end_children": True})):
    finished = process.run([sys.executable, "-c", ORPHAN, seconds], **options)
    assert finished.timed_out == ("timeout" in options), finished
    assert soon(lambda pid=int(finished.tail[0]): not psutil.pid_exists(pid)), options

lines = []
stopped = process.run([sys.executable, __file__, "interrupted"], on_line=lines.append, timeout=90)
assert stopped.returncode == 130, stopped
assert soon(lambda: not psutil.pid_exists(int(lines[0])))

crashed = process.run([sys.executable, "-c", "import os; os._exit(-1073741819)"])
assert crashed.crash == "an access violation", crashed

os.environ["TORCHSHIP_CACHE_DIR"] = folder = tempfile.mkdtemp()
(part,) = (each for each in cache.PARTS if each.name == "times")
process.run(
    [sys.executable, "-c", "from torchship.core import cache; cache.COMPILE_TIMES.folder()"]
)
with part.alone() as free:
    assert free
cache.COMPILE_TIMES.folder()
with part.alone() as free:
    assert not free

(doomed := Path(folder, "doomed")).mkdir()
(doomed / "object").touch(0o444)
platforms.host().remove_later([doomed])
assert soon(lambda: not doomed.exists())
print("all is well")
