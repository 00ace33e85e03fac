"""The back end for a model behind a URL. Read `model` first, then `request`.

`messages` and `completions` are the two protocols. Only they import an SDK, which loads slowly.
"""
