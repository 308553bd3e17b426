"""What differs between two graphs, once templates, rules, vars and files are resolved. It runs none of their code."""
