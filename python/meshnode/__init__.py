"""One memory for a household's AI agents. It needs only the `meshnode` program.

For example:

    with Meshnode() as memory:
        memory.remember("The boiler is a BX-20417", tags=["home"])
        print(memory.search("which boiler?")[0]["text"])
"""

from ._client import Meshnode
from ._process import MeshnodeError
from ._types import Brief, Hit, Memory, Results, Saved

__all__ = ["Brief", "Hit", "Memory", "Meshnode", "MeshnodeError", "Results", "Saved"]
