"""Files that are slow to make, kept outside the checkout from run to run."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fuselet"


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder `name`. It takes its name only once `make` has written all of it."""
    path = CACHE / name
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as folder:
            draft = Path(folder) / path.name
            make(draft)
            draft.rename(path)
    return path


def cached_json(name: str, compute: Callable[[], object]) -> Any:
    return json.loads(cached(name, lambda path: path.write_text(json.dumps(compute()))).read_text())
