"""A running `meshnode call`, which answers each line of JSON with another."""

import contextlib
import json
import logging
import os
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Sequence
from datetime import date
from typing import IO, Any, cast


class MeshnodeError(Exception):
    """A failure. Its `kind` is invalid, forbidden, not_found, refused or failed."""

    def __init__(self, kind: str, message: str, hint: str | None = None) -> None:
        super().__init__(kind, message, hint)
        self.kind = kind
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}; {self.hint}" if self.hint else self.message


def _to_json(value: object) -> str | list[object]:
    """What is sent for a value that JSON has no type for."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.path.abspath(os.fsdecode(value))
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError(f"meshnode cannot take a {type(value).__name__}")


def request(operation: str, properties: dict[str, object]) -> bytes:
    """The line that asks for `operation`."""
    call = {"operation": operation, "input": properties}
    line = json.dumps(call, default=_to_json, ensure_ascii=False, allow_nan=False)
    return line.encode() + b"\n"


class Process:
    """The child process. What it says on standard error goes to the logger `meshnode`."""

    def __init__(self, command: Sequence[str]) -> None:
        # Unlike a pipe, a socket can be ended while a fork of this process still holds it.
        self._input, theirs = socket.socketpair()
        self._input.settimeout(None)
        try:
            # In a session of its own, it does not get the terminal's Ctrl-C.
            self._child = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            self._input.close()
            hint = "install meshnode, or give its path as `program`"
            message = f"cannot run {command[0]}: {error.strerror}"
            raise MeshnodeError("failed", message, hint) from error
        finally:
            theirs.close()
        self._output = cast(IO[bytes], self._child.stdout)
        self._parent_pid = os.getpid()
        self._last_lines: deque[str] = deque(maxlen=5)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        """Logs the child's standard error, and keeps its last lines for a failure."""
        with cast(IO[bytes], self._child.stderr) as lines:
            for line in lines:
                self._last_lines.append(line.decode(errors="replace").rstrip())
                logging.getLogger("meshnode").warning("%s", self._last_lines[-1])

    @property
    def is_usable(self) -> bool:
        """False once it has ended, and after a fork, which would mix two callers' answers."""
        return self._parent_pid == os.getpid() and self._child.poll() is None

    def ask(self, line: bytes) -> dict[str, Any]:
        """Sends the request in `line`, and waits for its answer."""
        try:
            with contextlib.suppress(ConnectionError):
                self._input.sendall(line)
            answer = self._output.readline()
        except BaseException:
            # Its answer would be taken for the next call's.
            self._child.kill()
            self.close()
            raise
        if not answer.endswith(b"\n"):
            self.close()
            ended = f"meshnode ended with status {self._child.returncode}"
            raise MeshnodeError("failed", "\n".join(self._last_lines) or ended)
        return cast(dict[str, Any], json.loads(answer))

    def close(self) -> None:
        """Ends the child, which first hands its writes on to the other devices."""
        if self._parent_pid != os.getpid():
            return
        with contextlib.suppress(OSError), self._input:
            self._input.shutdown(socket.SHUT_WR)
        self._child.wait()
        self._listener.join()
        self._output.close()
