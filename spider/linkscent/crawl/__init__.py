"""The focused crawler: its engine, scope, pacing and link policies."""
