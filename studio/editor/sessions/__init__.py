"""The open tabs: their documents, plans, undo stacks and selections. No widgets."""
