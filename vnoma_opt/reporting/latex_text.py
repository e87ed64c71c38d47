"""Users' text as pdflatex can set it, in any script."""

import re
import unicodedata
from itertools import groupby

from vnoma_opt.reporting.text import printable

_LONGEST_WORD = 20
_SYMBOLS = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "`": "{\\textasciigrave}", '"': "''"},
    **{"\\": "{\\textbackslash}", "~": "{\\textasciitilde}", "^": "{\\textasciicircum}"},
    **{"<": "{\\textless}", ">": "{\\textgreater}", "|": "{\\textbar}", "\0": "{}"},
    **{"–": "--", "—": "---", "“": "``", "”": "''", "‘": "`", "’": "'", "…": "\\dots{}"},
    **{"†": "\\dag{}", "‡": "\\ddag{}", "−": "$-$", "×": "$\\times$", "±": "$\\pm$"},
    **{"·": "$\\cdot$", "≤": "$\\leq$", "≥": "$\\geq$", "≈": "$\\approx$", "∞": "$\\infty$"},
    **{"→": "$\\to$", "°": "$^\\circ$", "²": "$^2$", "³": "$^3$", "\N{MICRO SIGN}": "$\\mu$"},
    **{"ε": "$\\varepsilon$", "ϵ": "$\\epsilon$", "ς": "$\\varsigma$", "ϕ": "$\\phi$"},
    **{"φ": "$\\varphi$", "λ": "$\\lambda$", "Λ": "$\\Lambda$"},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{letter: letter for letter in "ßæÆœŒøØłŁı"},
}
_ACCENTS = {
    **{"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u"},
    **{"\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c"},
}
CJK_COMMAND = (
    "% Chinese, Japanese or Korean text needs \\usepackage{CJKutf8}, or XeLaTeX with xeCJK.\n"
    "\\protected\\gdef\\cjktext#1#2{\\ifdefined\\XeTeXversion#2\\else"
    "\\begin{CJK}{UTF8}{#1}#2\\end{CJK}\\fi}%\n"
)


def for_latex(text: str) -> str:
    parts = pieces(unicodedata.normalize("NFC", text))
    return "".join(
        escaped(part) + "\\allowbreak{}" * (at < len(parts) and not part.endswith(" "))
        for at, part in enumerate(parts, 1)
    )


def escaped(text: str) -> str:
    """A character that pdflatex has no glyph for is written as its code, such as [U+1F697]."""
    apart = re.sub("-(?=-)", "-\0", text)  # or two hyphens become a dash
    return "".join(
        f"\\cjktext{{{font}}}{{{''.join(run)}}}" if font else "".join(map(_character, run))
        for font, run in groupby(apart, _cjk_font)
    )


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    name = unicodedata.name(character, "")
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", name):
        command = greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
        if "Α" <= character <= "ω":
            return f"$\\{command}$"
    apart = unicodedata.normalize("NFD", character)
    if apart[0].isascii() and apart[1:] in _ACCENTS:
        return f"\\{_ACCENTS[apart[1]]}{{{apart[0]}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _cjk_font(character: str) -> str | None:
    """The family of LaTeX's CJK package that has the character."""
    families = {"gb2312": "gbsn", "big5": "bsmi", "euc_jp": "min", "euc_kr": "mj"}
    if unicodedata.east_asian_width(character) not in "WF":
        return None
    return next((each for code, each in families.items() if character.encode(code, "ignore")), None)


def pieces(text: str) -> list[str]:
    """The text, cut where a line may break: after spaces, and inside long words."""
    found = []
    for word in re.findall(r"\S+ *| +", printable(text)):
        is_long = len(word) > _LONGEST_WORD
        found += re.findall(r"[^_/,-]{1,10}[_/,-]? *|. *", word) if is_long else [word]
    return found
