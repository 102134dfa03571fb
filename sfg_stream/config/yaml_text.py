"""Reading YAML as users write it."""

import re
from pathlib import Path
from typing import Any

import yaml

from sfg_stream.errors import InputError

_MAX_BYTES = 2**20


_GUESSED = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float", "tag:yaml.org,2002:timestamp")


class _Loader(yaml.SafeLoader):
    """Leaves numbers and dates as text, for the key's own type to read. YAML would make 8 of 010, and 750 of 12:30."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag not in _GUESSED]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        text = str(super().construct_scalar(node))
        if getattr(node, "style", None) == '"' and re.search(r"[\x00-\x1f]", text):
            problem = "a backslash in double quotes is an escape; put paths in single quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would let the later of two equal keys win in silence."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# Numbers that our own reading, which is JSON's, would refuse.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^([-+]?\.\d+|[-+]?\d+\.)$"), list("-+.0123456789")
)


def parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces" if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{where}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{where} is not YAML text: {error}") from None


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read the config {path}: {error.strerror}") from None
    if len(text) > _MAX_BYTES:
        raise InputError(f"the config {path} is past the limit of 1 MB")
    return parse_yaml(text, str(path))
