"""A page's tree as a list of blocks of text, in which an element is a range. A sum over any element takes one step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate

from selectolax.lexbor import LexborNode

from linkscent.parse.html import BLOCK_TAGS

MIN_PROSE = 80  # characters, not counting links and white space
CODE_TAGS = frozenset({"pre", "code", "tt", "samp"})
_SPACES = bytes(byte for byte in range(128) if chr(byte).isspace())


@dataclass(slots=True, eq=False)
class Element:
    node: LexborNode
    tag: str
    depth: int
    start: int  # its blocks are `blocks[start:end]`
    end: int
    in_link: bool
    in_code: bool


@dataclass(slots=True)
class Block:
    """The text between two block tags, such as a paragraph, a heading, an item or a table's row."""

    owner: Element  # the nearest block element around it
    nodes: list[LexborNode]
    text: str = ""  # without white space
    linked: int = 0  # how many of those characters are in links
    has_code: bool = False

    @property
    def tag(self) -> str:
        return self.owner.tag

    @property
    def is_prose(self) -> bool:
        return len(self.text) - self.linked > MIN_PROSE

    @property
    def is_links(self) -> bool:
        return 2 * self.linked > len(self.text) and not self.is_prose


class Layout:
    def __init__(self, body: LexborNode) -> None:
        self.blocks: list[Block] = []
        self.root = Element(body, "body", 0, 0, 0, False, False)
        self.elements = [self.root]  # in the page's order
        self._pieces: list[str] = []  # of the block that is being read
        self._texts = 0
        self._block_at = {0: 0}  # by the number of text nodes before the block
        self._read()
        self.size, self.depth = len(self.elements), max(element.depth for element in self.elements)  # of the whole tree
        # Ranges were counted in text nodes. An element that holds only part of a block is left out.
        self.elements = [it for it in self.elements if it.start in self._block_at and it.end in self._block_at]
        for element in self.elements:
            element.start, element.end = self._block_at[element.start], self._block_at[element.end]

    def sums(self, values: Iterable[float]) -> Callable[[Element], float]:
        """Given a value for each block, a function that adds up those of an element."""
        totals = [0, *accumulate(values)]
        return lambda element: totals[element.end] - totals[element.start]

    def lengths(self, chosen: Iterable[bool]) -> Callable[[Element], float]:
        """A function that counts an element's characters in the chosen blocks."""
        return self.sums(len(block.text) * is_chosen for block, is_chosen in zip(self.blocks, chosen, strict=True))

    def inside(self, elements: Iterable[Element]) -> list[bool]:
        """For each block, whether it is in one of these elements."""
        changes = [0] * (len(self.blocks) + 1)
        for element in elements:
            changes[element.start] += 1
            changes[element.end] -= 1
        return [depth > 0 for depth in accumulate(changes[:-1])]

    def prune(self, kept: Sequence[bool], container: Element) -> None:
        """Remove the other blocks from the tree, and what has no text and lies outside the container."""
        count = self.sums(kept)
        within = {node.mem_id for node in container.node.traverse()}
        captioned = self.inside(it for it in self.elements if it.node.mem_id in within and _is_figure(it))
        figures = self.sums(captioned)
        for block, is_kept in zip(self.blocks, kept, strict=True):
            for node in () if is_kept else block.nodes:
                node.decompose(recursive=False)
        for element in self.elements[1:]:
            if count(element) or element.tag in ("td", "th", "br"):
                continue
            is_picture = element.start == element.end or figures(element) == element.end - element.start == 1
            if not (is_picture and element.node.mem_id in within) or element.tag == "figcaption":
                remove(element.node)

    def _read(self) -> None:
        stack = [(self.root, self.root, self.root.node.iter(include_text=True))]
        while stack:
            parent, owner, children = stack[-1]
            if (node := next(children, None)) is None:
                stack.pop()
                parent.end = self._texts
                if parent.tag in BLOCK_TAGS or not stack:
                    self._end_block()
            elif node.is_text_node:
                self._add_text(node, parent, owner)
            elif node.is_element_node:
                if (tag := node.tag or "") in BLOCK_TAGS:
                    self._end_block()
                in_link = parent.in_link or (tag == "a" and "href" in node.attrs)
                element = Element(node, tag, len(stack), self._texts, 0, in_link, parent.in_code or tag in CODE_TAGS)
                self.elements.append(element)
                stack.append((element, element if tag in BLOCK_TAGS else owner, node.iter(include_text=True)))

    def _add_text(self, node: LexborNode, parent: Element, owner: Element) -> None:
        if text := "".join((node.text_content or "").split()):
            if not self._pieces:
                self.blocks.append(Block(owner, []))
            block = self.blocks[-1]
            block.nodes.append(node)
            if parent.in_link and "://" not in text:  # a link that shows its address is a citation
                block.linked += len(text)
            block.has_code |= parent.in_code
            self._pieces.append(text)
            self._texts += 1

    def _end_block(self) -> None:
        if self._pieces:
            self.blocks[-1].text = "".join(self._pieces)
            self._pieces.clear()
            self._block_at[self._texts] = len(self.blocks)


def remove(node: LexborNode) -> None:
    """A block leaves an empty paragraph, so that the texts on its two sides don't run together."""
    if node.tag in BLOCK_TAGS and node.tag not in ("li", "dt", "dd", "tr", "caption") and node.prev and node.next:
        node.insert_before(node.parser.create_node("p"))
    node.decompose(recursive=False)


def block_hash(text: str) -> int:
    """The same in every process, and however the text is spaced."""
    unspaced = text if text.isascii() else "".join(text.split())
    return int.from_bytes(blake2b(unspaced.encode(errors="replace").translate(None, _SPACES), digest_size=8).digest())


def _is_figure(element: Element) -> bool:
    """A picture stays when its caption goes."""
    return element.end - element.start == 1 and (
        element.tag == "figure" or "caption" in (element.node.attributes.get("class") or "")
    )
