"""What poll triggers store: when each is due (`timers`) and how far it has read (`cursors`)."""
