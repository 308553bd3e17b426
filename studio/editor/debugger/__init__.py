"""The parts of the Run tab that are for debugging: breakpoints, the stack and watches."""
