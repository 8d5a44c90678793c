"""Reading a YAML config file, within limits and without guessing."""

from pathlib import Path
from typing import Any

import yaml

from ugpl.config import PLACES
from ugpl.errors import UgplError

MAX_BYTES = 2**16
MAX_VALUES = 10_000  # with every alias written out


def read_yaml(path: Path, as_text: bool = False) -> Any:
    """With `as_text`, every value stays the string that was typed."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UgplError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a config file.")
    try:
        loader = (yaml.BaseLoader if as_text else yaml.SafeLoader)(content)
        if (root := loader.get_single_node()) is None:
            return None
        _check(root, path)
        _keep_paths_as_typed(root)
        return loader.construct_document(root)
    except (yaml.YAMLError, ValueError) as error:
        raise UgplError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError as error:
        raise UgplError(f"{path} is nested too deeply to be a config file.") from error


def _check(root: yaml.Node, path: Path) -> None:
    """YAML's readers let the last of two equal keys win, and let aliases multiply without end."""
    pending, count = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        if (count := count + 1) + len(pending) > MAX_VALUES or depth > 10:
            raise UgplError(f"{path} is over the limit of {MAX_VALUES:,} values or 10 levels.")
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value in seen:
                    line = key.start_mark.line + 1
                    raise UgplError(f"{path}, line {line}: {key.value} is set twice. Keep one.")
                seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
                pending += [(key, depth + 1), (value, depth + 1)]


def _keep_paths_as_typed(root: yaml.Node) -> None:
    """A folder named 007, 1.10 or `no` is not a number or a truth value."""
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        if str(key.value).lower() in PLACES:
            for node in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(node, yaml.ScalarNode) and not node.tag.endswith(":null"):
                    node.tag = "tag:yaml.org,2002:str"
