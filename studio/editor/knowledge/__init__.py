"""Knowledge in the window: dropping documents on the canvas, and looking into their index."""
