"""Sites: how pages and sections are named, how a link to one is written, and which pages are published.

To support another kind, subclass `PlainSite` or `GeneratedSite` in a new module, and list it in `SITES`.
"""

from linkscent.linker.sites.docusaurus import DocusaurusSite
from linkscent.linker.sites.hugo import HugoSite
from linkscent.linker.sites.jekyll import JekyllSite
from linkscent.linker.sites.logseq import LogseqSite
from linkscent.linker.sites.mkdocs import MkDocsSite
from linkscent.linker.sites.obsidian import ObsidianSite
from linkscent.linker.sites.plain import GitHubSite, PlainSite
from linkscent.linker.sites.zola import ZolaSite

# Where a folder has the markers of several, the first is taken.
SITES: list[type[PlainSite]] = [
    MkDocsSite,
    DocusaurusSite,
    ZolaSite,
    HugoSite,
    JekyllSite,
    LogseqSite,
    ObsidianSite,
    GitHubSite,
    PlainSite,
]
