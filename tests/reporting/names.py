TITLE = "</title><b>A & {{ 7*7 }}</b>"
NAMES = ("<script>x()</script>", '=1+1,"@A1"', r"$\frac{1}$ 5% #_^~&", "_hidden\x1b 车")
SHOWN = (*NAMES[:3], "_hidden\\x1b 车")
