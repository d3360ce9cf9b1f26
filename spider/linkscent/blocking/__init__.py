"""Plain calls for scripts and notebooks. Each runs the asynchronous API and waits for it."""
