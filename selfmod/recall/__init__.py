"""Finding the texts that a question is about. It knows nothing of programs. Read `index` first.

index     one search for an `entry`, with places for each of the two methods
words     search by words, with BM25; `terms` splits text for it, in any script; `stems` stems it
meaning   search by meaning, which needs the `recall` extra; `vectors` is its cache
indexer   the background process that fills that cache
model     where the embedding model is kept; `fetch` downloads it, and `embedder` runs it
"""
