"""What a row in the table of rules gives a rule."""

from planting import overlay_of, plant

from selfmod.check import run
from selfmod.check.rules.scope import CheckScope, Violation
from selfmod.check.rules.table import RULES, Rule
from selfmod.check.tree import Tree

FILES = {"AGENTS.md": "Be calm.\n\nSHOUT.\n", "s/SKILL.md": "LOUD. <!-- selfmod-ignore shouting -->\n", "README.md": "HELLO.\n"}  # fmt: skip


def shouting(prose):
    loud = (sentence for sentence in prose.sentences if sentence.text.isupper())
    return [Violation(prose.path, sentence.line, "This shouts.", "Calm it.") for sentence in loud]


class Names:
    def __init__(self, scope):
        self.paths = []

    def add(self, prose):
        self.paths.append(prose.path)

    def violations(self):
        return [Violation("AGENTS.md", 1, " ".join(self.paths), "")]


def test_every_rule_has_a_name_of_its_own_and_a_check():
    assert len({rule.name for rule in RULES}) == len(RULES)
    assert all(rule.of_tree or rule.of_prose or rule.across_files for rule in RULES)


def test_a_row_names_a_rule_and_runs_it_on_instructions(tmp_path):
    scope = CheckScope(Tree(plant(tmp_path, FILES)))
    [finding] = run.findings_in(scope, [Rule("shouting", "", of_prose=shouting)])
    assert str(finding) == "AGENTS.md:3: warning: This shouts. Calm it. [shouting]"


def test_a_rule_may_need_the_layout(tmp_path):
    rules = [Rule("shouting", "", of_prose=shouting, needs_layout=True)]
    assert not run.findings_in(CheckScope(Tree(plant(tmp_path, FILES))), rules)
    assert run.findings_in(CheckScope(Tree(tmp_path, layout=True)), rules)


def test_a_changed_file_is_compared_with_others_which_are_not_checked(tmp_path):
    tree = Tree(plant(tmp_path, FILES), overlay_of({"t/SKILL.md": "Be quiet."}))
    rules = [Rule("shouting", "", of_prose=shouting, across_files=Names)]
    [finding] = run.findings_in(CheckScope(tree, ["t/SKILL.md"]), rules)
    assert finding.cause == "AGENTS.md t/SKILL.md"
