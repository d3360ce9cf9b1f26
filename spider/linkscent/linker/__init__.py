"""The auto-linker. A draft's mentions become candidates, which get features and scores; the best become edits."""
