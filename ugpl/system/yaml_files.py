"""YAML files are read as text, so that a folder named 007 or `no` keeps its name."""

from pathlib import Path
from typing import Any

import yaml

from ugpl.errors import UgplError

MAX_BYTES = 2**16
MAX_VALUES = 10_000  # with every alias written out


class _TextLoader(yaml.SafeLoader):
    """YAML's own loaders let the last of two equal keys win, and let aliases multiply freely."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [x for x in resolvers if x[0].endswith((":null", ":merge"))]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        before, is_alias = self.values, self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        # An alias inside its own anchor has no size yet, and would never end.
        self.values += getattr(node, "size", MAX_VALUES) if is_alias else 1
        node.size = self.values - before
        if self.values > MAX_VALUES:
            raise ValueError(f"it is over the limit of {MAX_VALUES:,} values")
        is_key = isinstance(parent, yaml.MappingNode) and index is None
        if is_key and any(key.value == node.value for key, _ in parent.value):
            raise ValueError(f"line {node.start_mark.line + 1}: {node.value} is set twice")
        return node


def read_yaml(path: Path) -> Any:
    """Return a file's content, in which each value is a string or None."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UgplError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a config file.")
    try:
        return yaml.load(content, _TextLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise UgplError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError as error:
        raise UgplError(f"{path} is nested too deeply to be a config file.") from error
