"""The back ends that answer a prompt. Read `interface` first, then `choose`.

To add a back end, subclass `interface.Model` in a new module, and give it a `--model` prefix in
`choose._back_end`. `command` is the simplest example. For a server that speaks a new protocol,
subclass `server.request.ServerRequest` instead.
"""
