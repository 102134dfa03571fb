"""Reading YAML as users write it."""

import re
from pathlib import Path
from typing import Any

import yaml

from sfg_stream.errors import InputError

NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|[-+]?\.[0-9]+|[-+]?[0-9]+\."
"""JSON's numbers, and `.5` and `5.`. PyYAML's own rules would make 8 of 010 and 750 of 12:30, but text of 1e5."""

_MAX_BYTES = 2**20


class SpeltNumber(float):
    """A number that Python would print otherwise, in case its key takes text: the folder 1.10 is not 1.1."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":int", ":float", ":timestamp"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_number(self, node: yaml.ScalarNode) -> float:
        number = float(node.value) if re.search("[.eE]", node.value) else int(node.value)
        if str(number) != node.value:
            number = SpeltNumber(number)
            number.spelling = node.value
        return number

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


_Loader.add_implicit_resolver("!number", re.compile(rf"({NUMBER})\Z"), list("-+.0123456789"))
_Loader.add_constructor("!number", _Loader.construct_number)


def parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        values = [yaml.load(text, _Loader)]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces" if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{where}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{where} is not YAML text: {error}") from None
    for value in values:
        if isinstance(value, dict | list | tuple):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > _MAX_BYTES:
            raise InputError(f"{where} is past the limit of a million values, once its aliases are written out")
    return values[0]


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read the config {path}: {error.strerror}") from None
    if len(text) > _MAX_BYTES:
        raise InputError(f"the config {path} is past the limit of 1 MB")
    return parse_yaml(text, str(path))
