"""A program in a real pseudo-terminal, and a user who types at it."""

import os
import pty
import select
import subprocess
import sys

_TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, argv, cwd, env):
        self._own, other = pty.openpty()
        start = [sys.executable, "-c", _TAKE_TERMINAL, *argv]
        self._program = subprocess.Popen(start, cwd=cwd, env={**env, "TERM": "dumb"}, stdin=other)
        os.close(other)
        self._unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._own)
        self._program.kill()
        self._program.wait()

    def expect(self, text):
        while text not in self._unread:
            try:
                is_ready = select.select([self._own], [], [], 120)[0]
                more = os.read(self._own, 4096) if is_ready else b""
            except OSError:
                more = b""
            assert more, f"{text!r} did not come after:\n{self._unread}"
            self._unread += more.decode(errors="replace")
        self._unread = self._unread.partition(text)[2]

    def send(self, keys):
        os.write(self._own, keys.encode())

    def answer(self, prompt, line):
        self.expect(prompt)
        self.send(f"{line}\n")

    def exit_code(self):
        return self._program.wait(60)
