"""Each HTML page holds its own pictures, so that one file opens offline."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ugpl.errors import UgplError
from ugpl.system.files import require_absent_or_ours, write_text

TEMPLATES = Path(__file__).with_name("templates")


def write_page(path: Path, template: Path, **context: Any) -> None:
    """Every value is escaped. A template extends `base.html`, which needs a `title`."""
    loader = FileSystemLoader([template.parent, TEMPLATES])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    write_text(path, environment.get_template(template.name).render(context))


def require_page_path(path: Path, title: str) -> None:
    """Only an earlier page of the same title is written over."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UgplError(f"{path} must end in .html, since it is a page.")
    require_absent_or_ours(path, f"<title>{title}</title>")


def embedded(content: bytes, kind: str) -> str:
    """Return an image file as the `src` of an `img`."""
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
