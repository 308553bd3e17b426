"""Agent Graph Studio: build, run and debug graphs of LLM agents."""
