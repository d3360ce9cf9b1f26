"""The web page of `serve`: it reads requests, calls the API and answers in JSON."""
