"""Where items come from, behind one interface."""
