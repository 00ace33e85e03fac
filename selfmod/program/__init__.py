"""A program as the subject of a turn: showing it to a model, changing it, and saving it.

One request passes through these files, in this order. Read `assistant` first.

    assistant    what the model is shown
    interpreter  reads each reply, and accepts or refuses it
    step         tries the reply on a copy of the `draft`
    runner       runs the code in the sandbox (`confined`), and reads its `report`
    literals     lets it compile and load only part of a large program, with `chunk_cache`
    candidate    writes the new values into the text, and proves that they load
    subject      saves the approved proposal as a commit
"""
