"""Pages that React streams: the content comes last, in hidden blocks, and small scripts then move it into place."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

# $RC and $RR name a placeholder and then the block for it. $RS names them the other way round.
_MOVE = re.compile(r'\$R([CRS])\("([^"<>]{1,100})", ?"([^"<>]{1,100})"')
_OPENINGS = frozenset({"<!--$-->", "<!--$?-->", "<!--$!-->", "<!--$~-->"})


def place_streamed_blocks(tree: LexborHTMLParser, html: str) -> None:
    """Do what those scripts would. `html` is the tree's source."""
    moves = dict((two, one) if call == "S" else (one, two) for call, one, two in _MOVE.findall(html))
    if not moves:
        return
    blocks = {node.id: node for node in tree.css("[hidden][id], [hidden] > [id]")}
    blocks = {name: blocks[name] for name in moves.values() if name in blocks}
    for block in blocks.values():
        block.decompose(recursive=False)
    placeholders = tree.css("template[id]")
    for placeholder in placeholders:  # the list grows, since a block can hold placeholders of its own
        if content := blocks.pop(moves.get(placeholder.id or ""), None):
            _drop_fallback(placeholder)
            for child in content.iter(include_text=True):
                placeholder.insert_before(child)
                if (copy := placeholder.prev) and copy.is_element_node:
                    placeholders += copy.css("template[id]")


def _drop_fallback(placeholder: LexborNode) -> None:
    """What is shown meanwhile, such as "Loading", runs from the placeholder to a closing comment."""
    depth = int(bool(placeholder.prev and placeholder.prev.is_comment_node and placeholder.prev.html == "<!--$?-->"))
    while depth and (node := placeholder.next):
        if node.is_comment_node:
            depth += (node.html in _OPENINGS) - (node.html == "<!--/$-->")
        node.decompose(recursive=False)
