"""LaTeX that compiles with any engine and no package, whatever text it is given."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

# The Greek letters that often name a setting. Their names in TeX are Unicode's, but for "lamda".
_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεηθκμπρστφω"}
_ESCAPES = {
    **{letter: f"$\\{name}$" for letter, name in (_GREEK | {"λ": "lambda"}).items()},
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\ or a rule, these would be its options
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "±": r"$\pm$",
}
# What pdfLaTeX sets in its default font: these, and Latin letters with one of these accents.
_KNOWN = "ßæÆøØœŒłŁı–—‘’“”¡¿"
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_END_OF_LATIN = "\u0180"

# \@nodocument is \relax only after \begin{document}. A table that is too wide is scaled down.
_OPENING = r"""% Compile this file, or \input it, as in a table environment.
\expandafter\ifx\csname @nodocument\endcsname\relax\def\adnnend{}\else
  \documentclass{article}\usepackage{graphicx}\usepackage[landscape,margin=1cm]{geometry}
  \IfFileExists{booktabs.sty}{\usepackage{booktabs}}{}\pagestyle{empty}\newsavebox\adnnbox
  \def\adnnend{\end{lrbox}\noindent
    \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\usebox\adnnbox}\end{document}}
  \begin{document}\begin{lrbox}{\adnnbox}
\fi"""
_TABLE = r"""\begingroup
\providecommand\toprule{\hline}\providecommand\midrule{\hline}\providecommand\bottomrule{\hline}%%
\sbox0{\begin{tabular}{%s}
\toprule
%s
\midrule
%s
\bottomrule
\end{tabular}}%%
\begin{minipage}{\wd0}\usebox0\par\smallskip\footnotesize\raggedright
%s
\end{minipage}%%
\endgroup"""


def escaped(text: str) -> str:
    """`text`, so that it shows as it is. pdfLaTeX shows the code of a character that it lacks."""
    return re.sub("-(?=-)", "-{}", "".join(map(_character, unicodedata.normalize("NFC", text))))


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    code = f"{{[U+{ord(character):04X}]}}"
    if not character.isprintable():
        return code
    has_accent = _ACCENTED.fullmatch(unicodedata.normalize("NFD", character))
    if character.isascii() or character in _KNOWN or (has_accent and character < _END_OF_LATIN):
        return character
    return rf"\ifdefined\Umathcode {character}\else{code}\fi{{}}"  # XeTeX and LuaTeX define it


def number(text: str, after: str, room: str) -> str:
    """A cell such as -0.25, <0.001 or 3.10 ± 0.12*, which leaves as much after it as `room`."""

    def maths(text: str) -> str:
        signs = text.replace(" ± ", r"{}\pm ").replace("*", "{}^*").replace("<", "{<}")
        return f"${signs}$" if re.search(r"[-+<±*]", text) else text

    if after == room:
        return maths(text) + maths(after)
    return rf"{maths(text)}\rlap{{{maths(after)}}}\hphantom{{{maths(room)}}}"


def stacked(title: str) -> str:
    """A column's title, with its lines one above the other."""
    lines = r"\\".join(map(escaped, title.split("\n")))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{lines}\end{{tabular}}" if "\n" in title else lines


def breakable(signature: str) -> str:
    """A signature, whose line may end after any of its fields."""
    return r"\textbar\allowbreak{}".join(map(escaped, signature.split("|")))


def table(alignment: str, rows: Sequence[Sequence[str]], below: Sequence[str]) -> str:
    """A header and its rows, over paragraphs as wide as they are. booktabs is used if loaded."""
    header, *lines = (" & ".join(row) + r" \\" for row in rows)
    return _TABLE % (alignment, header, "\n".join(lines), "\\par\n".join(below))


def document(body: str) -> str:
    """A file that is a document when it is compiled, and only `body` when another one inputs it."""
    return f"{_OPENING}\n{body}\\adnnend"
