"""The operations, as methods."""

import os
import threading
from collections.abc import Sequence
from typing import Any, Self, cast

from ._process import MeshnodeError, Process, request
from ._types import Brief, Hit, Memory, Results, Saved


class Meshnode:
    """A handle on this device's home, which `meshnode init` or `join` has made.

    It has an agent's authority, unless `owner` is true. Its writes record `client`. What is
    left as None comes from the environment or `config.toml`, as on the command line.

    Threads may share it, and take turns. A method's further keywords are the operation's other
    properties, and None leaves one out.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        agent: str | None = None,
        stack: str | None = None,
        context: str | None = None,
        owner: bool = False,
        client: str = "python",
        program: str | os.PathLike[str] = "meshnode",
    ) -> None:
        home = None if home is None else os.path.abspath(os.path.expanduser(home))
        flags = {"home": home, "agent": agent, "stack": stack, "context": context}
        self._command = [os.fspath(program), "call", f"--client={client}"]
        for name, value in flags.items():
            if value is not None:
                self._command.append(f"--{name}={value}")
        if owner:
            self._command.append("--owner")
        self._lock = threading.Lock()
        self._process: Process | None = None

    def call(self, operation: str, /, **properties: object) -> Any:
        """Runs any operation by its name. A write is on disk when this returns."""
        line = request(operation, properties)
        with self._lock:
            if self._process and not self._process.is_usable:
                self._process.close()
                self._process = None
            if self._process is None:
                self._process = Process(self._command)
            answer = self._process.ask(line)
        if error := answer.get("error"):
            raise MeshnodeError(error["kind"], error["message"], error["hint"])
        output = answer["output"]
        if isinstance(output, list):
            output = Results(output)
            output.left_out = answer.get("left_out", 0)
        elif "left_out" in answer:
            output["left_out"] = answer["left_out"]
        return output

    def remember(
        self,
        text: str,
        *,
        kind: str = "note",
        tags: Sequence[str] = (),
        importance: float | None = None,
        **fields: object,
    ) -> Saved:
        """Saves a memory. Saving it twice is harmless."""
        fields |= {"kind": kind, "tags": tags, "importance": importance}
        return cast(Saved, self.call("remember", text=text, **fields))

    def search(self, query: str, *, limit: int = 10, **filters: object) -> Results[Hit]:
        """Finds memories, best first."""
        hits = self.call("search", query=query, limit=limit, **filters)
        return cast(Results[Hit], hits)

    def load(self, *, budget: int | None = None, **more: object) -> Brief:
        """Gives the brief, within `budget` tokens."""
        return cast(Brief, self.call("load", budget=budget, **more))

    def newest(self, *, limit: int = 20, **filters: object) -> Results[Memory]:
        """Lists memories, newest first."""
        return cast(Results[Memory], self.call("list", limit=limit, **filters))

    def show(self, id: str, *, peek: bool = False, **more: object) -> Memory:
        """Gives one memory, which counts as using it unless `peek` is true."""
        return cast(Memory, self.call("show", id=id, peek=peek, **more))

    def edit(self, id: str, text: str | None = None, **fields: object) -> Saved:
        """Changes a memory. `clear=["protected"]` empties a field."""
        return cast(Saved, self.call("edit", id=id, text=text, **fields))

    def forget(self, id: str, **more: object) -> Saved:
        """Hides a memory. The operation `recover` undoes that."""
        return cast(Saved, self.call("forget", id=id, **more))

    def checkpoint(
        self, task: str, *, pending: Sequence[str] = (), **fields: object
    ) -> Saved:
        """Saves where the work stands, for the next brief."""
        return cast(
            Saved, self.call("checkpoint", text=task, pending=pending, **fields)
        )

    def close(self) -> None:
        """Ends the child process. A later call starts another."""
        with self._lock:
            if self._process:
                self._process.close()
                self._process = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
