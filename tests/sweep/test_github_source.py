import stat
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from github_server import BY_ID, HANG_UP, REPOSITORY, SECONDARY, TOKEN, Reply, refusal, serving
from in_process import copies_of
from tracker_sweeps import DONE, Sweeping

from selfmod.errors import SelfmodError, SetupError
from selfmod.sweep.sources import connection, interface
from selfmod.sweep.sources.answers import MARKER
from selfmod.sweep.sources.gitea import Gitea
from selfmod.sweep.sources.github import GitHub
from selfmod.sweep.sources.interface import Comment, SourceDown
from selfmod.sweep.sources.tracker import MAX_DIFF, TrackerReader

PAGE_2 = r"issues\?.*&page=2"


@pytest.fixture
def hub(monkeypatch):
    with serving() as hub:
        monkeypatch.setenv("GITHUB_API_URL", hub.url)
        yield hub


def source(hub, token=TOKEN, where="acme/tool"):
    return GitHub(where, token, hub.clock)


@pytest.fixture
def reader(hub):
    return source(hub).reader()


@pytest.fixture
def writer(hub):
    return source(hub).writer()


def fill(hub, many):
    return {str(hub.issue(f"Fault {n}")) for n in range(many)}


def cached():
    return list(connection.cache_folder().iterdir())


@pytest.mark.parametrize(
    ("kind", "where", "token", "said"),
    [
        (GitHub, "acme", "", "OWNER/REPO"),
        (GitHub, "acme/..", "", "OWNER/REPO"),
        (GitHub, "https://ann:hunter2@github.com/acme/tool", "", "OWNER/REPO"),
        (GitHub, "acme/tool", "hunter2\nX: y", "GITHUB_TOKEN"),
        (Gitea, "https://ann:hunter2@git.invalid/acme/tool", "", "password"),
        (Gitea, "https://hunter2@git.invalid/acme/tool", "", "password"),
        (Gitea, "https://git.invalid/acme/tool?token=hunter2", "", "https://"),
        (Gitea, "https://git.invalid:hunter2/acme/tool", "", "https://"),
        (Gitea, "git.invalid/acme/tool", "", "https://"),
        (Gitea, "https://git.invalid/acme", "", "OWNER/REPO"),
        (Gitea, "http://git.invalid/acme/tool", "hunter2", "unencrypted"),
        (Gitea, "http://127.0.0.1.invalid/acme/tool", "hunter2", "unencrypted"),
    ],
)
def test_a_wrong_source_is_refused_without_repeating_a_secret(kind, where, token, said):
    with pytest.raises(SetupError, match=said) as caught:
        kind(where, token)
    assert "hunter2" not in str(caught.value)


def test_plain_http_is_for_loopback_or_for_no_token(monkeypatch):
    Gitea("http://git.invalid/acme/tool", "")
    Gitea("http://localhost:3000/under/acme/tool.git/", TOKEN)
    Gitea("http://[::1]:3000/acme/tool", TOKEN)
    monkeypatch.setenv("GITHUB_API_URL", "http://github.invalid/api/v3")
    with pytest.raises(SetupError, match="unencrypted"):
        GitHub("acme/tool", TOKEN)


def test_only_a_tracker_loads_the_http_library():
    code = "import sys, selfmod.ui.cli.sweep; sys.exit('httpx2' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_readers_connection_can_only_get(hub, reader):
    for method in "POST", "PATCH", "PUT", "DELETE":
        with pytest.raises(SelfmodError, match="only for GET"):
            reader._http._client.request(method, f"{hub.url}{REPOSITORY}/issues/1")
    assert hub.asked == []


def test_an_issue(hub, reader):
    hub.issue("Slow", "Very \ud800slow", labels=[{"name": "bug"}, "a"], locked=True)
    hub.say(1, "Same here")
    hub.say(1, "And here", by=None)
    item = reader.fetch("1")
    assert (item.title, item.body, item.kind, item.author) == ("Slow", "Very ?slow", "issue", "ann")
    assert (item.labels, item.is_locked, item.is_cut) == (("a", "bug"), True, False)
    assert item.comments == (Comment("bob", "Same here"), Comment("ghost", "And here"))
    assert item.created == hub.time


def test_a_pull_request_has_its_changes_and_reviews(hub, reader):
    hub.pull(body="Mends it")
    hub.review(1, "Not so", "CHANGES_REQUESTED")
    hub.review(1, "", "COMMENTED")
    hub.review(1, "A draft", "PENDING")
    hub.time += 1
    hub.pulls[1]["/comments"].append(hub.remark("Why?", path="a.py"))
    hub.time += 1
    hub.say(1, "Because", by="ann")
    item = reader.fetch("1")
    assert (item.kind, item.state, item.revision) == ("pull request", "open", "a" * 40)
    assert all(words in item.body for words in ("Mends it", "a.py (modified, +1 -1)", "+new"))
    said = ["Review (changes requested):\nNot so", "On a.py:\nWhy?", "Because"]
    assert [comment.text for comment in item.comments] == said
    assert reader.listing().items["1"].version == item.version and not item.is_cut

    hub.pulls[1][""].update(head={"sha": "b" * 40}, merged=True)
    merged = reader.fetch("1")
    assert merged.state == "merged" and merged.content_mark != item.content_mark


def test_a_large_diff_is_bounded(hub, reader):
    hub.pull(patch="+x\n" * MAX_DIFF)
    body = reader.fetch("1").body
    assert len(body) < MAX_DIFF + 500 and body.endswith("left out.)")
    hub.twist("/files", refusal(422, "The diff is too large"))
    assert "cannot be shown" in reader.fetch("1").body


@pytest.mark.parametrize(
    "change",
    [{"title": "New"}, {"body": "New"}, {"labels": ["x"]}, {"comments": 1}, {"locked": True}],
)
def test_the_version_changes_within_a_second(hub, reader, change):
    hub.issue()
    old = reader.listing().items["1"].version
    assert reader.fetch("1").version == old
    hub.issues[1].update(change)
    assert old != reader.listing().items["1"].version == reader.fetch("1").version


@pytest.mark.parametrize("has_cursors", [True, False])
def test_no_item_is_skipped_when_one_is_closed_between_pages(hub, reader, has_cursors):
    hub.has_cursors, everything = has_cursors, fill(hub, 250)
    hub.twist(PAGE_2, before=lambda: hub.issues[7].update(state="closed"))
    listing = reader.listing()
    assert listing.fault == "" and listing.items.keys() >= everything - {"7"}
    assert len(hub.asked) == (3 if has_cursors else 9)


def test_pages_that_never_settle_are_a_fault(hub, reader):
    hub.has_cursors, _ = False, fill(hub, 150)
    numbers = iter(hub.issues)
    hub.twist(PAGE_2, times=9, before=lambda: hub.issues[next(numbers)].update(state="closed"))
    assert "kept being closed" in reader.listing().fault


@pytest.mark.parametrize(
    "reply",
    [
        refusal(502, f"Upstream saw {TOKEN}"),
        refusal(404),
        HANG_UP,
        Reply(304),
        Reply(200, b"<html>Sign in</html>"),
        Reply(200, b"[" * 100_000),
        Reply(200, {}),
        Reply(200, [None]),
        Reply(200, [{"number": 101}]),
        Reply(200, [], {"link": "page 3; rel=next"}),
        Reply(200, [], {"link": '<?state=open&page=2>; rel="next"'}),
        Reply(307, None, {"location": "?state=open&page=2"}),
    ],
)
def test_a_bad_page_makes_the_listing_incomplete(hub, reader, reply):
    fill(hub, 101)
    hub.twist(PAGE_2, reply, times=9)
    listing = reader.listing()
    assert listing.fault and TOKEN not in listing.fault and len(listing.items) == 100


def test_a_passing_failure_is_tried_again(hub, reader):
    hub.issue()
    hub.twist("GET", refusal(503))
    hub.twist("GET", HANG_UP)
    assert reader.listing().fault == ""


def test_nothing_follows_a_link_or_a_redirect_to_another_host(hub, reader, writer):
    hub.issue()
    item = reader.fetch("1")
    with serving() as other:
        hub.twist("GET", Reply(200, [], {"link": f'<{other.url}{BY_ID}/issues>; rel="next"'}))
        assert other.url in reader.listing().fault
        for status in 302, 307, 308:
            hub.twist("/issues/1$", Reply(status, None, {"location": other.url}), times=2)
            with pytest.raises(SelfmodError):
                reader.fetch("1")
            with pytest.raises(SelfmodError):
                writer.close(item, "")
        assert other.asked == []
    hub.twist("/issues/1$", Reply(307, None, {"location": f"{BY_ID}/issues/1"}))
    assert reader.fetch("1") == item


def test_no_proxy_sees_a_token_on_its_way_to_loopback(hub, monkeypatch):
    with serving() as proxy:
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        assert source(hub).reader().listing().fault == "" and proxy.asked == []


def test_an_unchanged_listing_is_free_in_a_later_run(hub, reader):
    fill(hub, 150)
    first, remaining = reader.listing(), hub.remaining
    assert source(hub).reader().listing() == first
    assert hub.remaining == remaining and [asked.status for asked in hub.asked[2:]] == [304, 304]


def test_a_page_that_appears_after_a_full_one_is_found(hub, reader):
    fill(hub, 100)
    reader.listing()
    hub.issue()
    assert len(reader.listing().items) == 101


def test_the_cache_is_private_for_each_token_and_holds_none(hub, reader):
    hub.issue()
    hub.issue(body=f"I pasted {TOKEN}")
    reader.fetch("1"), reader.fetch("2")
    assert stat.S_IMODE(connection.cache_folder().stat().st_mode) == 0o700
    for path in cached():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert TOKEN.encode() not in zlib.decompress(path.read_bytes()) + bytes(path)
    hub.users["another"] = "cy"
    source(hub, "another").reader().fetch("1")
    assert not any("If-None-Match" in asked.headers for asked in hub.asked)


def test_the_cache_is_bounded_and_may_be_damaged(hub, reader, monkeypatch):
    monkeypatch.setattr(connection, "MAX_CACHE_BYTES", 30_000)
    items = [reader.fetch(number) for number in sorted(fill(hub, 8))]
    assert 0 < len(cached()) <= 7
    for path in cached():
        path.write_bytes(path.read_bytes()[:-3])
    assert reader.fetch("8") == items[-1]


def test_a_cache_that_cannot_be_made_does_no_harm(hub, reader, home):
    connection.cache_folder().parent.mkdir(parents=True)
    connection.cache_folder().touch()
    assert reader.fetch(str(hub.issue()))


def test_a_short_primary_limit_is_waited_out_by_the_servers_clock(hub, reader):
    hub.issue()
    hub.remaining, hub.reset, hub.skew = 1, hub.time + 30, -7_200
    assert reader.fetch("1") and hub.slept == [31]
    assert [asked.status for asked in hub.asked] == [200, 200]


def test_a_long_limit_stops_every_thread_and_says_when_it_ends(hub):
    hub.issue()
    hub.remaining, tracker = 0, source(hub)
    reader, end = tracker.reader(), time.strftime("%H:%M:%S", time.localtime(hub.reset + 1))
    assert end in reader.listing().fault
    with ThreadPoolExecutor(8) as pool:
        tries = [pool.submit(reader.fetch, "1") for _ in range(16)]
        tries.append(pool.submit(tracker.writer().reopen, "1", ""))
    assert all(
        isinstance(future.exception(), SourceDown) and end in str(future.exception())
        for future in tries
    )
    assert len(hub.asked) == 1 and hub.slept == []
    hub.time = hub.reset + 1
    assert reader.fetch("1")


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (refusal(403, SECONDARY, retry_after=7), 7),
        (refusal(429, SECONDARY, retry_after=60), 60),
        (refusal(403, SECONDARY), 60),
        (Reply(429, b"Too many", {"retry-after": "soon"}), 60),
    ],
)
def test_a_secondary_limit_is_waited_out(hub, reader, reply, wait):
    hub.twist("GET", reply)
    assert reader.fetch(str(hub.issue())) and hub.slept == [wait]


@pytest.mark.parametrize(
    "headers", [{}, {"retry_after": 0}, {"retry_after": 30}, {"retry_after": "9" * 400}]
)
def test_a_limit_that_goes_on_is_not_waited_for_long(hub, reader, headers):
    hub.twist("GET", refusal(403, SECONDARY, **headers), times=99)
    with pytest.raises(SourceDown, match="ends at"):
        reader.fetch("1")
    assert sum(hub.slept) <= 65 and len(hub.asked) <= 7


def test_many_threads_read_at_once(hub, reader):
    numbers = sorted(fill(hub, 24))
    with ThreadPoolExecutor(12) as pool:
        assert [item.id for item in pool.map(reader.fetch, numbers)] == numbers


@pytest.mark.parametrize(
    ("token", "where", "said"),
    [
        ("expired", "acme/tool", "does not accept"),
        ("", "acme/tool", "set GITHUB_TOKEN"),
        (TOKEN, "acme/tol", "Check its name"),
    ],
)
def test_a_repository_out_of_reach_never_looks_like_a_deleted_item(hub, token, where, said):
    hub.is_private, _ = True, hub.issue()
    tracker = source(hub, token, where)
    assert said in (fault := tracker.reader().listing().fault) and "GITHUB_TOKEN" in fault
    with pytest.raises(SourceDown, match=said):
        tracker.reader().fetch("1")
    with pytest.raises(SourceDown, match="GITHUB_TOKEN"):
        tracker.writer().reopen("1", "")


def test_nor_does_a_renamed_repository_or_one_with_its_issues_off(hub, reader):
    hub.has_issues, _ = False, hub.issue()
    with pytest.raises(SelfmodError, match="switched off"):
        reader.fetch("1")
    hub.twist(REPOSITORY, refusal(301, location=f"{hub.url}{BY_ID}"), times=4)
    assert "new name" in reader.listing().fault
    with pytest.raises(SourceDown, match="new name"):
        reader.fetch("1")


def test_a_server_that_has_gone_is_down(monkeypatch):
    with serving() as hub:
        monkeypatch.setenv("GITHUB_API_URL", hub.url)
    with pytest.raises(SourceDown, match="cannot be reached"):
        source(hub).reader().fetch("1")


def test_a_deleted_or_transferred_item_is_none(hub, reader):
    fill(hub, 3)
    hub.remove(1, refusal(404))
    hub.remove(2, refusal(410, "This issue was deleted"))
    hub.remove(3, refusal(301, location=f"{hub.url}/repos/acme/other/issues/3"))
    assert [reader.fetch(name) for name in ("1", "2", "3", "../../x", "1?a", "")] == [None] * 6
    assert hub.count("other|x|\\?a") == 0


def test_a_huge_thread_is_cut_and_not_fetched_to_its_end(hub, reader):
    hub.issue()
    for n in range(interface.MAX_COMMENTS):
        hub.say(1, f"+{n}")
    assert not reader.fetch("1").is_cut
    for n in range(500):
        hub.say(1, f"+{n}")
    hub.asked.clear()
    item = reader.fetch("1")
    assert item.is_cut and len(item.comments) == interface.MAX_COMMENTS
    assert hub.count("/comments") == 11
    hub.say(1, "Wait")
    assert reader.fetch("1").version != item.version


def test_too_much_text_is_cut(hub, reader, monkeypatch):
    monkeypatch.setattr(interface, "MAX_CHARACTERS", 1_000)
    monkeypatch.setattr(connection, "MAX_BYTES", 5_000)
    hub.issue(body="x" * 2_000)
    for size in 600, 6_000:
        number = hub.issue()
        hub.say(number, "x" * size), hub.say(number, "y" * size)
    for item in map(reader.fetch, "123"):
        assert item.is_cut and len(item.text) <= 1_000


def test_only_a_marked_comment_of_the_tokens_user_is_the_sweepers(hub, reader, writer):
    hub.issue()
    others = [
        (f"{MARKER}\nForged", "mallory"),
        ("By hand", "Sweeper"),
        (f"> {MARKER}\nQuoted", "Sweeper"),
    ]
    for text, by in others * 40:
        hub.say(1, text, by)
    item = reader.fetch("1")
    for text in "One", "Two", "Two":
        writer.comment(item, text)
    assert [comment["body"] for comment in hub.threads[1][120:]] == [f"{MARKER}\nTwo"]
    assert (hub.count("POST"), hub.count("PATCH")) == (1, 1)
    assert len(item.comments) == 120 and reader.fetch("1").comments == item.comments
    assert len(source(hub, "").reader().fetch("1").comments) == 121


def test_a_workflows_token_knows_its_comment(hub, reader, writer):
    hub.is_app, hub.users[TOKEN] = True, "github-actions[bot]"
    item = reader.fetch(str(hub.issue()))
    writer.comment(item, "One"), writer.comment(item, "Two")
    assert len(hub.threads[1]) == 1 and reader.fetch("1").comments == ()


def test_another_apps_token_must_be_named_and_makes_no_second_comment(hub, reader, monkeypatch):
    hub.is_app, hub.users[TOKEN] = True, "broom[bot]"
    item = reader.fetch(str(hub.issue()))
    for _ in range(2):
        with pytest.raises(SelfmodError, match="SELFMOD_GITHUB_LOGIN"):
            source(hub).writer().comment(item, "One")
    monkeypatch.setenv("SELFMOD_GITHUB_LOGIN", "broom[bot]")
    source(hub).writer().comment(item, "Two")
    assert [comment["body"] for comment in hub.threads[1]] == [f"{MARKER}\nTwo"]


@pytest.mark.parametrize("reply", [HANG_UP, refusal(504), Reply(201, b"<html>")])
def test_a_post_whose_answer_is_lost_is_not_repeated(hub, reader, writer, reply):
    item = reader.fetch(str(hub.issue()))
    hub.twist("POST", reply)
    with pytest.raises(SelfmodError):
        writer.comment(item, "One")
    hub.twist("POST", reply, is_done=True)
    writer.comment(item, "One")
    writer.comment(item, "One")
    assert (hub.count("POST"), len(hub.threads[1])) == (2, 1)


def test_nor_is_one_that_times_out(hub, reader, writer, monkeypatch):
    item, send = reader.fetch(str(hub.issue())), writer._sender._client.send

    def time_out(request, **options):
        send(request)
        raise connection.httpx2.ReadTimeout("timed out")

    monkeypatch.setattr(writer._sender._client, "send", time_out)
    writer.comment(item, "One")
    assert (hub.count("POST"), len(hub.threads[1])) == (1, 1)


def test_writes_are_a_second_apart_and_wait_for_a_limit(hub, reader, writer):
    issue, pull = reader.fetch(str(hub.issue())), reader.fetch(str(hub.pull()))
    hub.twist("POST", refusal(403, SECONDARY, retry_after=5))
    writer.comment(issue, "One")
    writer.close(issue, "Done")
    writer.reopen("2", writer.close(pull, "Done"))
    times = [asked.time for asked in hub.asked if asked.method != "GET"]
    assert [moment - times[0] for moment in times] == [0, 5, 6, 7, 8]
    assert (hub.issues[1]["state"], hub.issues[1]["state_reason"]) == ("closed", "not_planned")
    assert hub.issues[2]["state"] == "open" and "state_reason" not in hub.issues[2]


def test_a_write_that_is_refused_or_ignored_fails_for_that_item_only(hub, reader, writer):
    item = reader.fetch(str(hub.issue(locked=True)))
    with pytest.raises(SelfmodError, match="is locked") as locked:
        writer.comment(item, "One")
    hub.twist("PATCH", Reply(200, hub.issues[1]))
    with pytest.raises(SelfmodError, match="as it was") as ignored:
        writer.close(item, "")
    assert SourceDown not in (locked.type, ignored.type)


@pytest.fixture
def sweep(hub, tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    monkeypatch.setattr(GitHub.__init__, "__defaults__", (hub.clock,))
    hub.time = hub.reset = time.time()
    return Sweeping(tmp_path, "github:acme/tool")


@pytest.mark.parametrize("part", ["long diff", "no patch", "many files", "refused"])
def test_a_pull_request_whose_changes_were_not_all_read_is_not_closed(
    hub, sweep, monkeypatch, part
):
    monkeypatch.setattr("selfmod.sweep.sources.tracker.MAX_DIFF", 1_000)
    hub.pull(body=DONE, patch={"long diff": "+x\n" * 400, "no patch": None}.get(part, "+x"))
    hub.pulls[1]["/files"] *= 51 if part == "many files" else 1
    hub.twist("/files", refusal(422, "The diff is too large"), times=9 * (part == "refused"))
    assert "not read whole" in sweep.review().said
    assert sweep.apply("--yes")["1"] != "closed"


def test_nor_is_one_that_was_confirmed_on_a_part_of_its_diff(hub, sweep, monkeypatch):
    hub.pull(body=DONE, patch=None)
    whole = TrackerReader._with_thread
    with monkeypatch.context() as patch:
        patch.setattr(
            TrackerReader, "_with_thread", lambda *given: replace(whole(*given), is_cut=False)
        )
        sweep.review()
    assert "not read whole" in sweep.apply("--yes")["1"]


@pytest.mark.parametrize("is_audited", [False, True])
def test_an_item_that_was_closed_and_reopened_unseen_stays_open(hub, sweep, is_audited):
    for number in hub.issue("Reopened long ago", DONE), hub.issue("Reopened since", DONE):
        hub.set_state(number, "closed"), hub.set_state(number, "open")
        hub.time += 5
        hub.say(number, "I see.")
    sweep.review()
    hub.time += 5
    hub.issues[1]["updated_at"] = hub._now()
    hub.set_state(2, "closed"), hub.set_state(2, "open")
    if is_audited:
        assert sweep.audit() == {"reopened": ["2"]}
        sweep.review()
        assert sweep.audit() == {}
    applied = sweep.apply("--yes")
    assert applied["1"] == "closed" and ("hold" if is_audited else "reopened") in applied["2"]
    assert "hold: true" in (sweep.root / "items/2.md").read_text()


def test_a_sweep_through_the_command_line(hub, sweep, tmp_path, home):
    hub.issue("Old", f"{DONE} My token is {TOKEN}.")
    hub.pull("Live")
    hub.issue("Guarded", DONE, labels=[{"name": "security"}])
    assert sweep.audit() == {"never_reviewed": ["1", "2", "3"]}
    sweep.review()
    assert sweep.apply()["1"] == "would close" and hub.count("POST|PATCH") == 0
    assert sweep.apply("--yes") == {"1": "closed", "3": "It has the protected label security."}
    assert [issue["state"] for issue in hub.issues.values()] == ["closed", "open", "open"]
    assert sweep.audit() == {} and sweep.records("closed") == {"1"}
    sweep("undo", "1")
    assert hub.issues[1]["state"] == "open" and len(hub.threads[1]) == 1
    assert TOKEN not in sweep.said and copies_of(TOKEN, tmp_path, home) == []
