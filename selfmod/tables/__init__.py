"""Tables in files: reading them, fitting their rows to a collection, and writing them."""
