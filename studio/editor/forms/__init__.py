"""Forms derived from the config classes of node, resource and source types."""
