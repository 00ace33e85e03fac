- id: selfmod-check
  name: selfmod check
  description: Find broken references and other faults in a tree of instructions.
  entry: selfmod check
  language: python
  # Moving or deleting any file can break a reference in another, so the whole tree is checked.
  pass_filenames: false
  always_run: true
