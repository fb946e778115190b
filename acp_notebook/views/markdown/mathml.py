"""A formula as MathML, which needs no script, with its TeX for wherever that cannot be shown.

The live and the saved view therefore agree, and the notebook's MathJax can be kept away from
prices.
"""

from __future__ import annotations

import html
import re
from functools import lru_cache

from acp_notebook.views.markdown.formulas import LONGEST

_ELEMENTS = (
    "math mrow mi mn mo ms mtext mspace mfrac msqrt mroot mstyle mpadded mphantom menclose "
    "msub msup msubsup munder mover munderover mtable mtr mtd"
)
_ATTRIBUTES = (
    "display displaystyle mathvariant stretchy fence form accent width linethickness "
    "columnalign lspace rspace minsize maxsize movablelimits notation"
)
# Macros can expand without end, and the rest would reach beyond the formula in a typesetter.
_UNSAFE = re.compile(
    r"\\(g?def|let|(re)?new(command|environment)|DeclareMathOperator|require|href|class|style"
    r"|cssId|unicode|mmlToken)(?![A-Za-z])"
)
_ALIGNED = re.compile(r"\\(begin|end)\{(?:align|aligned|split)\*?\}")
_GATHERED = re.compile(r"\\(begin|end)\{(?:gather|gathered|equation)\*?\}")


def _as_array(columns: str, environment: re.Match[str]) -> str:
    return rf"\begin{{array}}{{{columns}}}" if environment[1] == "begin" else r"\end{array}"


@lru_cache(maxsize=256)
def _converted(tex: str, display: str) -> str:
    """Returns the MathML, or "" unless the converter understood the whole formula."""
    import nh3
    from latex2mathml.converter import convert

    tex = _ALIGNED.sub(lambda match: _as_array("rlrlrl", match), tex)
    tex = _GATHERED.sub(lambda match: _as_array("c", match), tex)
    try:
        mathml = convert(tex, display=display)
    except Exception:  # The converter has no common base for its errors.
        return ""
    # It passes on what it does not know, and a browser draws no enclosure but our box.
    if re.search(r'>\\[A-Za-z]|<mi>&(amp;)?</mi>|notation="(?!box")|linebreak=', mathml):
        return ""
    allowed = {"*": set(_ATTRIBUTES.split())}
    return nh3.clean(mathml, tags=set(_ELEMENTS.split()), attributes=allowed)


def formula_html(tex: str, *, display: bool) -> str:
    """The stylesheet shows the MathML if it is there. If not, the extension typesets the TeX."""
    source = html.escape(tex.strip())
    if len(tex) > LONGEST or _UNSAFE.search(tex):
        return f"<code>{source}</code>"
    mathml = _converted(tex, "block" if display else "inline")
    classes = "acp-tex acp-display" if display else "acp-tex"
    return (
        f'<span class="acp-math" style="display:none">{mathml}</span>'
        f'<code class="{classes}">{source}</code>'
    )
