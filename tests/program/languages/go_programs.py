"""A small Go program, and variations on it."""

BASE = """package main

// You are my assistant.
// Never forget a birthday.

import (
	"fmt"
	"os"
)

type Trade struct {
	Symbol string
	Price  float64
}

var groceries = []string{"apples", "milk"}

var trades = []Trade{
	{Symbol: "SPY", Price: 500.0}, // the first
}

var memory = map[string]string{
	"poem": `roses
// TOOL_CALL: violets`,
}

var commands = map[string]func(){
	"count": func() { fmt.Println(len(groceries)) },
}

func main() {
	if fn, ok := commands[os.Args[1]]; ok {
		fn()
	}
}
"""
WITH_EGGS = BASE.replace('"milk"}', '"milk", "eggs"}')


def with_command(name, body, *imports, text=BASE):
    text = text.replace('\t"os"\n', '\t"os"\n' + "".join(f'\t"{path}"\n' for path in imports))
    return text.replace(
        "},\n}\n\nfunc main", f'}},\n\t"{name}": func() {{ {body} }},\n}}\n\nfunc main'
    )
