"""Reports as single HTML files that work offline."""

import base64
import gzip
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stream_monitor.analysis import words
from stream_monitor.analysis.charts import Figure, plotly_js


def render(template: str, **values: Any) -> str:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "chart": _chart,
        "counted": words.count,
        "number": words.number,
        "percent": words.percent,
    }
    plotly = Markup(plotly_js().read_text(encoding="utf-8"))
    return pages.get_template(template).render(values, plotly=plotly)


def _chart(figure: Figure, description: str) -> Markup:
    """Packed, a figure is a fifth of the size, and no name in it can be read as markup."""
    packed = base64.b64encode(gzip.compress(msgspec.json.encode(figure), 4, mtime=0)).decode()
    return Markup(
        '<div class="chart" role="img" aria-label="{}" style="height:{}px" data-figure="{}"></div>'
    ).format(description, figure["layout"]["height"], packed)
