"""Against a real Gitea. There are few tests, since each worker that runs one starts a server."""

import json
from dataclasses import replace

import pytest
from gitea_server import Repository, running, until
from in_process import copies_of
from tracker_sweeps import DONE, Sweeping

from selfmod.errors import SelfmodError
from selfmod.sweep.apply import WITHDRAWN
from selfmod.sweep.sources import interface
from selfmod.sweep.sources.answers import MARKER
from selfmod.sweep.sources.gitea import Gitea
from selfmod.sweep.sources.interface import SourceDown


@pytest.fixture(scope="module")
def gitea():
    with running() as server:
        yield server


def test_a_sweep_through_the_command_line(gitea, tmp_path, home, monkeypatch):
    token, repo = gitea.sweeper.token, Repository(gitea, "swept")
    repo("PUT", "/collaborators/bystander", permission="read")
    monkeypatch.setenv("GITEA_TOKEN", token)
    plain = repo.issue("Plain", f"{DONE} My token is {token}.")
    pull = repo.pull("A mend", "It mends it.", "mend")
    repo("POST", f"/pulls/{pull}/reviews", event="COMMENT", body=DONE)
    answered, edited, elsewhere, deleted, locked, crashed = (
        repo.issue("Old", DONE) for _ in range(6)
    )
    remark = repo.say(edited, "I agree.")
    live = [repo.issue(f"Live {n}") for n in range(45)]
    sweep = Sweeping(tmp_path, f"gitea:{repo.url}")

    # More than one page; neither a review nor a dry run writes.
    assert sweep.audit() == {"never_reviewed": [str(n) for n in range(1, 54)]}
    sweep.review()
    assert sweep.audit() == {} and "a first line" in sweep.prompts.read_text()
    assert sweep.apply() == {str(n): "would close" for n in range(1, 9)}
    assert (repo.state(crashed), repo.said_by_sweeper(crashed)) == ("open", [])

    # A crash leaves the comment, which is no activity.
    sweep.crash_before_closing()
    assert (repo.state(crashed), len(repo.said_by_sweeper(crashed))) == ("open", 1)
    assert sweep.audit() == {}
    prompts = sweep.prompts.read_text()
    sweep.review()
    assert sweep.prompts.read_text() == prompts

    # People act between the review and the apply.
    repo.say(answered, f"{MARKER}\nIt still happens.")
    repo("PATCH", f"/issues/comments/{remark}", body="I object.")
    repo("PATCH", f"/issues/{elsewhere}", state="closed")
    repo("DELETE", f"/issues/{deleted}")
    repo("PUT", f"/issues/{locked}/lock", lock_reason="Resolved")
    found = sweep.audit()
    assert answered in found.pop("commented")
    assert found == {"closed_elsewhere": [elsewhere], "deleted": [deleted]}
    assert sweep.apply("--yes") == {
        **dict.fromkeys([plain, pull, crashed], "closed"),
        **dict.fromkeys([answered, edited], "It has changed since the review."),
        elsewhere: "It is closed already.",
        deleted: "It was deleted.",
        locked: "It is locked.",
    }
    for item in plain, pull, crashed:
        assert (repo.state(item), len(repo.said_by_sweeper(item))) == ("closed", 1)
    for item in answered, edited, locked:
        assert (repo.state(item), repo.said_by_sweeper(item)) == ("open", [])
    assert sweep.records("closed") == {plain, pull, crashed, elsewhere, deleted}

    # Nobody was pinged, though a later, real mention does arrive.
    assert "bystander" in repo.said_by_sweeper(plain)[0]
    repo.say(live[0], "@bystander, look")
    notes = until(lambda: gitea.bystander("GET", "/notifications"))
    assert [note["subject"]["title"] for note in notes] == ["Live 0"]

    # What is reopened, or undone, stays open.
    repo("PATCH", f"/issues/{plain}", state="open")
    assert sweep.audit()["reopened"] == [plain]
    sweep("undo", pull)
    assert repo.said_by_sweeper(pull) == [f"{MARKER}\n{WITHDRAWN}"]
    sweep.review()
    applied = sweep.apply("--yes")
    assert "hold" in applied[plain] and "hold" in applied[pull]
    assert repo.state(plain) == repo.state(pull) == "open"

    # With a wrong token or none, nothing is concluded.
    records = sweep.records("items")
    for wrong in "0123456789abcdef" * 2 + "01234567", "":
        monkeypatch.setenv("GITEA_TOKEN", wrong)
        found = json.loads((ran := sweep("audit", "--json", status=1)).out)
        assert "GITEA_TOKEN" in ran.err and not found["complete"] and not found["deleted"]
        assert "GITEA_TOKEN" in sweep.review(status=1).said
        assert "GITEA_TOKEN" in sweep("apply", "--yes", status=1).said
    assert sweep.records("items") == records
    assert token not in sweep.said and "0123456789abcdef" not in sweep.said
    assert copies_of(token, tmp_path, home) == []


def test_the_source_by_itself(gitea, monkeypatch):
    repo = Repository(gitea, "read")
    source = Gitea(
        f"{repo.url}.git", gitea.token("sweeper", "write:issue,read:repository,read:user")
    )
    reader, writer = source.reader(), source.writer()
    issue, pull = repo.issue("A fault"), repo.pull("A mend", "", "mend")
    old = reader.fetch(issue)
    repo("PATCH", f"/issues/{issue}", body="Edited at once")
    assert old.version != reader.fetch(issue).version == reader.listing().items[issue].version

    # Pages of two, so that a few items and reviews fill several.
    reader._http.site = replace(reader._http.site, page_size=2)
    line = {"path": "mend.txt", "body": "Why?", "new_position": 1}
    repo("POST", f"/pulls/{pull}/reviews", event="COMMENT", comments=[line])
    for n in range(3):
        repo("POST", f"/pulls/{pull}/reviews", event="COMMENT", body=f"Point {n}")
    head = repo.push("more.txt", "a second line\n", branch="mend")
    item = until(lambda: (now := reader.fetch(pull)) and "+a second line" in now.body and now)
    assert (item.kind, item.revision) == ("pull request", head)
    points = [f"Review (comment):\nPoint {n}" for n in range(3)]
    assert [comment.text for comment in item.comments] == ["On mend.txt:\nWhy?", *points]

    others, get = [repo.issue("Another") for _ in range(4)], reader._http.get

    def close_one_first(url):
        if "page=2" in url:
            repo("PATCH", f"/issues/{others[-1]}", state="closed")
        return get(url)

    with monkeypatch.context() as patch:
        patch.setattr(reader._http, "get", close_one_first)
        listing = reader.listing()
    assert listing.fault == "" and listing.items.keys() == {issue, pull, *others[:-1]}

    monkeypatch.setattr(interface, "MAX_COMMENTS", 3)
    assert reader.fetch(pull).is_cut

    # The rights that docs/sweeper.md names are enough, and each write may be repeated.
    for text in "One", "Two":
        writer.comment(item, text)
        kept = writer.close(item, "")
    assert repo.said_by_sweeper(pull) == [f"{MARKER}\nTwo"] and reader.fetch(pull).state == "closed"
    writer.reopen(pull, kept), writer.reopen(pull, kept)
    until(
        lambda: (
            repo.person.http.post(
                f"{repo.path}/pulls/{pull}/merge", json={"Do": "merge"}
            ).is_success
        )
    )
    assert reader.fetch(pull).state == "merged"
    with pytest.raises(SourceDown, match="read:user"):
        Gitea(repo.url, gitea.token("sweeper", "write:issue")).writer().comment(old, "One")
    assert repo.said_by_sweeper(issue) == []

    # A reopening is found, on whichever page of the timeline it is.
    assert reader.reopened_since(pull, 0) and not reader.reopened_since(issue, 0)
    assert not reader.reopened_since(pull, reader.fetch(pull).updated + 1)

    # Only an item that is gone is None.
    assert reader.fetch("99") is None
    gitea.sweeper("PATCH", repo.path, has_issues=False)
    with pytest.raises(SelfmodError, match="switched off"):
        reader.fetch(issue)
    gitea.sweeper("PATCH", repo.path, name="renamed")
    with pytest.raises(SourceDown, match="new name"):
        reader.fetch(issue)
    gitea.sweeper("DELETE", "/repos/sweeper/renamed")
    with pytest.raises(SourceDown, match="GITEA_TOKEN"):
        reader.fetch(issue)
