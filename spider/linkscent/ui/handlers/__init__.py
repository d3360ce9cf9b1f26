"""The actions that the web page can request, in a module for each job."""

from linkscent.ui.handlers import crawl, download, link, pages, search, topics

ACTIONS = crawl.ACTIONS | download.ACTIONS | pages.ACTIONS | search.ACTIONS | topics.ACTIONS | link.ACTIONS
