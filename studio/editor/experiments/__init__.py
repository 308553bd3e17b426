"""The Experiments panel: variants of the graph, run on rows and scored."""
