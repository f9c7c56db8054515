"""Describe the file of prompts that a long run is given, so that a resumed run can tell that it has the same."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from decoding.core.conversation import Prompt, with_system
from decoding.files import Json, read_limited
from decoding.prompts.files import AUTOMATIC, read_prompts
from decoding.prompts.source import Reading

Say = Callable[[str], None]
"""Such a function shows a message to the user."""


@dataclass(frozen=True)
class FileRequest:
    """This is what a command's flags ask for: a file, how to read it, a system prompt and how many prompts."""

    path: Path
    reading: Reading = AUTOMATIC
    system: str | None = None
    limit: int | None = None

    def origin(self) -> Json:
        """Return the description that a run stores beside its prompts. A file that is gone has no hash."""
        digest = hashlib.sha256(read_limited(self.path)).hexdigest() if self.path.is_file() else None
        described = {"name": self.path.name, "sha256": digest, "system": self.system, "limit": self.limit}
        return described | asdict(self.reading)

    def is_origin(self, stored: Json) -> bool:
        """Return whether this asks for what the `stored` origin did.

        The file must have the same bytes, or the same name if it is gone since.
        """
        if self.path.exists() and not self.path.is_file():  # A pipe cannot be hashed without using it up.
            return False
        ignored = "name" if self.path.exists() else "sha256"
        return all(stored.get(key) == value for key, value in self.origin().items() if key != ignored)

    def prompts(self, say: Say) -> list[Prompt]:
        """Read the file, show the account of it, and return its prompts with the system prompt added."""
        file = read_prompts(self.path, self.reading, self.limit)
        say("\n".join(file.account()))
        return [with_system(prompt, self.system) for prompt in file.prompts]
