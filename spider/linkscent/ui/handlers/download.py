"""The action that gives a crawl's results as one file, in any of the export's formats."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from starlette.background import BackgroundTask
from starlette.responses import FileResponse

from linkscent import api
from linkscent.core.settings import Validated
from linkscent.export.exporter import format_for
from linkscent.export.folder import STATE
from linkscent.export.formats import FORMATS
from linkscent.ui.actions import Action, Text
from linkscent.ui.workspace import Workspace


class DownloadForm(Validated):
    format: Text
    phrase: Text | None = None
    all_pages: bool = False
    chunks: bool = False


async def formats(_: Workspace, __: Validated) -> object:
    return [
        {"name": name, "title": it.title + " (zip)" * (it.output == "folder"), "has_rows": it.has_rows}
        for name, it in FORMATS.items()
    ]


async def download(workspace: Workspace, form: DownloadForm) -> object:
    """The whole file is written first, so that a failure is a message and never half a download."""
    await workspace.require_database()
    name = format_for(None, form.format)
    with ExitStack() as stack:
        out = Path(stack.enter_context(TemporaryDirectory(prefix="linkscent-")), "pages")
        options = form.model_dump(exclude={"format"})
        try:
            count = await api.export(workspace.db, out, format=name, progress=workspace.set_stage, **options)
        finally:
            workspace.stage = None
        if not count:
            raise api.StoreError("There is nothing to download." + " --all takes every page." * (not form.all_pages))
        if FORMATS[name].output == "folder":
            shutil.rmtree(out / STATE)  # only an update in place needs it
            out, name = Path(shutil.make_archive(str(out), "zip", out)), "zip"
        words = [*(re.findall(r"\w+", (form.phrase or "")[:60]) or ["pages"]), *["chunks"] * form.chunks]
        headers = {"X-Count": str(count), "X-Name": quote(f"{'-'.join(words)}.{name}")}
        return FileResponse(out, headers=headers, background=BackgroundTask(stack.pop_all().close))


ACTIONS = {"formats": Action(Validated, formats), "download": Action(DownloadForm, download)}
