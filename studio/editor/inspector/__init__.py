"""The Inspector: each setting of what is selected, with where its value came from."""
