"""The file of prompts that a long run is given, and how to tell later that it is given the same."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from decoding.core.conversation import Prompt, with_system
from decoding.files import Json, read_limited
from decoding.prompts.files import AUTOMATIC, read_prompts
from decoding.prompts.source import Reading

Say = Callable[[str], None]


@dataclass(frozen=True)
class FileRequest:
    path: Path
    reading: Reading = AUTOMATIC
    system: str | None = None
    limit: int | None = None

    def origin(self) -> Json:
        """What a run stores beside its prompts. A file that is gone has no hash."""
        digest = hashlib.sha256(read_limited(self.path)).hexdigest() if self.path.is_file() else None
        return {"name": self.path.name, "sha256": digest, "system": self.system, "limit": self.limit} | asdict(
            self.reading
        )

    def is_origin(self, stored: Json) -> bool:
        """Whether this asks for what `stored` did: the same bytes, or the same name if the file is gone since."""
        ignored = "name" if self.path.exists() else "sha256"
        is_a_pipe = self.path.exists() and not self.path.is_file()
        return not is_a_pipe and all(stored.get(k) == value for k, value in self.origin().items() if k != ignored)

    def prompts(self, say: Say) -> list[Prompt]:
        file = read_prompts(self.path, self.reading, self.limit)
        say("\n".join(file.account()))
        return [with_system(prompt, self.system) for prompt in file.prompts]
