"""The HTML elements that hold no running prose, in a page or in Markdown."""

from linkscent.text.markup import HEADING_TAGS

# Their words are read but never linked.
LOCKING_TAGS = HEADING_TAGS | {"a", "code", "kbd", "samp", "var", "tt", "button", "label", "summary", "th", "math"}
SKIPPED_TAGS = {"pre", "listing", "svg", "select", "datalist", "template", "nav", "footer", "noscript", "object"}
RAW_TAGS = {"script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes", "plaintext"}
CODE_CLASSES = "math|katex|mathjax|highlight|sourcecode|mermaid"
