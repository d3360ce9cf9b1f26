"""The auto-linker: segmenting, anchors, targets, and writing links into a document."""
