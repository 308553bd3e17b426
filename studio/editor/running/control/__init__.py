"""What the panels show and drive: runs, breakpoints and pins. No widgets."""
