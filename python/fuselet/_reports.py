"""What `Model.explain` and `Model.profile` return."""

import html
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class Explanation:
    """The graph before and after fusion, each fusion made or refused, and the arena plan."""

    text: str
    data: dict[str, Any]
    """What `fuselet explain --json` prints."""
    dot: str
    """For Graphviz."""

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class Profile:
    """Fused against unfused. It prints as a table, and a notebook shows its page."""

    text: str
    data: dict[str, Any]
    """What `fuselet profile --json` prints."""
    html: str
    """A whole page that needs no other file."""
    trace: str
    """In Chrome's trace format."""

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's.
        style = "width: 100%; height: 800px; border: 0; resize: vertical"
        page = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
