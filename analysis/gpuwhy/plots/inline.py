"""A figure as a part of a page: it follows the page's colours, and its points are links."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from matplotlib.figure import Figure

from gpuwhy.plots import figures

# In a page, these follow its light or dark scheme.
_VARIABLES = {
    figures.INK: "--ink",
    figures.FAINT: "--faint",
    figures.GRID: "--rule",
    figures.BLUE: "--blue",
    figures.SKY: "--sky",
    figures.RED: "--red",
    figures.GREEN: "--green",
}
_COLOUR = re.compile("|".join(_VARIABLES))
_FONT = re.compile(r"(font(?:-family)?:[^;']*)'[^;]*")


@dataclass(frozen=True)
class Tip:
    text: str
    #: The id of the element in the page that it links to.
    target: str | None = None
    #: A point's label repeats the point, so the keyboard passes over it.
    is_echo: bool = False


def _attach(group: Element, tip: Tip) -> None:
    group.attrib.update({"class": "point", "tabindex": "-1" if tip.is_echo else "0"})
    group.set(*(("aria-hidden", "true") if tip.is_echo else ("aria-label", tip.text)))
    if tip.target:
        group.tag = "a"
        group.set("href", f"#{tip.target}")
    else:
        group.set("role", "img")
    title = Element("title")
    title.text = tip.text
    group.insert(0, title)


def svg(figure: Figure, description: str, tips: Mapping[str, Tip]) -> str:
    """The figure as an inline SVG element. `tips` maps an artist's gid to its tooltip."""
    figure.patch.set_visible(False)
    for axes in figure.axes:
        axes.patch.set_visible(False)
    root = ElementTree.fromstring(figures.image(figure, "svg"))
    for element in list(root.iter()):
        # HTML needs no namespaces; and a style sheet here would style the whole page.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        element[:] = [child for child in element if not child.tag.endswith("}style")]
        element.tail = None
        if style := element.get("style"):
            style = _COLOUR.sub(lambda colour: f"var({_VARIABLES[colour[0]]})", style)
            element.set("style", _FONT.sub(r"\1sans-serif", style))
        if element.tag == "g" and (tip := tips.get(element.attrib.pop("id", ""))):
            _attach(element, tip)
    root.attrib.update({"role": "group" if tips else "img", "aria-label": description})
    return ElementTree.tostring(root, encoding="unicode")
