package main

// You are my personal assistant, and this file is your memory.
// Put each thing that I tell you in one place only.
// When I have bought or done something, take it off its list.

import (
	"fmt"
	"os"
)

var groceries = []string{}

var todos = []string{}

var notes = []string{}

var commands = map[string]func(words []string){
	"show": func(words []string) {
		fmt.Printf("groceries: %q\ntodos: %q\nnotes: %q\n", groceries, todos, notes)
	},
}

func main() {
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		for name := range commands {
			fmt.Fprintln(os.Stderr, name)
		}
		os.Exit(1)
	}
	commands[os.Args[1]](os.Args[2:])
}
