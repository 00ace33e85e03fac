from harness import BASE, git, says, selfmod


def chat(program, lines, reply="Fine.", *options):
    return selfmod("chat", program, "--model", says(reply), *options, input=lines)


def test_context_names_what_is_folded(program):
    assert "All of its data" in chat(program, "/context").stdout
    program.write_text(BASE.replace('"milk"', ", ".join(f'"item {n}"' for n in range(5_000))))
    shown = chat(program, "/context").stdout
    assert "Folded: groceries" in shown and "rules" in shown


def test_tidy_is_an_ordinary_guarded_proposal(program):
    program.write_text(BASE.replace('"milk"', '"milk", "milk"'))
    assert chat(program, "/tidy", 'groceries = ["milk"]', "--yes").returncode == 1
    done = chat(program, "/tidy", "groceries = list(dict.fromkeys(groceries))", "--yes")
    assert '- groceries: "milk"' in done.stdout
    assert program.read_text() == BASE
    assert git(program.parent, "log", "-1", "--format=%s").startswith("Tidy the program.")


def test_a_cap_needs_a_known_price(program):
    done = chat(program, "/cost 0.50\nhello\n/cost off\nhello")
    assert "Spending cap: $0.5" in done.stdout and "price" in done.stderr
    assert done.stdout.count("Fine.") == 1


def test_always_can_be_turned_off_again(program):
    reply = 'todos.append("mow")'
    assert chat(program, "/always on\nadd", reply).returncode == 0
    assert chat(program, "/always off\nadd", reply).returncode == 3


def test_an_unknown_command_is_not_sent_but_a_path_is(program):
    done = chat(program, "/nope\n/etc/hosts is a file\n/quit\nnever read")
    assert "There is no command /nope" in done.stderr
    assert done.stdout.count("Fine.") == 1
