"""Generated and replayed webs, behind an HTTP transport, so that the real crawler runs with no network."""
