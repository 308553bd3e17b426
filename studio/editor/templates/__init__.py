"""The Templates dock, and the commands that work on templates, containers and modules."""
