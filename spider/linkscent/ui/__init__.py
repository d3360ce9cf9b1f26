"""The web page of `serve`: a local server that calls the API, and the static files of its front end."""
