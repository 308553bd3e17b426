"""Turns a document into a plan: templates, rules, vars, lifecycles and subgraph sources."""
