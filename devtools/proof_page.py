"""One HTML page that needs no other file. Every text in it is escaped."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from io import BytesIO

from torch import Tensor

from pack.styleloom.pixels import as_image

STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; max-width: 1500px; margin: 2em auto; padding: 0 1em; color: #1c1c1c }
table { border-collapse: collapse; margin: 1em 0 }
th, td { border-bottom: 1px solid #ccc; padding: .3em 1.2em .3em 0; text-align: left; overflow-wrap: anywhere }
img { max-width: 100% }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title, self._parts = title, [f"<h1>{escape(title)}</h1>"]

    def section(self, heading: str, text: str) -> None:
        self._parts.append(f"<h2>{escape(heading)}</h2><p>{escape(text)}</p>")

    def table(self, rows: Sequence[Mapping[str, object]]) -> None:
        def line(tag: str, cells: Sequence[object]) -> str:
            texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

        body = "".join(line("td", list(row.values())) for row in rows)
        self._parts.append(f"<table>{line('th', list(rows[0]))}{body}</table>")

    def picture(self, pixels: Tensor, description: str) -> None:
        as_image(pixels).save(file := BytesIO(), "JPEG", quality=92, subsampling=0)
        content = base64.b64encode(file.getvalue()).decode()
        self._parts.append(f'<img alt="{escape(description)}" src="data:image/jpeg;base64,{content}">')

    def details(self, summary: str, text: str) -> None:
        self._parts.append(f"<details><summary>{escape(summary)}</summary><pre>{escape(text)}</pre></details>")

    def html(self) -> str:
        head = f'<meta charset="utf-8"><title>{escape(self._title)}</title><style>{STYLE}</style>'
        return f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(self._parts)}</body></html>'
