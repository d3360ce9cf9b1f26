"""What an action of the web page is: a form that is validated, and a handler that answers with JSON or a file.

No form has a field that names a file. A field of type `Any` is validated by the API call that it is passed to.
Responses give text in pieces and never offsets into it, because JavaScript counts characters differently.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from linkscent.core.settings import Validated
from linkscent.ui.workspace import Workspace

Json = dict[str, object]
Text = Annotated[str, Field(max_length=2**20)]  # with a limit, pydantic also refuses invalid Unicode


class Action(NamedTuple):
    form: type[Validated]
    handler: Callable[[Workspace, Any], Awaitable[object]]
    fits_models: bool = False  # such an action may save them too, so it holds the write lock

    async def run(self, workspace: Workspace, body: Any) -> object:
        """Validate a request's body, and return what the handler gives for it."""
        form = self.form.check(body)
        if not self.fits_models:
            return await self.handler(workspace, form)
        with workspace.write_lock:
            await workspace.require_database()
            try:
                return await self.handler(workspace, form)
            finally:
                workspace.stage = None


def attributes(record: object, *names: str) -> Json:
    return {name: getattr(record, name) for name in names}
