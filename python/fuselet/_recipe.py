"""What a model is loaded from, in a form that means the same in another process."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuselet import _core
from fuselet._options import LoadOptions, StrPath, filled

MODEL_FILES = ["*.json", "*.jinja", "model*.safetensors", "*Dense/model.safetensors"]


class Download:
    """A model or a GGUF file of the Hub. It pickles as its name and commit."""

    def __init__(self, repository: str, revision: str, file: str) -> None:
        from huggingface_hub import snapshot_download  # slow to import

        every_part = re.sub(r"-\d{5}-of-", "-*-of-", file)
        try:
            folder = snapshot_download(
                repository, revision=revision, allow_patterns=every_part or MODEL_FILES
            )
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise _core.Error(
                f"{Path(repository, file)}: there is no such file or folder, "
                f"and it could not be downloaded: {reason}"
            ) from error
        self.path = Path(folder, file)
        self.title = Path(repository, file).name
        self._pinned = (repository, Path(folder).name, file)

    def __fspath__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[type["Download"], tuple[str, str, str]]:
        return Download, self._pinned


def locate(given: StrPath) -> Path | Download:
    if given == "":
        raise _core.Error("a path is empty")
    path = Path(given).expanduser()
    name = _core.hub_name(path)
    return Download(*name) if name else path.absolute()


@dataclass(frozen=True)
class Recipe:
    target: Path | Download | None
    yaml: str
    params: dict[str, object]
    tensors: dict[str, object] | None
    options: dict[str, object]

    @staticmethod
    def of(target: StrPath | None, yaml: str, given: LoadOptions) -> "Recipe":
        options: dict[str, Any] = dict(given)
        params = dict(options.pop("params", None) or {})
        in_memory = isinstance(options.get("weights"), Mapping)
        tensors = dict(options.pop("weights")) if in_memory else None
        filled(_core.LoadOptions(), options)  # a mistake is refused before any download
        if options.get("weights") is not None:
            options["weights"] = locate(options["weights"])
        if options.get("family") is not None:
            options["family"] = Path(options["family"]).expanduser().absolute()
        if options.get("disabled_rules") is not None:
            options["disabled_rules"] = list(options["disabled_rules"])
        place = None if target is None else locate(target)
        return Recipe(place, yaml, copy.deepcopy(params), tensors, options)

    def source(self) -> _core.Source:
        options = filled(_core.LoadOptions(), self.options)
        return _core.Source(self.target, self.yaml, options, self.params, self.tensors)
