"""What is minimised, behind one interface, and where its optimum is."""
