"""Each HTML page holds its own pictures, so that one file opens offline."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ugpl.system.files import write_text

TEMPLATES = Path(__file__).with_name("templates")


def write_page(path: Path, template: Path, **context: Any) -> None:
    """Every value is escaped. A template extends `base.html`, which needs a `title`."""
    loader = FileSystemLoader([template.parent, TEMPLATES])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    write_text(path, environment.get_template(template.name).render(context))


def embedded(content: bytes, kind: str) -> str:
    """Return an image file as the `src` of an `img`."""
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
