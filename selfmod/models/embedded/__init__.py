"""An open model that selfmod downloads and runs itself. Read `model` first.

`weights` finds its file, which the child process `fetcher` downloads and `convert` converts.
`server` talks to llama.cpp in the child process `runner`, and `prompting` feeds it prompts.
`saved_prompts` keeps what it has read from one start to the next.
"""
