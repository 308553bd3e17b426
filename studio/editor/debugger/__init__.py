"""The State and Breakpoints panels."""
