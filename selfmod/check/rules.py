"""The rules' names, which are public. The first ten are the invariants of a workspace."""

RULES = {
    "boot-sequence": "Every file that AGENTS.md loads at the start exists and is not empty.",
    "readme-routing": "Every folder of operations/ has a README.md with routes and update hooks.",
    "store-separation": "Instructions live in operations/, reference in docs/, records in memory/.",
    "flat-memory": "Every file of memory/ is in a date folder.",
    "dangling-reference": "Every file and heading that is pointed to exists.",
    "copied-instructions": "Instructions are pointed to, not copied.",
    "update-callback": "A caller says what to update when its callee changes.",
    "stale-reference": "Nothing still points to where a moved or deleted file was.",
    "feedback-pointer": "operations/ points to dated records in memory/, and holds none.",
    "cron-payload": "A cron entry only points to a spec.",
    "unreachable": "Some route leads to every instruction.",
    "contradiction": "No two instructions contradict each other.",
    "context-budget": "What is loaded at once fits its budget.",
    "contract": "Callers and specs keep to the specs' contracts.",
    "front-matter": "Front matter can be read.",
    "unreadable": "Every file can be read as text, and no link loops.",
}
